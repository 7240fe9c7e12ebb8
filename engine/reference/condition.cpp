#include "engine/reference/condition.hpp"

#include "engine/cpu/executor.hpp"
#include "engine/graph/cone.hpp"
#include "engine/graph/gradient.hpp"
#include "engine/reference/precise.hpp"
#include "engine/reference/propagation.hpp"
#include "engine/tensor/hash.hpp"

// Exact slopes by every input would take a backward pass for each element. So two upper limits are found for all
// elements at once, and the smaller is taken. One carries absolute values forward, and is exact unless paths through
// the graph cancel. The other follows random directions, and is close unless a few of many inputs dominate.

namespace ulp {
namespace {

using P = Primitive;

constexpr int directions = 16;

bool isFloatInput(const Node& node) { return node.primitive == P::Input && isFloat(node.as<Tensor>().dtype()); }

/// Derivatives in a direction.
class Tangents : public Propagation {
 public:
  /// `weights` say how far each input moves, beside its value; one without any moves by its value.
  Tangents(NodeMap<Expr> weights, bool absolute, double reach)
      : weights_(std::move(weights)), absolute_(absolute), reach_(reach) {}

 private:
  [[nodiscard]] Expr sized(const Expr& a) const { return absolute_ && a ? abs(a) : a; }

  /// No kernel has an excuse for taking the wrong side with the input itself.
  [[nodiscard]] Expr jump(const Expr& node, const Expr& distance) const {
    Expr spread;
    for (const Expr& operand : node->operands) {
      if (of(operand) && !isFloatInput(sourceBehind(*operand.get())))
        spread = plus(spread, abs(of(operand)) + abs(operand));
    }
    return spread ? where(less(abs(distance), spread * reach_), constantLike(1 / reach_, node), 0) : Expr{};
  }

  Expr step(const Expr& node) override {
    if (isFloatInput(*node.get()))
      return sized(where(isFinite(node), weights_.contains(node.get()) ? weights_.at(node.get()) * node : node, 0));
    if (node->operands.empty()) return {};
    const Expr& a = node->operands.front();
    const Expr& b = node->operands.back();
    switch (node->primitive) {
      case P::Equal: return {};
      case P::Less:
      case P::LessEqual: return jump(node, a - b);
      case P::Round: return jump(node, abs(a - node) + -0.5);
      case P::Floor: return jump(node, a - apply(P::Round, {a}));
      case P::Max:
        return of(a) ? reduce(P::Max, where(mark(P::Anchor, equal(a, node)), of(a), -infinity), axesOf(*node.get()))
                     : Expr{};
      case P::Matmul:
        return plus(of(a) ? matmul(whole(of(a), a), sized(b)) : Expr{},
                    of(b) ? matmul(sized(a), whole(of(b), b)) : Expr{});
      case P::Sum:
      case P::Cumsum:
      case P::Gather:
      case P::Scatter: return movedAlong(node);
      default: break;
    }
    if (node->family() != Family::Arithmetic) return node->family() == Family::View ? movedAlong(node) : of(a);
    Expr total;
    for (size_t index = 0; index < node->operands.size(); ++index) {
      const Expr moved = of(node->operands[index]);
      if (!moved) continue;
      const bool isTest = node->primitive == P::Select && index == 0;
      const Expr part = isTest ? moved * (node->operands[1] - b) : pullBack(node, index, moved);
      if (part) total = plus(total, where(mark(P::Anchor, equal(moved, 0)), 0, sized(part)));
    }
    return total;
  }

  NodeMap<Expr> weights_;
  bool absolute_;
  double reach_;
};

/// Random weights of variance 1 for an input, which hang on where each element lies and so not on the part asked for.
struct Direction {
  Tensor weights;
  std::vector<uint64_t> seeds;

  Direction(const Tensor& tensor, uint64_t salt) : weights(DType::F32, tensor.shape()) {
    for (int64_t element = 0; element < tensor.size(); ++element)
      seeds.push_back(mixed(mixed(salt) + tensor.layout().offsetOf(element)));
  }

