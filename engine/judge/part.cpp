#include "engine/judge/part.hpp"

#include "engine/cpu/chunks.hpp"
#include "engine/cpu/executor.hpp"
#include "engine/graph/build.hpp"
#include "engine/graph/cone.hpp"
#include "engine/judge/budget.hpp"

namespace ulp {
namespace {

constexpr int64_t quickElements = 1 << 16;
constexpr double mostErrorUnits = 1e40;
constexpr int64_t productsPerElement = 32;  // that cost what one elementwise step does

/// The elements of the largest step, and of all steps together, that a box of this shape takes.
std::pair<int64_t, int64_t> workOf(const Expr& value, const Shape& piece) {
  int64_t largest = 0;
  int64_t total = 0;
  for (const auto& [node, box] : boxesBehind({{value, wholeBox(piece)}})) {
    int64_t work = sizeOf(shapeOf(box));
    if (node->primitive == Primitive::Matmul) work *= divideUp(node->operands[0]->shape.back(), productsPerElement);
    largest = std::max(largest, work);
    total += work;
  }
  return {largest, total};
}

bool saturates(double got, long double truth, DType storage) {
  return std::abs(got) == formatOf(storage).largest && truth / got > 1;
}

/// Past the largest value, a rounding mode decides between that value and an overflow.
bool endsRightly(double got, double truth, DType storage, Rounding rounding) {
  const Format& format = formatOf(storage);
  if (rounding == Rounding::Nearest || rounding == Rounding::Away || !(std::abs(truth) > format.largest) ||
      std::isinf(truth))
    return false;
  const bool goesOutward = rounding == (truth > 0 ? Rounding::Up : Rounding::Down);
  const bool mayDraw = rounding == Rounding::Stochastic && std::abs(truth) < format.largest + ulpAt(storage, truth);
  if (sameValue(got, std::copysign(format.overflow, truth))) return goesOutward || mayDraw;
  return got == std::copysign(format.largest, truth) && (rounding == Rounding::Stochastic ? mayDraw : !goesOutward);
}

}  // namespace

Numbers numbersOf(const Tensor& tensor) {
  Numbers numbers(tensor.size());
  readChunk(tensor, 0, tensor.size(), numbers.data());
  return numbers;
}

Part::Part(const Setting& setting, const Candidate& candidate, const Refinements& refinements, Box where,
           const std::stop_token& stop)
    : box(std::move(where)), units(DType::F64, shapeOf(box)) {
  const Reference::Output& output = setting.reference.outputs()[candidate.output];
  const Shape& whole = output.value->shape;
  places = Layout::rowMajor(whole).sliced(box);
  got = numbersOf(candidate.got.reshaped(whole).sliced(box));
  const auto found = evaluate({{partOf(output.value, box), output.value->dtype},
                               {partOf(output.bound, box), DType::F64},
                               {partOf(broadcast(output.disputed, whole), box), DType::F32}},
                              stop);
  truth = numbersOf(found[0]);
  const Numbers bounds = numbersOf(found[1]);
  const Numbers disputed = numbersOf(found[2]);

  const Shape sliceShape = reducedShape(places.shape, setting.problem.sliceAxes(rankOf(whole)));
  const Layout sliceNumbers = Layout::rowMajor(sliceShape).broadcast(places.shape);
  slices = static_cast<int32_t>(sizeOf(sliceShape));
  const LeastBudget leastBudget = leastBudgetOf(setting, candidate);
  const Rounding rounding = candidate.own.value_or(candidate.declared).rounding;
  const bool isExtended = found[0].dtype() == DType::Extended;
  for (size_t index = 0; index < size(); ++index) {
    const auto number = static_cast<int64_t>(index);
    Reference::Element exact{isExtended ? found[0].exactlyAt(number) : truth[index], bounds[index], true};
    if (!refinements.empty()) {
      const int64_t element = elementAt(index);
      const auto refined = std::ranges::lower_bound(refinements, element, {}, &Refinements::value_type::first);
      if (refined != refinements.end() && refined->first == element) exact = refined->second;
    }
    if (!(exact.bound <= formatOf(DType::F64).largest)) exact.bound = 0;
    truth[index] = static_cast<double>(exact.value);
    const long double slack = leastBudget.at(exact.value, exact.bound);
    const double spacing = ulpAt(candidate.storage, truth[index]);
    const bool finite = std::isfinite(got[index]) && std::isfinite(truth[index]) &&
                        !isClamped(got[index], truth[index], candidate.storage);
    const long double off = finite ? got[index] - exact.value : 0;
    const double own = reinterpret_cast<double*>(units.storage())[index] =
        spacing + static_cast<double>(exact.bound + std::abs(off) / mostErrorUnits);
    const bool isOpen = !exact.certified && !std::isfinite(exact.value);
    const bool excused = disputed[index] != 0 || saturates(got[index], exact.value, candidate.storage);
    const bool right = !isOpen && (isWithin<long double>(got[index], exact.value, slack, candidate.storage) ||
                                   endsRightly(got[index], truth[index], candidate.storage, rounding));
    const bool missesTie = slack == 0 && rounding == Rounding::Nearest &&
                           breaksTieOutward<long double>(got[index], exact.value, candidate.storage);
    counts.push_back(finite && !excused && !missesTie ? 1 : 0);
    outright.push_back(right || counts.back() != 0 ? Verdict::Rounding
                                                   : (excused ? Verdict::Convention : Verdict::Wrong));
    error.push_back(counts.back() != 0 ? static_cast<double>(off / own) : 0);
    ulp.push_back(spacing / own);
    least.push_back(finite ? static_cast<double>(slack / own) : 0);
    slice.push_back(static_cast<int32_t>(sliceNumbers.offsetOf(number)));
  }
}

Shape partShapeOf(const Expr& value) {
  Shape piece = value->shape;
  auto work = workOf(value, piece);
  for (size_t axis = 0; axis < piece.size() && work.first > quickElements;) {
    Shape half = piece;
    half[axis] = divideUp(piece[axis], 2);
    const auto less = workOf(value, half);
    if (4 * less.second > 3 * work.second) {
      ++axis;
    } else {
      piece = half;
      work = less;
    }
  }
  return piece;
}

Box partAround(int64_t element, const Shape& whole, const Shape& piece) {
  const Coordinates at = unravel(element, whole);
  Box box;
  for (size_t axis = 0; axis < whole.size(); ++axis) {
    const int64_t start = at[axis] / piece[axis] * piece[axis];
    box.push_back({start, std::min(piece[axis], whole[axis] - start)});
  }
  return box;
}

std::vector<Box> partsOf(const Box& box, const Shape& piece) {
  std::vector<Box> parts{{}};
  for (size_t axis = 0; axis < box.size(); ++axis) {
    std::vector<Box> longer;
    const int64_t end = box[axis].start + box[axis].count;
    for (const Box& part : parts) {
      for (int64_t start = box[axis].start; start < end; start += piece[axis])
        longer.emplace_back(part).push_back({start, std::min(piece[axis], end - start)});
    }
    parts = std::move(longer);
  }
  return parts;
}

}  // namespace ulp
