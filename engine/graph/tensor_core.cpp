#include "engine/graph/tensor_core.hpp"

#include <span>

#include "engine/graph/compose.hpp"
#include "engine/graph/sums.hpp"

namespace ulp {
namespace {

using P = Primitive;

constexpr int f32Bits = 23;
constexpr double belowAnyProduct = 0x1p-400;

Expr towardZero(const Expr& a) {
  const Expr whole = apply(P::Floor, {abs(a)});
  return where(less(a, 0), -whole, whole);
}

/// The power of two that the exponent field stands for, or 0 for a zero.
Expr binadeOf(const Expr& a, const Format& format) {
  const Expr exponent = maximum(apply(P::Exponent, {a}), constantLike(format.minExponent, a));
  return where(equal(a, 0), 0, apply(P::Ldexp, {constantLike(1, a), exponent}));
}

/// From the total, and then for each term two factors and their binades, to the new total. f64 holds all of it exactly.
Expr step(const TensorCore& core, const Exprs& in) {
  const Format& f32 = formatOf(DType::F32);
  Expr largest = maximum(binadeOf(in[0], f32), constantLike(belowAnyProduct, in[0]));
  for (size_t at = 1; at < in.size(); at += 4) {
    const Expr binade = in[at + 1] * in[at + 3];
    largest = where(less(largest, binade), binade, largest);
  }
  const Expr perUnit = constantLike(powerOfTwo(core.fractionBits), largest) / largest;
  Expr units = towardZero(in[0] * perUnit);
  for (size_t at = 1; at < in.size(); at += 4) units = units + towardZero(in[at] * in[at + 2] * perUnit);
  const Expr total = units / perUnit;
  const Expr spacing =
      maximum(binadeOf(total, f32), constantLike(belowAnyProduct, total)) * powerOfTwo(-core.totalBits);
  return towardZero(total / spacing) * spacing;
}

/// `shape` with its last two extents replaced by `tail`.
Shape endingIn(Shape shape, const Shape& tail) {
  shape.resize(shape.size() - 2);
  shape.append_range(tail);
  return shape;
}

}  // namespace

const std::vector<TensorCore>& tensorCores() {
  static const std::vector<TensorCore> all = [] {
    const DType tf32 = floatNames.parse("tf32");
    std::vector<TensorCore> list{{"v100", DType::F16, 4, 23, f32Bits}};
    for (const auto& [unit, terms, bits] :
         {std::tuple("a100", 8, 24), {"ada", 8, 24}, {"h100", 16, 25}, {"b200", 16, 25}}) {
      for (const DType factors : {DType::F16, DType::BF16, tf32})
        list.push_back({unit, factors, factors == tf32 ? terms / 2 : terms, bits, f32Bits});
      if (list.back().unit != "ada" && list.back().unit != "h100") continue;
      for (const DType factors : {DType::E4M3, DType::E5M2}) list.push_back({unit, factors, 2L * terms, 13, 13});
    }
    return list;
  }();
  return all;
}

TensorCore TensorCore::parse(std::string_view text) {
  const std::string lower = lowerCase(trimmed(text));
  const std::vector<std::string_view> parts = split(lower, ':');
  const std::string name = joined(std::span(parts).first(std::min<size_t>(parts.size(), 2)), ":");
  const auto found = std::ranges::find(tensorCores(), name, &TensorCore::name);
  if (found == tensorCores().end() || parts.size() > 3) {
    throw Error("unknown tensor core '{}'; choose from {}", excerpt(text),
                joined(tensorCores(), ", ", std::mem_fn(&TensorCore::name)));
  }
  TensorCore core = *found;
  if (parts.size() < 3) return core;
  const double every = parseNumber(parts[2]).value_or(0);
  if (!(every > 0 && every <= maxElements) || std::fmod(every, static_cast<double>(core.terms)) != 0)
    throw Error("{} adds {} terms a step, so its sum cannot move every '{}'", name, core.terms, excerpt(parts[2]));
  core.promotedEvery = static_cast<int64_t>(every);
  return core;
}

std::string TensorCore::name() const {
  return fmt::format("{}:{}{}", unit, nameOf(factors), promotedEvery > 0 ? fmt::format(":{}", promotedEvery) : "");
}

Expr productOn(const TensorCore& core, const Expr& a, const Expr& b, const Expr& start) {
  const int64_t inner = a->shape.back();
  const int64_t steps = divideUp(core.promotedEvery > 0 ? std::min(core.promotedEvery, inner) : inner, core.terms);
  const int64_t runs = divideUp(inner, steps * core.terms);
  // Each of these is [..., run, step, term, row or column].
  std::vector<Expr> sides;
  for (const Expr& side : {swapLastAxes(a), b}) {
    const Expr values = cast(rounded(side, core.factors), DType::F64);
    const Expr padded = pad(values, side->rank() - 2, 0, runs * steps * core.terms - inner, constantLike(0, values));
    for (const Expr& part : {padded, binadeOf(padded, formatOf(core.factors))})
      sides.push_back(reshape(part, endingIn(side->shape, {runs, steps, core.terms, side->shape.back()})));
  }
  Exprs items;
  for (int64_t term = 0; term < core.terms; ++term) {
    for (size_t side = 0; side < sides.size(); ++side) {
      const Expr line = sliceAxis(sides[side], sides[side]->rank() - 2, {term, 1});
      items.push_back(side < 2 ? swapLastAxes(line) : line);
    }
  }
  const Shape shape = matmul(a, b)->shape;
  const int rank = rankOf(shape) + 2;
  const bool startsSum = start && core.promotedEvery == 0;
  const Expr first = startsSum ? reshape(broadcast(cast(rounded(start, DType::F32), DType::F64), shape),
                                         endingIn(shape, {1, 1, shape.end()[-2], shape.back()}))
                               : constant(0, DType::F64);
  const Expr parts = foldInLanes({first}, items, {rank - 3}, [&](const Exprs& in) { return Exprs{step(core, in)}; })[0];
  const Expr total = reshape(sumInOrder(cast(parts, DType::F32), {rank - 4}, SumOrder::Sequential), shape);
  return start && !startsSum ? total + cast(start, DType::F32) : total;
}

}  // namespace ulp
