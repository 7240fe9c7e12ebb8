#include "engine/judge/witness.hpp"

#include "engine/cpu/executor.hpp"
#include "engine/graph/compose.hpp"
#include "engine/graph/cone.hpp"
#include "engine/tensor/hash.hpp"

namespace ulp {
namespace {

using P = Primitive;

constexpr int tf32Bits = 10;
constexpr double termsPerCut = 8;      // of a tensor core
constexpr double mostCutTerms = 8192;  // longer products are split over several accumulators

/// How many times a correct rounding's error a library's version of a primitive makes.
double roughnessOf(P primitive) {
  if (primitive == P::Erfc) return 4;
  return primitive >= P::Sqrt && primitive <= P::Erf ? 2 : (primitive == P::Div ? 1.5 : 1);
}

/// The root of the sum of their squares, for each slice.
Expr sizeOfPartialSums(const Expr& terms, const Axes& axes) {
  Axes order = otherAxes(axes, terms->rank());
  Shape rows = extentsOn(terms->shape, order);
  const Axes last{rankOf(rows)};
  rows.push_back(sizeOf(extentsOn(terms->shape, axes)));
  order.append_range(axes);
  const Expr partial = cumsum(reshape(permute(terms, order), rows), last[0]);
  return sqrt(sum(partial * partial, last));
}

/// Adds rounding errors to a graph that is then widened to `wide`.
class Roughener {
 public:
  Roughener(const Roundings& roundings, DType wide, const Tensor& stretch)
      : roundings_(roundings), wide_(wide), stretch_(input(stretch, wide)) {}

  Expr roughened(const Expr& root) {
    return rewrite({root}, [this](const Expr& node, Exprs operands) { return step(node, std::move(operands)); })[0];
  }

 private:
  /// Veltkamp's splitting: `a` rounded to nearest with `bits` of mantissa.
  [[nodiscard]] Expr nearest(const Expr& a, int bits) const {
    const Expr large = a * (powerOfTwo(formatOf(wide_).mantissaBits - bits) + 1);
    return large - (large - a);
  }

  /// What rounding `a` to `dtype` adds to it in this run.
  [[nodiscard]] Expr slip(const Expr& a, DType dtype) const {
    const Format& format = formatOf(dtype);
    const Expr stretched = a * stretch_;
    // A sum with this has no bits left below the smallest subnormal.
    const double shift = 1.5 * std::ldexp(format.smallestSubnormal(), formatOf(wide_).mantissaBits);
    const Expr error =
        (((nearest(stretched, format.mantissaBits) + shift) + -shift) - stretched) * (constantLike(1, a) / stretch_);
    return where(isFinite(error), error, 0);
  }

  /// A step that is kept in a narrower dtype. Whatever its form, a kernel stores exactly what the dtype holds, such as
  /// a small difference of inputs, and stores as 1 what is next to it.
  [[nodiscard]] Expr stored(const Expr& a) const {
    const Expr near = nearest(a, formatOf(roundings_.keptIn).mantissaBits);
    // Attention's y under one large weight is nearly a row of v, and rounds to it however the kernel got there.
    const double hair = roundings_.keepsResult ? formatOf(roundings_.keptIn).unitRoundoff() / 4 : 0;
    const Expr isHeld = apply(P::LessEqual, {abs(near - a), abs(a) * hair}) *
                        less(constantLike(formatOf(roundings_.keptIn).smallestNormal(), a), abs(a));
    return where(maximum(isHeld, equal(abs(near), 1)), near, a + slip(a, roundings_.keptIn));
  }

  [[nodiscard]] Expr asFactor(const Expr& factor, bool isExact) const {
    if (const auto& core = roundings_.tensorCore) {
      // It may have been cut, which loses twice as much as rounding.
      const Expr isHeld = equal(cast(cast(factor, core->factors), wide_), factor);
      return where(isHeld, factor, factor + slip(factor, core->factors) * 2);
    }
    if (roundings_.factors == Roundings::Factors::Whole) return factor;
    // Every kernel rounds an input alike, except at ties; so its grid moves by a hair, and only for those.
    const bool cuts = roundings_.factors == Roundings::Factors::Tf32TowardZero;
    const Expr stretch = isExact ? (stretch_ + -1.5) * (cuts ? 0 : 0x1p-30) + 1 : stretch_;
    const Expr a = factor * stretch;
    const Expr near = nearest(a, tf32Bits);
    const Expr spacing = apply(P::Ldexp, {a / abs(a), apply(P::Exponent, {a}) + -tf32Bits});
    const Expr result = (cuts ? where(less(abs(a), abs(near)), near - spacing, near) : near) / stretch;
    return where(isFinite(result), result, factor);
  }

