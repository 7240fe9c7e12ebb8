#include "engine/reference/reference.hpp"

#include "engine/cpu/executor.hpp"
#include "engine/cpu/threads.hpp"
#include "engine/graph/compose.hpp"
#include "engine/graph/cone.hpp"
#include "engine/reference/bounds.hpp"
#include "engine/reference/point_evaluator.hpp"
#include "engine/reference/precise.hpp"

namespace ulp {
namespace {

/// An op file's formula for the output `name`, about `output`; 0 if it has none.
Expr annotation(const std::map<std::string, Syntax>& formulas, const std::string& name, const Program::Output& output,
                const Program& program) {
  const auto found = formulas.find(name);
  if (found == formulas.end()) return constant(0, program.context.dtype);
  Scope scope = program.scope;
  runChecks(*program.op, scope, program.context);
  scope["output"] = output.value;
  const Expr value = cast(interpret(found->second, scope, program.context).tensor(), program.context.dtype);
  // Along an axis where the two differ, one element speaks for all.
  const Shape& own = output.value->shape;
  Shape shared(own.end() - std::min(value->rank(), rankOf(own)), own.end());
  std::transform(shared.rbegin(), shared.rend(), value->shape.rbegin(), shared.rbegin(),
                 [](int64_t wanted, int64_t extent) { return wanted == extent ? extent : 1; });
  return reduceTo(Primitive::Max, value, shared);
}

/// Runs just what one element depends on. That takes a plan, but is far quicker over a slice than a PointEvaluator.
long double extendedValueOf(const Expr& value, int64_t element, const std::stop_token& stop) {
  const Expr part = partOf(value, sliceThrough(unravel(element, value->shape), value->shape, {}));
  const Tensor result = evaluate({{retype({part}, DType::Extended)[0], DType::Extended}}, stop)[0];
  return result.exactlyAt(0);
}

/// Past the storage dtype's range only the leading bits matter.
long double toleranceAt(DType storage, long double value) {
  return Reference::tolerance / 2 * std::fmax(ulpAt(storage, static_cast<double>(value)), std::abs(value) * 0x1p-54L);
}

/// Tries extended precision, which is far quicker than MPFR.
void refineInExtended(const Reference::Output& output, DType working, std::span<const int64_t> elements,
                      std::span<const long double> enough, std::span<Reference::Element> results, bool planned,
                      const std::stop_token& stop) {
  const Expr value = retype({output.value}, DType::Extended)[0];
  const double shrink = shrinkOf(value, working);
  Expr bound;
  PointEvaluator<long double> evaluator(stop);
  for (size_t index = 0; index < elements.size(); ++index) {
    throwIfStopped(stop);
    const auto valueOf = [&](const Expr& root) {
      return planned ? extendedValueOf(root, elements[index], stop) : evaluator.at(root, elements[index]);
    };
    Reference::Element& result = results[index];
    if (!std::isfinite(result.bound)) {
      if (!bound) bound = broadcast(errorBounds({value}, working, shrink)[0], value->shape);
      result.bound = valueOf(bound);
    }
    if (!std::isfinite(result.bound)) continue;
    result.value = valueOf(value);
    result.certified = result.bound * shrink <= std::max(toleranceAt(output.storage, result.value), enough[index]);
  }
}

}  // namespace

Reference::Reference(const Problem& problem, DType storage) : storage_(storage) {
  const Recipe& recipe = problem.definition();
  const Program program = compile(problem, recipe, settle({storage}, recipe, storage), Purpose::Reference);
  Exprs roots;
  for (const Program::Output& output : program.outputs) {
    const auto& disputed = problem.op->disputed;
    roots.insert(roots.end(),
                 {output.value, annotation(problem.op->floors, output.name, output, program),
                  annotation(disputed, disputed.contains(output.name) ? output.name : "y", output, program)});
  }
  roots = retype(roots, storage == DType::F64 ? DType::Extended : DType::F64);
  Exprs values;
  for (const Program::Output& output : program.outputs) {
    const auto own = std::span(roots).subspan(3 * values.size());
    values.push_back(own[0]);
    outputs_.push_back(
        {output.name, output.shape, output.storage, own[0], {}, shrinkOf(own[0], working()), own[1], own[2]});
  }
  const bool isBuiltIn = !problem.op->isOpen && problem.op->ownText.empty();
  const Exprs bounds = errorBounds(values, working(), std::ranges::max(outputs_, {}, &Output::shrink).shrink,
                                   isBuiltIn ? Zeros::Trusted : Zeros::Wary);
  for (size_t index = 0; index < values.size(); ++index)
    outputs_[index].bound = broadcast(bounds[index], values[index]->shape);
}

std::pair<std::vector<Tensor>, int64_t> Reference::sharpValues(const std::stop_token& stop) const {
  std::vector<Tensor> values;
  int64_t uncertified = 0;
  for (const Output& output : outputs_) {
    const auto tensors = evaluate({{output.value, DType::F64}, {output.bound, DType::F64}}, stop);
    const Tensor& value = values.emplace_back(tensors[0].reshaped(output.shape));
    std::vector<int64_t> elements;
    std::vector<Hint> hints;
    for (int64_t element = 0; element < value.size(); ++element) {
      if (tensors[1].at(element) / ulpAt(output.storage, value.at(element)) * output.shrink <= tolerance) continue;
      elements.push_back(element);
      hints.push_back({tensors[1].at(element)});
    }
    const auto refined = refine(values.size() - 1, elements, stop, hints);
    for (size_t index = 0; index < refined.size(); ++index)
      value.set(elements[index], static_cast<double>(refined[index].value));
    uncertified += std::ranges::count(refined, false, &Element::certified);
  }
  return {values, uncertified};
}

int64_t Reference::termsOf(size_t output, int64_t element) const {
  const Expr& value = outputs_[output].value;
  int64_t terms = 1;
  for (const auto& [node, box] :
       boxesBehind({{value, sliceThrough(unravel(element, value->shape), value->shape, {})}})) {
    // Views and gathers take their whole operand into the cone, though only sweeps go through all of theirs.
    if (node->family() != Family::Reduction && node->family() != Family::Compound) continue;
    const int64_t length = node->primitive == Primitive::Matmul
                               ? node->operands[0]->shape.back()
                               : sizeOf(extentsOn(domainOf(node->operands), axesOf(*node)));
    terms = std::max(terms, (node->primitive == Primitive::Cumsum ? 1 : length) * sizeOf(shapeOf(box)));
  }
  return terms;
}

std::vector<Reference::Element> Reference::refine(size_t output, std::span<const int64_t> elements,
                                                  const std::stop_token& stop, std::span<const Hint> hints) const {
  const Output& own = outputs_[output];
  std::vector<Element> results(elements.size());
  std::vector<long double> enough(elements.size());
  for (size_t index = 0; index < hints.size(); ++index) {
    results[index].bound = hints[index].bound;
    enough[index] = hints[index].enough;
  }
  if (const auto count = std::ssize(elements); count > 0 && working() != DType::F64) {
    const bool fewAndLong = count <= 64 && termsOf(output, elements[0]) >= 256;
    parallelFor(count, divideUp(count, threadCount()) + 2, [&](int64_t begin, int64_t end) {
      refineInExtended(own, working(), elements.subspan(begin, end - begin), std::span(enough).subspan(begin),
                       std::span(results).subspan(begin), fewAndLong, stop);
    });
  }
  std::vector<int64_t> open;
  for (size_t index = 0; index < results.size(); ++index) {
    if (!results[index].certified) open.push_back(elements[index]);
  }
  const auto found =
      precisely(own.value, open, [&](size_t, long double value) { return toleranceAt(own.storage, value); }, stop);
  auto next = found.begin();
  for (Element& result : results) {
    if (result.certified) continue;
    result = {next->value, result.bound, next->certified};
    ++next;
  }
  return results;
}

}  // namespace ulp
