#include "engine/diagnose/cut.hpp"

#include <cmath>

#include "engine/diagnose/replay.hpp"

namespace ulp {
namespace {

/// The true values of the slice through one element, and the shape of the output that they lie in.
struct TrueSlice {
  Shape shape;
  std::vector<double> values;

  [[nodiscard]] bool agreesWith(const TrueSlice& other) const {
    double size = 0;
    for (const double value : values) size = std::isfinite(value) ? std::max(size, std::abs(value)) : size;
    // A matmul of another size adds in another order.
    return std::ranges::equal(values, other.values,
                              [=](double a, double b) { return sameValue(a, b) || std::abs(a - b) <= 1e-10 * size; });
  }
};

TrueSlice trueSliceOf(const Problem& problem, DType storage, size_t output, const Coordinates& at,
                      const Shape& expected, const std::stop_token& stop) {
  const Program::Output own = compileInF64(problem, storage).outputs.at(output);
  if (own.shape != expected) throw Error("the cut changes the output's other extents");
  const Shape& shape = own.value->shape;
  const Box slice = sliceThrough(unravel(ravel(at, own.shape), shape), shape, problem.sliceAxes(rankOf(shape)));
  return {own.shape, runPart(own.value, slice, DType::F64, {}, {}, stop).values()};
}

/// Every way to fix `index` on one axis of this extent, or on none, in each input. Those that cut most come first.
std::vector<Problem> cutsOf(const Problem& problem, int64_t extent, int64_t index) {
  std::vector<Problem> cuts{problem};
  for (const auto& [name, tensor] : problem.inputs) {
    std::vector<Problem> further;
    for (const Problem& cut : cuts) {
      for (int axis = 0; axis < tensor.rank() && further.size() < 256; ++axis) {
        if (tensor.shape()[axis] != extent) continue;
        Box box = wholeBox(tensor.shape());
        box[axis] = {index, 1};
        further.emplace_back(cut).inputs[name] = tensor.sliced(box);
      }
      further.push_back(cut);
    }
    cuts = std::move(further);
  }
  return cuts;
}

}  // namespace

Cut cutAround(const Problem& problem, DType storage, size_t output, int64_t element, int64_t enough,
              const std::stop_token& stop) {
  const Shape whole = compileInF64(problem, storage).outputs.at(output).shape;
  Cut cut{problem, wholeBox(whole), element};
  if (problem.first().size() <= enough) return cut;
  Coordinates at = unravel(element, whole);
  const TrueSlice before = trueSliceOf(problem, storage, output, at, whole, stop);
  for (size_t axis = 0; axis < whole.size() && cut.problem.first().size() > enough; ++axis) {
    Box box = cut.box;
    box[axis] = {at[axis], 1};
    Coordinates within = at;
    within[axis] = 0;
    for (const Problem& trial : whole[axis] > 1 ? cutsOf(cut.problem, whole[axis], at[axis]) : std::vector<Problem>()) {
      try {
        if (trial.sliceLength() != problem.sliceLength() ||
            !before.agreesWith(trueSliceOf(trial, storage, output, within, shapeOf(box), stop)))
          continue;
      } catch (const Error&) {  // these inputs no longer fit each other
        continue;
      }
      at = within;
      cut = {trial, box, ravel(at, shapeOf(box))};
      break;
    }
  }
  return cut;
}

}  // namespace ulp
