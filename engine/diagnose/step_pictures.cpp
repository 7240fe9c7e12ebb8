#include "engine/diagnose/step_pictures.hpp"

#include "engine/diagnose/replay.hpp"
#include "engine/graph/build.hpp"

namespace ulp {
namespace {

constexpr int64_t mostElements = 1 << 20;

/// The last two axes through `element`, or a band of their rows.
Box matrixThrough(const Coordinates& element, const Shape& shape) {
  Box box = sliceThrough(clampedTo(element, shape), shape, {rankOf(shape) - 1});
  if (box.size() < 2) return box;
  Range& rows = box[box.size() - 2];
  const int64_t band = std::max<int64_t>(mostElements / shape.back(), 1);
  rows.start -= rows.start % band;
  rows.count = std::min(band, shape[box.size() - 2] - rows.start);
  return box;
}

}  // namespace

std::vector<StepPicture> stepPicturesOf(const RunResult& result, const Coordinates& element,
                                        const std::stop_token& stop) {
  const Problem& problem = result.setting->problem;
  const bool isOwn = result.program && !result.program->recipe->pictures.empty();
  const Program program = isOwn ? *result.program : compileInF64(problem, *result.arithmetic.storage);
  std::vector<StepPicture> pictures;
  for (const auto& [title, name] : program.recipe->pictures) {
    const Expr step = program.labels->valueNamed(name);
    if (!step || step->rank() == 0 || sizeOf(step->shape) == 0) continue;
    const Box box = matrixThrough(element, step->shape);
    const Shape matrix{sizeOf(shapeOf(box)) / step->shape.back(), step->shape.back()};
    const Tensor values = isOwn ? runPart(step, box, step->dtype, program.arithmetic, *result.run.computed(), stop)
                                : partInF64(step, box, stop);
    const Expr mask = program.labels->valueNamed("mask");
    const bool isMasked = mask && broadcastsTo(mask->shape, step->shape);
    pictures.push_back({title,
                        values.reshaped(matrix),
                        isMasked ? partInF64(broadcast(mask, step->shape), box, stop).reshaped(matrix) : Tensor(),
                        {box.size() < 2 ? 0 : box[box.size() - 2].start, 0},
                        isOwn});
  }
  return pictures;
}

}  // namespace ulp
