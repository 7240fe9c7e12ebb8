#include "engine/graph/lower.hpp"

#include "engine/graph/compose.hpp"

namespace ulp {
namespace {

constexpr int64_t segmentLength = 8192;

Expr reduceInSegments(Primitive reduction, const Expr& a, const Axes& axes) {
  const int64_t length = sizeOf(extentsOn(a->shape, axes));
  if (length <= longestSlice) return reduce(reduction, a, axes);
  const Shape shape = reducedShape(a->shape, axes);
  Shape stacked = shape;
  stacked.insert(stacked.begin(), divideUp(length, segmentLength));
  const Expr parts = makeNode(reduction, a->dtype, stacked, {a}, Reduction{axes, segmentLength});
  return reshape(reduceInSegments(reduction, parts, {0}), shape);
}

/// Adds neighbours, level by level. An odd one out waits for the next level.
Expr pairwiseSum(const Expr& a, const Axes& axes) {
  Expr level = flattenToLast(a, axes);
  const int last = level->rank() - 1;
  while (level->shape.back() > 1) {
    const int64_t pairs = level->shape.back() / 2;
    const int64_t odd = level->shape.back() % 2;
    level = sliceAxis(level, last, {0, pairs + odd, 2}) +
            pad(sliceAxis(level, last, {1, pairs, 2}), last, 0, odd, constantLike(-0.0, a));
  }
  return reshape(level, reducedShape(a->shape, axes));
}

Exprs kahanStep(const Exprs& slots) {
  const Expr term = slots[2] - slots[1];
  const Expr total = slots[0] + term;
  return {total, where(isFinite(total), (total - slots[0]) - term, 0)};  // inf - inf would turn an infinite sum to NaN
}

Expr orderedSum(const Expr& terms, const Axes& axes, const Arithmetic& arithmetic) {
  const Expr a = isFloat(terms->dtype) ? cast(terms, arithmetic.accumulate.value_or(terms->dtype)) : terms;
  const Expr zero = constantLike(0, a);
  switch (arithmetic.order.value_or(SumOrder::Auto)) {
    case SumOrder::Auto: break;
    case SumOrder::Sequential:
      return foldInLanes({zero}, {a}, axes, [](const Exprs& slots) { return Exprs{slots[0] + slots[1]}; })[0];
    case SumOrder::Pairwise: return pairwiseSum(a, axes);
    case SumOrder::Kahan: return foldInLanes({zero, zero}, {a}, axes, kahanStep)[0];
  }
  return reduceInSegments(Primitive::Sum, a, axes);
}

Expr withAxisAt(const Expr& a, int fromEnd) {
  Shape shape = a->shape;
  shape.insert(shape.end() - fromEnd, 1);
  return reshape(a, shape);
}

Expr expandMatmul(const Expr& node, const Exprs& operands, const Arithmetic& arithmetic) {
  const DType accumulate = arithmetic.accumulate.value_or(node->dtype);
  const Expr a = cast(operands[0], accumulate);
  const Expr b = cast(operands[1], accumulate);
  const bool plain = arithmetic.order.value_or(SumOrder::Auto) == SumOrder::Auto && !arithmetic.flushToZero;
  if (plain && (accumulate == DType::F32 || accumulate == DType::F64)) return cast(matmul(a, b), node->dtype);
  // The products are a virtual tensor: they fuse into the sum and are never stored.
  const DType product = fitsIn(node->dtype, accumulate) ? accumulate : node->dtype;
  const Expr terms = cast(withAxisAt(operands[0], 0), product) * cast(withAxisAt(operands[1], 2), product);
  return reshape(cast(orderedSum(terms, {terms->rank() - 2}, arithmetic), node->dtype), node->shape);
}

/// Adding many repeats one by one drifts. So then add them again, as small differences from their first mean.
Expr expandScatter(const Expr& node, const Exprs& operands, const Arithmetic& arithmetic) {
  constexpr double fewRepeats = 16;
  const int axis = node->as<int>();
  const Expr values =
      isFloat(node->dtype) ? cast(operands[0], arithmetic.accumulate.value_or(node->dtype)) : operands[0];
  const auto scattered = [&](const Expr& terms) { return scatterAdd(terms, operands[1], axis, node->shape[axis]); };
  const Expr plain = scattered(values);
  const bool oneByOne = arithmetic.order == SumOrder::Sequential || !isFloat(node->dtype);
  if (oneByOne || static_cast<double>(values->shape[axis]) <= fewRepeats) return cast(plain, node->dtype);
  const Expr repeats = cast(scattered(filled(1, DType::Index, values->shape)), values->dtype);
  const Expr mean = plain / repeats;
  const Expr refined = mean * repeats + scattered(values - gather(mean, operands[1], axis));
  return cast(where(less(repeats, fewRepeats), plain, where(isFinite(refined), refined, plain)), node->dtype);
}

/// A fold's body is a graph of its own, which needs every rewrite too.
Expr withBody(const Expr& node, Exprs operands, const RewriteRule& rule) {
  if (node->primitive != Primitive::Fold) return withOperands(node, std::move(operands));
  const Loop& loop = node->as<Loop>();
  return makeNode(node->primitive, node->dtype, node->shape, std::move(operands),
                  Loop{loop.axes, rewrite(loop.next, rule)});
}

Exprs expand(const Exprs& roots, const Arithmetic& arithmetic) {
  const RewriteRule rule = [&](const Expr& node, Exprs operands) -> Expr {
    if (node->family() == Family::Marker) return operands[0];
    switch (node->primitive) {
      case Primitive::Input: {  // loads only widen; a cast does the rounding
        const auto& tensor = node->as<Tensor>();
        return fitsIn(tensor.dtype(), node->dtype) ? node : cast(input(tensor, tensor.dtype()), node->dtype);
      }
      case Primitive::Sum: return cast(orderedSum(operands[0], axesOf(*node.get()), arithmetic), node->dtype);
      case Primitive::Max: return reduceInSegments(Primitive::Max, operands[0], axesOf(*node.get()));
      case Primitive::Matmul: return expandMatmul(node, operands, arithmetic);
      case Primitive::Scatter: return expandScatter(node, operands, arithmetic);
      default: return withBody(node, std::move(operands), rule);
    }
  };
  return rewrite(roots, rule);
}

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

Exprs lower(const Exprs& roots, const Arithmetic& arithmetic) {
  Exprs lowered = expand(roots, arithmetic);
  if (arithmetic.flushToZero) lowered = rewrite(lowered, flushToZero);
  return rewrite(lowered, Tidier());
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
