#include "engine/reference/reference.hpp"

#include <numeric>

#include "engine/cpu/executor.hpp"
#include "engine/cpu/threads.hpp"
#include "engine/graph/compose.hpp"
#include "engine/graph/cone.hpp"
#include "engine/reference/big_float.hpp"
#include "engine/reference/bounds.hpp"
#include "engine/reference/point_evaluator.hpp"

namespace ulp {
namespace {

constexpr int extendedBits = std::numeric_limits<long double>::digits;
constexpr int mostBits = 4096;

/// An op file's formula for one output; a gradient without its own takes that of `y`.
Expr annotation(const std::map<std::string, Syntax>& formulas, const Program::Output& output, const Program& program) {
  auto found = formulas.find(output.name);
  if (found == formulas.end()) found = formulas.find("y");
  if (found == formulas.end()) return constant(0, program.context.dtype);
  Scope scope = program.scope;
  scope["output"] = output.value;
  const Expr value = cast(interpret(found->second, scope, program.context).tensor(), program.context.dtype);
  return broadcastsTo(value->shape, output.value->shape) ? value : reduceTo(Primitive::Max, value, {});
}

/// Runs just what one element depends on. That takes a plan, but is far quicker over a slice than a PointEvaluator.
long double extendedValueOf(const Expr& value, int64_t element, const std::stop_token& stop) {
  const Expr part = partOf(value, sliceThrough(unravel(element, value->shape), value->shape, {}));
  const Tensor result = evaluate({{retype({part}, DType::Extended)[0], DType::Extended}}, stop)[0];
  return result.exactlyAt(0);
}

/// One attempt at the `open` entries of `results`; those that it certifies leave `open`.
template <class T>
void attempt(const Reference::Output& output, DType working, int bits, std::span<const int64_t> elements,
             std::span<Reference::Element> results, std::vector<size_t>& open, bool planned,
             const std::stop_token& stop) {
  const int shrink = shrinkExponent(retype({output.value}, DType::Extended), working, bits);
  Rate rounding = roundingOf(working);
  if (std::is_same_v<T, BigFloat>) rounding.absolute = 0;  // MPFR has no subnormals
  Expr budget;
  PointEvaluator<T> evaluator(stop);
  const auto valueAt = [&](const Expr& value, size_t index) {
    return planned ? extendedValueOf(value, elements[index], stop)
                   : static_cast<long double>(evaluator.at(value, elements[index]));
  };
  std::erase_if(open, [&](size_t index) {
    throwIfStopped(stop);
    Reference::Element& result = results[index];
    if (!std::isfinite(result.budget)) {
      if (!budget)
        budget = broadcast(errorBounds({output.value}, rounding, std::ldexp(1.0, std::max(shrink, -1000)))[0],
                           output.value->shape);
      result.budget = valueAt(budget, index) + formatOf(working).smallestSubnormal();
    }
    result.value = valueAt(output.value, index);
    // Past the storage dtype's range only the leading bits matter.
    const long double spacing =
        std::fmax(ulpAt(output.storage, static_cast<double>(result.value)), std::abs(result.value) * 0x1p-54L);
    result.certified = std::ldexp(result.budget, shrink) <= Reference::tolerance / 2 * spacing;
    if (!result.certified && result.budget > 1e300) result.budget = infinity;  // more precision may give a better one
    return result.certified;
  });
}

}  // namespace

Reference::Reference(const Problem& problem, DType storage) : storage_(storage), working_(defaultCompute(storage)) {
  const Recipe& recipe = problem.definition();
  if (problem.op->isOpen) budgetLimit_ = 4096 * formatOf(working_).unitRoundoff();
  const Program program = compile(problem, recipe, settle({storage}, recipe, storage), Purpose::Reference);
  const DType wide = storage == DType::F64 ? DType::Extended : DType::F64;
  Exprs roots;
  for (const Program::Output& output : program.outputs) {
    roots.insert(roots.end(), {output.value, annotation(problem.op->floors, output, program),
                               annotation(problem.op->disputed, output, program)});
  }
  roots = retype(roots, wide);
  Exprs values;
  for (size_t index = 0; index < roots.size(); index += 3) values.push_back(roots[index]);
  shrink_ = std::ldexp(1.0, shrinkExponent(values, working_, formatOf(wide).mantissaBits + 1));
  const Exprs budgets = errorBounds(values, roundingOf(working_), shrink_);
  for (size_t index = 0; index < values.size(); ++index) {
    const Program::Output& output = program.outputs[index];
    outputs_.push_back({output.name, output.shape, output.storage, values[index],
                        broadcast(budgets[index], values[index]->shape), roots[3 * index + 1], roots[3 * index + 2]});
  }
}

std::pair<std::vector<Tensor>, int64_t> Reference::sharpValues(const std::stop_token& stop) const {
  std::vector<Tensor> values;
  int64_t uncertified = 0;
  for (const Output& output : outputs_) {
    const auto tensors = evaluate({{output.value, DType::F64}, {output.budget, DType::F64}}, stop);
    const Tensor& value = values.emplace_back(tensors[0].reshaped(output.shape));
    std::vector<int64_t> elements;
    std::vector<long double> budgets;
    for (int64_t element = 0; element < value.size(); ++element) {
      if (tensors[1].at(element) / ulpAt(output.storage, value.at(element)) * shrink_ <= tolerance) continue;
      elements.push_back(element);
      budgets.push_back(tensors[1].at(element));
    }
    const auto refined = refine(values.size() - 1, elements, stop, budgets);
    for (size_t index = 0; index < refined.size(); ++index)
      value.set(elements[index], static_cast<double>(refined[index].value));
    uncertified += std::ranges::count(refined, false, &Element::certified);
  }
  return {values, uncertified};
}

int64_t Reference::termsOf(size_t output, int64_t element) const {
  const Expr& value = outputs_[output].value;
  int64_t terms = 1;
  for (const auto& [node, part] : coneOf(value, sliceThrough(unravel(element, value->shape), value->shape, {}))) {
    // Views and gathers take their whole operand into the cone, though only sweeps go through all of theirs.
    if (node->family() != Family::Reduction && node->family() != Family::Compound) continue;
    const int64_t length = node->primitive == Primitive::Matmul
                               ? node->operands[0]->shape.back()
                               : sizeOf(extentsOn(domainOf(node->operands), axesOf(*node)));
    terms = std::max(terms, length * sizeOf(shapeOf(part.box)));
  }
  return terms;
}

std::vector<Reference::Element> Reference::refine(size_t output, std::span<const int64_t> elements,
                                                  const std::stop_token& stop,
                                                  std::span<const long double> budgets) const {
  std::vector<Element> results(elements.size(), {0, infinity});
  for (size_t index = 0; index < budgets.size(); ++index) results[index].budget = budgets[index];
  const auto count = std::ssize(elements);
  const bool fewAndLong = count > 0 && count <= 64 && termsOf(output, elements[0]) >= 256;
  parallelFor(count, divideUp(count, threadCount()) + 2, [&](int64_t begin, int64_t end) {
    std::vector<size_t> open(end - begin);
    std::iota(open.begin(), open.end(), begin);
    if (working_ != DType::F64 && !open.empty())
      attempt<long double>(outputs_[output], working_, extendedBits, elements, results, open, fewAndLong, stop);
    for (int bits = 128; bits <= mostBits && !open.empty(); bits *= 2) {
      BigFloat::setPrecision(bits);
      attempt<BigFloat>(outputs_[output], working_, bits, elements, results, open, false, stop);
    }
  });
  return results;
}

}  // namespace ulp