  void draw(int number) const {
    std::ranges::transform(seeds, reinterpret_cast<float*>(weights.storage()), [=](uint64_t seed) {
      return static_cast<float>(static_cast<int32_t>(mixed(seed + number)) * (0x1p-31 * std::numbers::sqrt3));
    });
  }
};

int64_t inputsBehindOneElement(const Expr& value) {
  int64_t count = 0;
  for (const auto& [node, box] : boxesBehind({{value, sliceThrough(Coordinates(value->rank()), value->shape, {})}}))
    count += isFloatInput(*node) ? sizeOf(shapeOf(box)) : 0;
  return count;
}

/// The root mean square of the derivatives, for the elements that `derive` gives them of.
template <class Derive>
std::vector<long double> overDirections(const std::vector<Direction>& moves, Derive derive) {
  const int count = moves.empty() ? 1 : directions;
  std::vector<long double> squares;
  for (int number = 0; number < count; ++number) {
    for (const Direction& move : moves) move.draw(number);
    const std::vector<long double> slopes = derive();
    squares.resize(slopes.size());
    for (size_t index = 0; index < slopes.size(); ++index) squares[index] += slopes[index] * slopes[index];
  }
  for (long double& square : squares) square = std::sqrt(square / count);
  return squares;
}

std::vector<long double> exactValues(const Tensor& tensor) {
  std::vector<long double> values(tensor.size());
  for (int64_t element = 0; element < tensor.size(); ++element) values[element] = tensor.exactlyAt(element);
  return values;
}

}  // namespace

std::vector<double> sensitivitiesOn(const Reference::Output& output, const Box& box, double reach,
                                    const std::stop_token& stop) {
  const Expr part = partOf(output.value, box);
  const DType wide = part->dtype;
  const int64_t inputs = inputsBehindOneElement(output.value);
  std::vector<Direction> moves;
  NodeMap<Expr> weights;
  for (const Expr& node : inputs > 1 ? topologicalOrder({part}) : Exprs()) {
    if (isFloatInput(*node.get()))
      weights[node.get()] = input(moves.emplace_back(node->as<Tensor>(), moves.size()).weights, wide);
  }
  // Twice the estimate, since few directions can fall short of the mean.
  const long double factor = inputs > 1 ? 2 * std::sqrt(static_cast<long double>(inputs)) : 1;
  const Expr tangent = broadcast(Tangents(weights, false, reach).errorsOf({part})[0], part->shape);
  const Expr absolute = broadcast(Tangents({}, true, reach).errorsOf({part})[0], part->shape);
  const auto fixed = evaluate({{absolute, wide}, {part, wide}, {partOf(output.bound, box), wide}}, stop);
  const auto executable = prepareOnCpu({{tangent, wide}});
  std::vector<long double> found = overDirections(moves, [&] { return exactValues(executable->run(stop).outputs[0]); });

  // Where the wider arithmetic loses the value, it loses the slopes too.
  std::vector<int64_t> lost;
  for (int64_t element = 0; element < std::ssize(found); ++element) {
    found[element] = std::fmin(found[element] * factor, fixed[0].exactlyAt(element));
    const long double size = found[element] + std::abs(fixed[1].exactlyAt(element));
    const long double doubt = fixed[2].exactlyAt(element) * output.shrink;
    if (doubt != 0 && !(16 * doubt <= size && size < infinity)) lost.push_back(element);
  }
  const Tolerance roughly = [&](size_t, long double value) {
    return std::abs(value) / 256 + formatOf(output.storage).smallestSubnormal();
  };
  const auto regained = overDirections(moves, [&] {
    std::vector<long double> slopes;
    for (const Precise& slope : precisely(tangent, lost, roughly, stop)) slopes.push_back(slope.value);
    return slopes;
  });
  for (size_t index = 0; index < lost.size(); ++index) found[lost[index]] = regained[index] * factor;
  std::ranges::replace_if(found, [](long double value) { return !std::isfinite(value); }, 0);
  return {found.begin(), found.end()};
}

}  // namespace ulp
