#include "engine/hunt/hunt_case.hpp"

#include "engine/graph/build.hpp"

namespace ulp {
namespace {

using Twist = HuntCase::Twist;

constexpr double outlierScales = 120;  // enough for exp to overflow f32, if a maximum misses it
constexpr int64_t gapBetweenRows = 3;
constexpr int64_t mostMasked = 40;  // more than a warp

Shape shapeFrom(const Syntax& formula, const HuntCase& one) {
  const auto number = [](int64_t extent) { return constant(static_cast<double>(extent), DType::F64); };
  return interpret(formula, {{"rows", number(one.rows)}, {"length", number(one.length)}, {"width", number(one.width)}},
                   {DType::F64, DType::F64})
      .integers();
}

std::vector<Edit> editsFor(const HuntCase& one, const Shape& shape, DType storage) {
  const Coordinates last = unravel(sizeOf(shape) - 1, shape);
  Coordinates first = last;
  first.back() = 0;
  const auto outlier = [&](double sign) {
    return std::clamp(one.offset + sign * outlierScales * one.scale, -formatOf(storage).largest,
                      formatOf(storage).largest);
  };
  const auto cell = [](const Coordinates& at, double value) { return std::vector{Edit{Edit::Kind::Cell, at, value}}; };
  const Axes slice{rankOf(shape) - 1};
  switch (one.twist) {
    case Twist::None: return {};
    case Twist::LargestFirst: return cell(first, outlier(1));
    case Twist::LargestLast: return cell(last, outlier(1));
    case Twist::LowestLast: return cell(last, outlier(-1));
    case Twist::Zeros: return {{Edit::Kind::Slice, last, 0, slice}};
    case Twist::MinusInfinityLast: return shape.back() > 1 ? cell(last, -infinity) : std::vector<Edit>();
    case Twist::Nan: return cell(last, notANumber);
    case Twist::Infinity: return cell(last, infinity);
    case Twist::LargestFinite: return {{Edit::Kind::Largest, first}};
    case Twist::Subnormals: return {{Edit::Kind::Subnormals, last, 0, slice}};
    case Twist::MinusInfinityFirst: break;
  }
  // One value stays, since a slice that is all -inf has no agreed result.
  std::vector<Edit> edits;
  for (; first.back() < std::min(shape.back() - 1, mostMasked); ++first.back())
    edits.append_range(cell(first, -infinity));
  return edits;
}

/// Makes the generator's tensor larger or turns it, so that the view on it has the shape that it had.
std::string viewFor(HuntCase::Order order, Shape& shape) {
  const int64_t length = shape.back();
  switch (order) {
    case HuntCase::Order::RowMajor: break;
    case HuntCase::Order::Transposed: return "transpose(contiguous(transpose(x)))";
    case HuntCase::Order::SpacedRows: shape.back() += gapBetweenRows; return fmt::format("x[..., :{}]", length);
    case HuntCase::Order::EverySecond: shape.back() *= 2; return "x[..., ::2]";
  }
  return "";
}

}  // namespace

bool Quarry::hasMask() const {
  return std::ranges::any_of(experiment.op->inputs, [&](const InputInfo& input) {
    return input.role == Role::Mask && (!input.optional || std::ranges::contains(optional, input.name) ||
                                        std::ranges::contains(demanded, input.name));
  });
}

Experiment Quarry::experimentFor(const HuntCase& one) const {
  Experiment made = experiment;
  const Op& op = *made.op;
  uint64_t seed = one.seed * (op.inputs.size() + 1);
  for (const InputInfo& input : op.inputs) {
    Generator generator{patternsFor(input)[0], {}, seed++};
    const bool isGiven = !input.optional || std::ranges::contains(demanded, input.name) ||
                         (one.hasOptional && std::ranges::contains(optional, input.name));
    if (!isGiven) continue;
    if (op.huntShapes.contains(input.name)) generator.shape = shapeFrom(op.huntShapes.at(input.name), one);
    if (input.role == Role::Mask) generator.pattern = one.mask;
    if (input.role == Role::Labels) generator.pattern = Pattern::Integers;
    if (input.role == Role::Values && !input.optional) generator.scale = one.scale;
    std::vector<Edit> edits;
    std::string view;
    if (&input == op.inputs.data()) {
      generator = {one.pattern, generator.shape.value_or(Shape{one.rows, one.length}), generator.seed, one.scale,
                   one.offset};
      edits = editsFor(one, *generator.shape, storage());
      view = viewFor(one.order, *generator.shape);
    }
    made.inputs[input.name] = {.source = generator, .view = view, .edits = edits};
  }
  if (made.inputs.contains(seedName)) made.inputs[seedName] = {Generator{.seed = seed}};
  return made;
}

}  // namespace ulp
