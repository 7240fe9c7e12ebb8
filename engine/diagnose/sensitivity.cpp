#include "engine/diagnose/sensitivity.hpp"

#include <cmath>

#include "engine/cpu/executor.hpp"
#include "engine/diagnose/cut.hpp"
#include "engine/diagnose/replay.hpp"
#include "engine/graph/compose.hpp"
#include "engine/reference/bounds.hpp"
#include "engine/reference/precise.hpp"

namespace ulp {
namespace {

constexpr int64_t smallProblem = 1 << 14;
constexpr int64_t longestJacobian = 128;
constexpr int64_t mostProducts = 1 << 26;  // whose gradients take a few seconds in extended precision

/// One element, good to the share `digits` of its value or else to `negligible`. NaN if even MPFR cannot settle it.
long double elementOf(const Expr& root, int64_t element, long double digits, long double negligible,
                      const std::stop_token& stop) {
  const Expr part =
      retype({partOf(root, sliceThrough(unravel(element, root->shape), root->shape, {}))}, DType::Extended)[0];
  const double shrink = shrinkOf(part, DType::F64);
  const auto quick = evaluate(
      {{part, DType::Extended}, {broadcast(errorBounds({part}, DType::F64, shrink)[0], part->shape), DType::Extended}},
      stop);
  const auto tolerance = [=](size_t, long double value) { return std::max(std::abs(value) * digits, negligible); };
  if (const long double doubt = quick[1].exactlyAt(0) * shrink;
      doubt < infinity && !(doubt > tolerance(0, quick[0].exactlyAt(0))))
    return quick[0].exactlyAt(0);
  const Precise precise = precisely(part, std::array<int64_t, 1>{0}, tolerance, stop)[0];
  return precise.certified ? precise.value : notANumber;
}

std::string sourceOfGradient(const RunResult& result, size_t output) {
  return result.setting->reference.outputs().at(output).name.substr(1);
}

/// A program of one's own, since building more gradients adds to its labels.
Program recompiled(const Problem& problem, const RunResult& result, const Arithmetic& arithmetic) {
  return compile(problem, recipeOf(*problem.op, result.run), arithmetic);
}

/// The part of the slice through `at` that a Jacobian shows.
struct Window {
  Box box;
  Range positions;
  int64_t selected;

