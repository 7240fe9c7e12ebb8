#include "engine/graph/lower.hpp"

#include <unordered_set>

#include "engine/graph/compose.hpp"
#include "engine/graph/rounding.hpp"
#include "engine/graph/sums.hpp"

namespace ulp {
namespace {

constexpr int64_t segmentLength = 8192;
constexpr int64_t shortestSegment = 64;

Expr withAxisAt(const Expr& a, int fromEnd) {
  Shape shape = a->shape;
  shape.insert(shape.end() - fromEnd, 1);
  return reshape(a, shape);
}

/// A fold's body is a graph of its own, which needs every rewrite too.
Expr withBody(const Expr& node, Exprs operands, const RewriteRule& rule) {
  if (node->primitive != Primitive::Fold) return withOperands(node, std::move(operands));
  const Loop& loop = node->as<Loop>();
  return makeNode(node->primitive, node->dtype, node->shape, std::move(operands),
                  Loop{loop.axes, rewrite(loop.next, rule), loop.keepsHistory});
}

class Expander {
 public:
  Expander(const Arithmetic& arithmetic, const Tactics& tactics) : arithmetic_(arithmetic), tactics_(tactics) {}

  Lowered expand(const Exprs& roots) {
    Exprs expanded = rewrite(roots, [this](const Expr& node, Exprs operands) {
      const bool likely = node->primitive == Primitive::Select && node->operands[0]->primitive == Primitive::Likely;
      return likely ? whereLikely(operands[0], operands[1], operands[2]) : expandNode(node, std::move(operands));
    });
    return {expanded, alarms_};
  }

 private:
  Expr expandNode(const Expr& node, Exprs operands) {
    if (node->family() == Family::Marker) return operands[0];
    switch (node->primitive) {
      case Primitive::Input: {  // loads only widen; a cast does the rounding
        const auto& tensor = node->as<Tensor>();
        return fitsIn(tensor.dtype(), node->dtype) ? node : cast(input(tensor, tensor.dtype()), node->dtype);
      }
      case Primitive::Sum: return cast(orderedSum(operands[0], axesOf(*node.get()), orderOf(node)), node->dtype);
      case Primitive::Cumsum:
        return cast(cumsumInOrder(accumulated(operands[0]), axesOf(*node.get())[0], orderOf(node)), node->dtype);
      case Primitive::Max: return reduceInSegments(Primitive::Max, operands[0], axesOf(*node.get()));
      case Primitive::Matmul:
        return arithmetic_.tensorCore ? onTensorCore(node, operands) : expandMatmul(node, operands);
      case Primitive::Add:
        return startsProduct(node) ? onTensorCore(node->operands[0], factors_.at(node->operands[0].get()), operands[1])
                                   : withOperands(node, std::move(operands));
      case Primitive::Scatter: return expandScatter(node, operands);
      case Primitive::Mul:  // by a guard's factor, where the plan hopes that none is needed
        return hopedOnes_.contains(operands[1].get()) && operands[0]->shape == node->shape
                   ? operands[0]
                   : withOperands(node, std::move(operands));
      default: return withBody(node, std::move(operands), std::bind_front(&Expander::expandNode, this));
    }
  }

  Expr whereLikely(const Expr& test, const Expr& usual, const Expr& otherwise) {
    Expr careful = where(test, usual, otherwise);
    if (!tactics_.hopeful) return careful;
    if (tests_.insert(test.get()).second) {
      Expr alarm = cast(equal(test, 0), DType::F32);
      if (sizeOf(alarm->shape) > largestAlarm) alarm = reduceInSegments(Primitive::Max, alarm, allAxes(alarm->rank()));
      alarms_.push_back(alarm);
    }
    Expr hoped = broadcast(usual, careful->shape);
    if (usual->primitive == Primitive::Constant && usual->as<Literal>().value == 1 &&
        usual->as<Literal>().exact.empty())
      hopedOnes_[hoped.get()] = hoped;
    return hoped;
  }

