#include "engine/diagnose/leak.hpp"

#include "engine/diagnose/replay.hpp"
#include "engine/graph/compose.hpp"

namespace ulp {
namespace {

constexpr double leastSlope = 1e-9;  // f64 leaves less than this of terms that cancel
constexpr int64_t mostSearched = 1 << 20;

Tensor slopesOf(const Program& program, size_t output, const Coordinates& at, const std::string& name, const Box& box,
                const std::stop_token& stop) {
  const Expr& root = program.outputs[output].value;
  return partInF64(gradients(root, oneHot(root->shape, at, root->dtype), {program.scope.at(name).tensor()})[0], box,
                   stop);
}

bool isMaskedOut(const Problem& problem, const Shape& shape, const Coordinates& at) {
  const auto mask = problem.inputs.find("mask");
  return mask != problem.inputs.end() && problem.op->axes != AxisUse::None && shape == problem.first().shape() &&
         mask->second.at(ravel(at, mask->second.shape())) == 0;
}

}  // namespace

Cause findLeak(const Problem& problem, const Program& program, size_t output, const Coordinates& at,
               const std::stop_token& stop) {
  const Program truth = compileInF64(problem, *program.arithmetic.storage);
  if (truth.outputs[output].value->shape != program.outputs[output].value->shape) return {};
  const auto firstReader = [&](const std::string& name) {
    return program.labels->labelOf(program.scope.at(name).tensor().get());
  };
  for (const auto& [name, source] : program.floatInputs(problem)) {
    const Shape& shape = source->shape;
    const bool whole = problem.op->axes == AxisUse::None && sizeOf(shape) <= mostSearched;
    const Box box =
        whole ? wholeBox(shape) : sliceThrough(clampedTo(at, shape), shape, problem.sliceAxes(source->rank()));
    const std::vector<double> own = slopesOf(program, output, at, name, box, stop).values();
    const std::vector<double> wanted = slopesOf(truth, output, at, name, box, stop).values();
    for (int64_t index = 0; index < std::ssize(own); ++index) {
      if (wanted[index] != 0 || !(std::abs(own[index]) > leastSlope)) continue;
      const bool readsMask = name != seedName && problem.inputs.contains("mask") && firstReader("mask") != nullptr;
      const StepLabels::Label* step = firstReader(readsMask ? "mask" : name);
      if (step == nullptr) break;
      const Coordinates place = unravel(Layout::rowMajor(shape).sliced(box).offsetOf(index), shape);
      return {fmt::format("{} lets in {}{}, {}", quoted(*step), name, describe(place),
                          isMaskedOut(problem, shape, place) ? "which is masked and should not count"
                                                             : "on which the true value does not depend"),
              *step};
    }
  }
  return {};
}

}  // namespace ulp