  Window(const Problem& problem, const Shape& shape, const Coordinates& at) {
    const Axes axes = problem.sliceAxes(rankOf(shape));
    const Coordinates inside = clampedTo(at, shape);
    box = sliceThrough(inside, shape, axes);
    const int64_t length = sizeOf(shapeOf(box));
    const int64_t count = std::min(length, longestJacobian);
    const int64_t place = ravel(extentsOn(inside, axes), extentsOn(shape, axes));
    positions = {std::clamp<int64_t>(place - count / 2, 0, length - count), count};
    selected = place - positions.start;
  }
};

Tensor jacobianOf(const Program& program, const std::string& name, const Window& rows, const Window& columns,
                  DType storage, const Computed& where, const std::stop_token& stop) {
  const Expr& y = program.outputs[0].value;
  Tensor matrix(storage, {rows.positions.count, columns.positions.count});
  for (int64_t row = 0; row < rows.positions.count; ++row) {
    const Coordinates at =
        unravel(Layout::rowMajor(y->shape).sliced(rows.box).offsetOf(rows.positions.start + row), y->shape);
    const Expr slopes = gradients(y, oneHot(y->shape, at, y->dtype), {program.scope.at(name).tensor()})[0];
    const Tensor line = runPart(slopes, columns.box, storage, program.arithmetic, where, stop);
    for (int64_t column = 0; column < columns.positions.count; ++column)
      matrix.set(row * columns.positions.count + column, line.at(columns.positions.start + column));
  }
  return matrix;
}

/// The slope of sum(y dy) between two values of one input element, with y stored as `storage`.
double centralDifference(Problem problem, const std::string& name, int64_t element, double step,
                         const RunResult& result, DType storage, const std::stop_token& stop) {
  Arithmetic arithmetic = result.arithmetic;
  if (storage == DType::F64) arithmetic = {arithmetic.storage, DType::F64};
  const Tensor moved = problem.inputs[name] = converted(problem.inputs.at(name), storage).copy();
  const Program program = recompiled(problem, result, arithmetic);
  const double centre = moved.at(element);
  const auto forwardAt = [&](double value) {
    moved.set(element, value);
    return input(prepare({{program.outputs[0].value, storage}}, arithmetic, RunSettings::of(result.run).computed)
                     ->run(stop)
                     .outputs[0],
                 DType::F64);
  };
  const double width = roundTo(storage, centre + step) - roundTo(storage, centre - step);
  if (width == 0 || !std::isfinite(width)) return notANumber;
  const Expr above = forwardAt(centre + step);
  const Expr below = forwardAt(centre - step);
  const Expr change =
      where(equal(above, below), 0, (above - below) * cast(program.scope.at(seedName).tensor(), DType::F64));
  return evaluate({{sum(change, allAxes(change->rank())), DType::F64}}, stop)[0].at(0) / width;
}

/// The same values, with gradients that stay 0 where none arrives, although the slope there is infinite or NaN.
Expr withFirmZeros(const Expr& root) {
  return rewrite({root}, [](const Expr& old, Exprs operands) {
    Expr node = withOperands(old, operands);
    const bool custom = node->primitive == Primitive::Custom;
    if (!isFloat(node->dtype) || !(custom || node->family() == Family::Arithmetic || node->primitive == Primitive::Max))
      return node;
    if (custom) operands.erase(operands.begin());
    return withBackward(node, operands, [=](const Expr& /*result*/, const Expr& gradient) {
      Exprs parts = custom ? (*node->as<Backward>())(node, gradient) : Exprs();
      for (size_t index = 0; !custom && index < operands.size(); ++index)
        parts.push_back(pullBack(node, index, gradient));
      for (Expr& part : parts) {
        if (part && broadcastsTo(gradient->shape, part->shape))
          part = where(equal(part, part), part, where(equal(gradient, 0), 0, part));
      }
      return parts;
    });
  })[0];
}

double conditionIn(const Cut& cut, DType storage, size_t output, bool firmZeros, const std::stop_token& stop) {
  const Program program = compileInF64(cut.problem, storage);
  const Expr& root = program.outputs[output].value;
  if (productsIn(root) > mostProducts) throw Error("a condition number is past the limit of 2^26 products");
  Exprs sources;
  for (const auto& entry : program.floatInputs(cut.problem)) sources.push_back(entry.second);
  const Exprs slopes = gradients(firmZeros ? withFirmZeros(root) : root,
                                 oneHot(root->shape, unravel(cut.element, root->shape), root->dtype), sources);
  constexpr long double shownDigits = 1e-5;
  constexpr long double pastAnyDtype = 1e-400L;
  const long double value = elementOf(root, cut.element, shownDigits, pastAnyDtype, stop);
  if (!std::isfinite(value)) return notANumber;
  Expr total = constantLike(0, root);
  for (size_t index = 0; index < sources.size(); ++index) {
    // An infinite input on which nothing depends adds nothing.
    const Expr terms = abs(slopes[index] * where(isFinite(sources[index]), sources[index], 0));
    total = total + reshape(sum(terms, allAxes(terms->rank())), {});
  }
  const long double sensitivity =
      elementOf(total, 0, shownDigits, std::max(std::abs(value) * 1e-9L, pastAnyDtype), stop);
  return static_cast<double>(sensitivity / (std::abs(value) > pastAnyDtype ? std::abs(value) : 0));
}

}  // namespace

double conditionNumber(const RunResult& result, size_t output, int64_t element, const std::stop_token& stop) {
  const DType storage = *result.arithmetic.storage;
  const auto cutTo = [&](int64_t size) {
    return cutAround(result.setting->problem, storage, output, element, size, stop);
  };
  const double plain = conditionIn(cutTo(smallProblem), storage, output, false, stop);
  if (!std::isnan(plain) ||
      !std::isfinite(result.setting->reference.refine(output, std::array{element}, stop)[0].value))
    return plain;
  // A backward pass multiplies the slopes of all other elements by 0, and any of them may be infinite or NaN.
  return conditionIn(cutTo(1), storage, output, true, stop);
}

std::optional<Problem> unroundedProblem(const Experiment& experiment, const RunResult& result) {
  const Problem& stored = result.setting->problem;
  bool rounded = false;
  for (const auto& [name, spec] : experiment.inputs) {
    const auto* tensor = std::get_if<Tensor>(&spec.source);
    rounded = rounded || (isFloatInput(stored, name) &&
                          !fitsIn(tensor != nullptr ? tensor->dtype() : DType::F64, *result.arithmetic.storage));
    // These edits plant whatever the dtype's limits are, so they have no unrounded value.
    const auto followsDtype = [](const Edit& edit) {
      return edit.kind == Edit::Kind::Largest || edit.kind == Edit::Kind::Subnormals;
    };
    if (std::ranges::any_of(spec.edits, followsDtype)) return std::nullopt;
  }
  if (!rounded) return std::nullopt;
  Problem problem = makeProblem(experiment, DType::F64);
  problem.ownDefinition = stored.ownDefinition;
  addSeed(problem, experiment, DType::F64);
  return problem;
}

double ulpsFromInputRounding(const Problem& unrounded, const RunResult& result, size_t output, int64_t element,
                             const std::stop_token& stop) {
  const long double stored = result.setting->reference.refine(output, std::array{element}, stop)[0].value;
  const double ulp = ulpAt(result.storageOf(output), static_cast<double>(stored));
  const long double exact = elementOf(compileInF64(unrounded, *result.arithmetic.storage).outputs[output].value,
                                      element, 0x1p-60L, ulp * Reference::tolerance / 2, stop);
  return sameValue(stored, exact) ? 0 : static_cast<double>(std::abs(stored - exact) / ulp);
}

Jacobian jacobianAt(const RunResult& result, size_t output, const Coordinates& at, const std::stop_token& stop) {
  const Problem& problem = result.setting->problem;
  const std::string name = sourceOfGradient(result, output);
  const Program truth = compileInF64(problem, *result.arithmetic.storage);
  const Shape& shape = truth.scope.at(name).tensor()->shape;
  if (sizeOf(shape) == 0 || sizeOf(truth.outputs[0].shape) == 0) return {};
  const Window rows(problem, truth.outputs[0].value->shape, at);
  const Window columns(problem, shape, at);
  return {result.program ? jacobianOf(recompiled(problem, result, result.arithmetic), name, rows, columns,
                                      result.outputs[output].dtype(), *result.run.computed(), stop)
                         : Tensor(),
          jacobianOf(truth, name, rows, columns, DType::F64, {}, stop),
          {rows.positions.start, columns.positions.start},
          {rows.selected, columns.selected}};
}

FiniteDifferences checkGradient(const RunResult& result, size_t output, int64_t element, const std::stop_token& stop) {
  const DType storage = *result.arithmetic.storage;
  const std::string name = sourceOfGradient(result, output);
  const Cut cut = cutAround(result.setting->problem, storage, output, element, smallProblem, stop);
  const Tensor& gradient = result.outputs[output];
  const double slope = gradient.at(element);
  const double centre = cut.problem.inputs.at(name).at(cut.element);
  const double size = std::exp2(std::floor(std::log2(std::max(std::abs(centre), 1.0))));

  FiniteDifferences check;
  double settled = notANumber;  // where f64 differences change least from one step to the next
  double change = infinity;
  double last = notANumber;
  for (int octave = -36; octave <= 0 && std::isfinite(size); octave += 2) {
    const double step = check.steps.emplace_back(std::ldexp(size, octave));
    const double wide = centralDifference(cut.problem, name, cut.element, step, result, DType::F64, stop);
    const bool lost = roundTo(storage, centre + step) == roundTo(storage, centre - step);
    check.ownGaps.push_back(
        lost ? -1 : std::abs(centralDifference(cut.problem, name, cut.element, step, result, storage, stop) - slope));
    check.wideGaps.push_back(std::abs(wide - slope));
    if (octave >= -24 && std::abs(wide - last) < change) {
      change = std::abs(wide - last);
      settled = last;
    }
    last = wide;
  }

  check.finding = fmt::format("The backward pass gives d{}{} = {}. ", name,
                              gradient.rank() == 0 ? "" : describe(unravel(element, gradient.shape())),
                              shortestDecimal(gradient.dtype(), slope));
  check.finding += std::isnan(settled)
                       ? "Differences of the forward steps are not finite here."
                       : fmt::format("Differences of the forward steps in f64 settle at {:.6g}.", settled);
  const auto closest =
      std::ranges::min_element(check.ownGaps, {}, [](double gap) { return gap >= 0 ? gap : infinity; });
  if (storage != DType::F64 && closest != check.ownGaps.end() && *closest >= 0 && *closest < infinity) {
    check.finding += fmt::format(" In {} they come within {:.2g}, at a step of {:.2g}.", nameOf(storage), *closest,
                                 check.steps[closest - check.ownGaps.begin()]);
  }
  const double least = check.wideGaps.empty() ? 0 : std::ranges::min(check.wideGaps);
  if (least > 0 && least < infinity) check.leastGap = least / 30;
  return check;
}

}  // namespace ulp