  /// With 16 lanes a segment, the CPU adds in the same order whether or not a slice is cut.
  [[nodiscard]] Expr reduceInSegments(Primitive reduction, const Expr& a, const Axes& axes) const {
    const int64_t length = sizeOf(extentsOn(a->shape, axes));
    const bool isRow =
        std::ranges::all_of(otherAxes(axes, a->rank()), [&](int axis) { return axes.empty() || axis < axes[0]; });
    // One thread takes a slice that is no row, so that neighbours read side by side.
    const int64_t jobsEach =
        isRow || length == 0 ? 1 : divideUp(tactics_.leastJobs, std::max<int64_t>(sizeOf(a->shape) / length, 1));
    const bool isTooFew = jobsEach > 1 && length >= 4 * shortestSegment;
    if (length <= (isRow ? tactics_.longestRow : longestSlice) && !isTooFew) return reduce(reduction, a, axes);
    const int64_t segment = std::clamp(length / jobsEach, shortestSegment, segmentLength);
    const int64_t lanes = reduction == Primitive::Sum ? tactics_.segmentLanes : 1;
    const Shape shape = reducedShape(a->shape, axes);
    Shape stacked = shape;
    stacked.insert(stacked.begin(), divideUp(length, segment) * lanes);
    const Expr parts = makeNode(reduction, a->dtype, stacked, {a}, Reduction{axes, segment, lanes});
    return reshape(reduceInSegments(reduction, parts, {0}), shape);
  }

  [[nodiscard]] Expr accumulated(const Expr& terms) const {
    return isFloat(terms->dtype) ? cast(terms, arithmetic_.accumulate.value_or(terms->dtype)) : terms;
  }

  [[nodiscard]] SumOrder orderOf(const Expr& node) const {
    return arithmetic_.order.value_or(node->as<Reduction>().order.value_or(SumOrder::Auto));
  }

  [[nodiscard]] Expr orderedSum(const Expr& terms, const Axes& axes, SumOrder order) const {
    if (order == SumOrder::Auto && needsSpelling(accumulated(terms)->dtype, arithmetic_.rounding))
      order = SumOrder::Pairwise;
    return order == SumOrder::Auto ? reduceInSegments(Primitive::Sum, accumulated(terms), axes)
                                   : sumInOrder(accumulated(terms), axes, order);
  }

  /// What is added straight to a product is where a tensor core starts its sum.
  [[nodiscard]] bool startsProduct(const Expr& addition) const {
    return factors_.contains(addition->operands[0].get()) && addition->shape == addition->operands[0]->shape;
  }

  Expr onTensorCore(const Expr& node, const Exprs& factors, const Expr& start = {}) {
    factors_.try_emplace(node.get(), factors);
    return cast(productOn(*arithmetic_.tensorCore, factors[0], factors[1], start), node->dtype);
  }

  [[nodiscard]] Expr expandMatmul(const Expr& node, const Exprs& operands) const {
    const DType accumulate = arithmetic_.accumulate.value_or(node->dtype);
    const Expr a = cast(operands[0], accumulate);
    const Expr b = cast(operands[1], accumulate);
    const bool plain = order_ == SumOrder::Auto && !arithmetic_.flushToZero;
    if (plain && (accumulate == DType::F32 || accumulate == DType::F64)) return cast(matmul(a, b), node->dtype);
    // The products are a virtual tensor: they fuse into the sum and are never stored.
    const DType product = fitsIn(node->dtype, accumulate) ? accumulate : node->dtype;
    const Expr terms = cast(withAxisAt(operands[0], 0), product) * cast(withAxisAt(operands[1], 2), product);
    return reshape(cast(orderedSum(terms, {terms->rank() - 2}, order_), node->dtype), node->shape);
  }

  /// Adding many repeats one by one drifts. So then add them again, as small differences from their first mean.
  Expr expandScatter(const Expr& node, const Exprs& operands) {
    constexpr double fewRepeats = 16;
    const int axis = node->as<int>();
    const Expr values = accumulated(operands[0]);
    const auto scattered = [&](const Expr& terms) { return scatterAdd(terms, operands[1], axis, node->shape[axis]); };
    const Expr plain = scattered(values);
    const bool oneByOne = order_ == SumOrder::Sequential || !isFloat(node->dtype);
    if (oneByOne || static_cast<double>(values->shape[axis]) <= fewRepeats) return cast(plain, node->dtype);
    const Expr repeats = cast(scattered(filled(1, DType::Index, values->shape)), values->dtype);
    const Expr mean = plain / repeats;
    const Expr refined = mean * repeats + scattered(values - gather(mean, operands[1], axis));
    return cast(whereLikely(less(repeats, fewRepeats), plain, where(isFinite(refined), refined, plain)), node->dtype);
  }