  /// The magnitude whose rounding is as large as those of a whole sum together. Left to right, the partial sums are a
  /// line from 0 to the total plus a random walk.
  [[nodiscard]] Expr sizeOfSum(const Expr& total, const Expr& squares, const Expr& terms) const {
    if (roundings_.order == Roundings::Order::Split) return sqrt(total * total * 0.5 + squares);
    if (roundings_.order == Roundings::Order::Tree)
      return sqrt(total * total * 2 + squares * (apply(P::Exponent, {terms}) + 1));
    return sqrt((terms + -1) * (total * total * (1 / 3.0) + squares * (1 / 6.0)) + squares * 0.5);
  }

  Expr sumStep(const Expr& node, Exprs operands) {
    const bool isProduct = node->primitive == P::Matmul;
    for (size_t index = 0; isProduct && index < 2; ++index)
      operands[index] = asFactor(operands[index], !inexact_.contains(node->operands[index].get()));
    Expr total = widened(node, operands, wide_);
    const Expr a = operands[0];
    const Expr b = operands.back();
    const auto over = [&](const Expr& terms) {
      return widened(node, operands.size() == 1 ? Exprs{terms} : Exprs{terms, b}, wide_);
    };
    const Expr squares = isProduct ? matmul(a * a, b * b) : over(a * a);
    // Adding a zero is exact.
    const Expr terms = isProduct ? constantLike(static_cast<double>(a->shape.back()), a)
                                 : maximum(over(equal(equal(a, 0), 0)), constantLike(1, a));
    if (roundings_.sums && (!roundings_.onlySums || roundings_.onlySums->contains(node.get()))) {
      // A running total hands each of its roundings on to all later ones.
      const bool runs = node->primitive == P::Cumsum && roundings_.order == Roundings::Order::Loop;
      Expr size = sizeOfSum(total, squares, terms);
      // A gradient's terms are often large early on, or rise and fall again, and the partial sums then stray further.
      if (roundings_.onlySums && roundings_.order == Roundings::Order::Loop && node->primitive == P::Sum)
        size = maximum(size, reshape(sizeOfPartialSums(a, axesOf(*node.get())), total->shape));
      const Expr lost =
          runs ? over(where(equal(a, 0), 0, slip(total, *roundings_.sums))) : slip(size, *roundings_.sums);
      total = total + (isProduct ? lost : where(equal(terms, 1), 0, lost));
      // Each product rounds too, which counts where they underflow.
      if (isProduct) total = total + slip(sqrt(squares / terms), *roundings_.sums) * sqrt(terms);
    }
    if (const auto& core = roundings_.tensorCore;
        isProduct && core && core->totalBits < formatOf(DType::F32).mantissaBits) {
      const Expr summed = core->promotedEvery > 0
                              ? constantLike(static_cast<double>(std::min(core->promotedEvery, a->shape.back())), a)
                              : terms;
      const Expr size = sizeOfSum(total * sqrt(summed / terms), squares, summed);
      total = total + slip(size, DType::F32) * powerOfTwo(formatOf(DType::F32).mantissaBits - core->totalBits + 1);
    }
    if (isProduct && (roundings_.cutsProducts || roundings_.tensorCore)) {
      const Expr cuts = constantLike(std::min(static_cast<double>(a->shape.back()), mostCutTerms) / termsPerCut, a);
      total = total - total * (cuts * (stretch_ + -1) * 0x1p-23) + slip(sqrt(squares) * cuts, DType::F32);
    }
    return total;
  }

  /// A fold's body sees only its slots, so the stretch comes in as one more item.
  Expr foldStep(const Expr& node, Exprs operands) {
    const Expr outside = std::exchange(stretch_, slot(static_cast<int>(operands.size()), wide_));
    Loop loop = node->as<Loop>();
    loop.next = rewrite(loop.next, [this](const Expr& part, Exprs own) { return step(part, std::move(own)); });
    operands.push_back(stretch_ = outside);
    return makeNode(P::Fold, wide_, node->shape, std::move(operands), loop);
  }