  const Arithmetic& arithmetic_;
  const Tactics& tactics_;
  SumOrder order_ = arithmetic_.order.value_or(SumOrder::Auto);
  NodeMap<Exprs> factors_;
  Exprs alarms_;
  NodeMap<Expr> hopedOnes_;
  std::unordered_set<const Node*> tests_;
};

Expr flushToZero(const Expr& node, Exprs operands) {
  Expr value = withBody(node, std::move(operands), flushToZero);
  const Primitive primitive = node->primitive;
  const bool rounds = infoOf(primitive).roundoffs > 0 || primitive == Primitive::Input || primitive == Primitive::Cast;
  if (!rounds || !isFloat(node->dtype)) return value;
  return where(less(abs(value), formatOf(node->dtype).smallestNormal()), value * 0, value);
}

/// Merges equal nodes and tracks layouts, to copy where strides cannot give what the next node needs.
class Tidier {
 public:
  Expr operator()(const Expr& node, Exprs operands) {
    if (node->primitive == Primitive::Copy && node->shape == operands[0]->shape) return operands[0];
    if (node->primitive == Primitive::Matmul) {
      for (Expr& operand : operands) {
        const bool converts = sourceDtype(operand) != operand->dtype;
        if (converts || !layoutOf(operand).isRowMajor()) operand = merged(copy(operand));
      }
    }
    if (node->family() != Family::View) return merged(withOperands(node, std::move(operands)));
    if (!viewLayout(*node.get(), layoutOf(operands[0]))) operands[0] = merged(copy(operands[0]));
    return merged(withOperands(node, std::move(operands)));
  }

 private:
  static Layout layoutOf(const Expr& node) {
    if (node->primitive == Primitive::Input) return node->as<Tensor>().layout();
    if (node->family() != Family::View) return Layout::rowMajor(node->shape);
    return *viewLayout(*node.get(), layoutOf(node->operands[0]));
  }

  static DType sourceDtype(const Expr& node) {
    if (node->family() == Family::View) return sourceDtype(node->operands[0]);
    return node->primitive == Primitive::Input ? node->as<Tensor>().dtype() : node->dtype;
  }

  Expr merged(const Expr& node) {
    auto hash = static_cast<size_t>(node->primitive);
    for (const Expr& operand : node->operands) hash = hash * 31 + std::hash<const Node*>()(operand.get());
    if (node->primitive == Primitive::Constant) hash += encode(DType::F64, node->as<Literal>().value);
    Exprs& similar = seen_[hash];
    for (const Expr& other : similar) {
      if (other->primitive == node->primitive && other->dtype == node->dtype && other->shape == node->shape &&
          other->operands == node->operands && other->detail == node->detail) {
        return other;
      }
    }
    return similar.emplace_back(node);
  }

  std::unordered_map<size_t, Exprs> seen_;
};

}  // namespace

Lowered lower(const Exprs& roots, const Arithmetic& arithmetic, const Tactics& tactics) {
  auto [all, alarms] = Expander(arithmetic, tactics).expand(roots);
  all.insert(all.end(), alarms.begin(), alarms.end());
  all = withRoundings(all, arithmetic.rounding);
  if (arithmetic.flushToZero) all = rewrite(all, flushToZero);
  all = rewrite(all, Tidier());
  const auto firstAlarm = all.begin() + std::ssize(roots);
  return {{all.begin(), firstAlarm}, {firstAlarm, all.end()}};
}

std::optional<Tensor> asView(const Expr& node) {
  if (node->primitive == Primitive::Input) return node->as<Tensor>();
  if (node->family() != Family::View && node->primitive != Primitive::Copy) return std::nullopt;
  const auto source = asView(node->operands[0]);
  if (!source) return std::nullopt;
  if (node->primitive == Primitive::Reshape) return source->reshaped(node->shape);
  if (node->family() == Family::View) return source->viewed(*viewLayout(*node.get(), source->layout()));
  return node->shape == source->shape() ? source->copy() : source->viewed(source->layout().broadcast(node->shape));
}

}  // namespace ulp