  /// Counts, such as that of ties, are exact in any kernel.
  [[nodiscard]] bool isCount(const Expr& node) const {
    if (isComparison(node->primitive) || !isFloat(node->dtype)) return true;
    if (node->primitive == P::Constant)
      return !rounds(node) && node->as<Literal>().value == std::trunc(node->as<Literal>().value);
    const bool keepsWhole = node->primitive == P::Sum || node->primitive == P::Add || node->primitive == P::Sub ||
                            (infoOf(node->primitive).roundoffs == 0 && node->primitive != P::Fold);
    return keepsWhole && !node->operands.empty() &&
           std::ranges::all_of(node->operands, [&](const Expr& operand) { return counts_.contains(operand.get()); });
  }

  static bool rounds(const Expr& node) {
    if (const auto* literal = std::get_if<Literal>(&node->detail))
      return !literal->exact.empty() || std::abs(roundTo(DType::F32, literal->value) - literal->value) > 0;
    const bool scales =
        node->primitive == P::Ldexp || (node->primitive == P::Mul && std::ranges::any_of(node->operands, isPowerOfTwo));
    return infoOf(node->primitive).roundoffs > 0 && !scales;
  }

  Expr step(const Expr& node, Exprs operands) {
    const P primitive = node->primitive;
    if (isCount(node)) counts_.insert(node.get());
    const bool errs = rounds(node) && !counts_.contains(node.get());
    if (errs ||
        std::ranges::any_of(node->operands, [&](const Expr& operand) { return inexact_.contains(operand.get()); }))
      inexact_.insert(node.get());

    Expr value;
    if (primitive == P::Fold) {
      value = foldStep(node, std::move(operands));
    } else if (errs && addsUp(primitive)) {
      value = sumStep(node, std::move(operands));
    } else if (errs && roundings_.steps) {
      // GPUs take exp as a power of two, and round the argument on the way.
      if (primitive == P::Exp) operands[0] = operands[0] + slip(operands[0], *roundings_.steps);
      value = widened(node, std::move(operands), wide_);
      value = value + slip(value, *roundings_.steps) * (isNarrow(*roundings_.steps) ? 1 : roughnessOf(primitive));
    } else {
      value = widened(node, std::move(operands), wide_);
    }
    if (roundings_.flushes && isFloat(node->dtype) && (errs || primitive == P::Input))
      value = where(less(abs(value), formatOf(*roundings_.steps).smallestNormal()), 0, value);
    return roundings_.kept.contains(node.get()) ? stored(value) : value;
  }

  const Roundings& roundings_;
  DType wide_;
  Expr stretch_;
  Roundings::Nodes counts_;
  Roundings::Nodes inexact_;
};

}  // namespace

Expr widened(const Expr& node, Exprs operands, DType wide) {
  if (!isFloat(node->dtype)) return withOperands(node, std::move(operands));
  if (node->primitive == P::Cast) return cast(operands[0], wide);
  Node::Detail detail = node->detail;
  if (auto* loop = std::get_if<Loop>(&detail)) loop->next = retype(loop->next, wide);
  return makeNode(node->primitive, wide, node->shape, std::move(operands), std::move(detail));
}

Expr errorOf(const Expr& rough, const Expr& root, const Box& box, const Tensor& units, const std::stop_token& stop) {
  constexpr double mostUnits = 1e100;  // their squares must stay finite
  const DType wide = rough->dtype;
  const Tensor exact = evaluate({{retype({partOf(root, box)}, wide)[0], wide}}, stop)[0];
  const Expr error = cast(partOf(rough, box) - input(exact, wide), DType::F64) / input(units, DType::F64);
  return where(less(abs(error), mostUnits), error, 0);
}

std::vector<Tensor> witnessErrors(const Expr& root, const Box& box, const Roundings& roundings, DType wide,
                                  const Tensor& units, const std::stop_token& stop) {
  const Tensor stretch(DType::F64, {});  // with fewer bits, a stretched power of two would never round
  const Expr rough = Roughener(roundings, wide, stretch).roughened(root);
  const auto executable = prepareOnCpu({{errorOf(rough, root, box, units, stop), DType::F64}});
  std::vector<Tensor> runs;
  for (int run = 0; run < witnessRuns; ++run) {
    stretch.set(0, 1 + (run + static_cast<double>(mixed(run + 1) >> 11U) * 0x1p-53) / witnessRuns);
    runs.push_back(executable->run(stop).outputs[0]);
  }
  return runs;
}

Tensor realSumErrors(const Expr& root, const Box& box, const Arithmetic& arithmetic, DType wide, const Tensor& units,
                     const std::stop_token& stop) {
  const Expr error = errorOf(retype({root}, wide)[0], root, box, units, stop);
  return prepareOnCpu({{error, DType::F64}}, arithmetic)->run(stop).outputs[0];
}

}  // namespace ulp
