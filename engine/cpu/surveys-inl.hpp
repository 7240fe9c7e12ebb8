// The loops that look at every element of a result, for the judge and for plots. Highway includes this file once per
// target.

#if defined(ULP_SURVEYS_INCLUDED) == defined(HWY_TARGET_TOGGLE)
#ifdef ULP_SURVEYS_INCLUDED
#undef ULP_SURVEYS_INCLUDED
#else
#define ULP_SURVEYS_INCLUDED
#endif

#include <hwy/highway.h>

#include <cmath>

#include "engine/cpu/kernels.hpp"

HWY_BEFORE_NAMESPACE();
namespace ulp::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

inline int64_t screen(Screening& screening, const Operand* in, int64_t first, int64_t count, int32_t* rest) {
  const hn::CappedTag<double, 8> tag;
  const hn::RebindToUnsigned<decltype(tag)> words;

  const auto lanes = static_cast<int64_t>(hn::Lanes(tag));
  const Format& format = formatOf(screening.storage);
  const auto lowest = hn::Set(tag, format.smallestNormal());
  const auto highest = hn::And(hn::Set(tag, format.largest), hn::Inf(tag));
  const auto reciprocal = hn::Set(words, static_cast<uint64_t>(2046 + format.mantissaBits) << 52U);

  const auto half = hn::Set(tag, 0.5);
  const auto perBound = hn::Set(tag, screening.perBound);
  const auto perValue = hn::Set(tag, screening.perValue);
  const auto sharpBound = hn::Set(tag, screening.sharpBound);
  const auto most = hn::Set(tag, std::min(screening.cutoff, powerOfTwo(Screening::bins - 2)));
  const std::array<Operand, 3> operands{in[0], in[1], in[2]};

  int64_t found = 0;
  auto sumUlps = hn::LoadU(tag, screening.ulps.data());
  auto errors = hn::LoadU(tag, screening.errors.data());
  auto errorSquares = hn::LoadU(tag, screening.errorSquares.data());
  auto truthSquares = hn::LoadU(tag, screening.truthSquares.data());
  auto products = hn::LoadU(tag, screening.products.data());
  auto boundSquares = hn::LoadU(tag, screening.boundSquares.data());
  for (int64_t done = 0; done < count;) {
    // Each lane counts the bins in the bytes of one word, and is emptied before a byte can overflow.
    auto counts = hn::Zero(words);
    for (const int64_t end = std::min(count, done + 255 * lanes); done < end; done += lanes) {
      const auto got = hn::LoadU(tag, operands[0].at<double>(first + done));
      auto truth = hn::LoadU(tag, operands[1].at<double>(first + done));
      auto bound = hn::LoadU(tag, operands[2].at<double>(first + done));
      const auto binade = hn::Min(hn::Max(hn::And(truth, hn::Inf(tag)), lowest), highest);
      const auto perUlp = hn::BitCast(tag, reciprocal - hn::BitCast(words, binade));
      auto error = got - truth;
      auto ulps = hn::Abs(error) * perUlp;
      const auto budget = hn::MulAdd(hn::MulAdd(bound, perBound, hn::Abs(truth) * perValue), perUlp, half);
      auto passes = hn::And(hn::And(ulps <= budget, ulps <= most), bound * perUlp <= sharpBound);
      auto ones = hn::Set(words, 1);
      if (HWY_UNLIKELY(!hn::AllTrue(tag, passes) || done + lanes > count)) {
        const auto inside = hn::FirstN(tag, count - done);
        const auto same = hn::Or(hn::And(got == truth, hn::IsInf(got)), hn::And(hn::IsNaN(got), hn::IsNaN(truth)));
        uint8_t bits = 0;
        hn::StoreMaskBits(tag, hn::AndNot(hn::Or(passes, hn::And(same, hn::IsFinite(bound))), inside), &bits);
        for (; bits != 0; bits &= bits - 1) rest[found++] = static_cast<int32_t>(first + done + std::countr_zero(bits));
        passes = hn::And(passes, inside);
        ulps = hn::IfThenElseZero(passes, ulps);
        error = hn::IfThenElseZero(passes, error);
        truth = hn::IfThenElseZero(passes, truth);
        bound = hn::IfThenElseZero(passes, bound);
        ones = hn::IfThenElseZero(hn::RebindMask(words, passes), ones);
      }
      const auto octave =
          hn::ShiftRight<52>(hn::BitCast(words, hn::Max(ulps, half)) - hn::Set(words, (uint64_t{1021} << 52U) + 1));
      counts += ones << hn::ShiftLeft<3>(octave);
      sumUlps += ulps;
      errors += error;
      errorSquares = hn::MulAdd(error, error, errorSquares);
      truthSquares = hn::MulAdd(truth, truth, truthSquares);
      products = hn::MulAdd(error, truth, products);
      boundSquares = hn::MulAdd(bound, bound, boundSquares);
    }
    // Every second byte leaves room for the sum over lanes.
    const auto evenBytes = hn::Set(words, 0x00FF00FF00FF00FFU);
    const std::array<uint64_t, 2> sums{
        hn::GetLane(hn::SumOfLanes(words, hn::And(counts, evenBytes))),
        hn::GetLane(hn::SumOfLanes(words, hn::And(hn::ShiftRight<8>(counts), evenBytes)))};
    for (int bin = 0; bin < Screening::bins; ++bin)
      screening.histogram[bin] += static_cast<int64_t>(sums[bin % 2] >> (16 * (bin / 2)) & 0xFFFFU);
  }
  hn::StoreU(sumUlps, tag, screening.ulps.data());
  hn::StoreU(errors, tag, screening.errors.data());
  hn::StoreU(errorSquares, tag, screening.errorSquares.data());
  hn::StoreU(truthSquares, tag, screening.truthSquares.data());
  hn::StoreU(products, tag, screening.products.data());
  hn::StoreU(boundSquares, tag, screening.boundSquares.data());
  return found;
}

inline bool findGaps(Gaps& gaps, const Screening& screening, bool isSharp, const Operand* in, int64_t first,
                     int64_t count) {
  const hn::CappedTag<double, 8> tag;
  const hn::RebindToUnsigned<decltype(tag)> words;
  const auto lanes = static_cast<int64_t>(hn::Lanes(tag));
  const Format& format = formatOf(screening.storage);
  const auto lowest = hn::Set(tag, format.smallestNormal());
  const auto largest = hn::Set(tag, format.largest);
  const auto reciprocal = hn::Set(words, static_cast<uint64_t>(2046 + format.mantissaBits) << 52U);
  const auto spacing = hn::Set(tag, powerOfTwo(-format.mantissaBits));
  const auto sharpBound = hn::Set(tag, isSharp ? std::numeric_limits<double>::max() : screening.sharpBound);
  const auto rtol = hn::Set(tag, gaps.rtol);
  const auto atol = hn::Set(tag, gaps.atol);
  const std::array<Operand, 3> operands{in[0], in[1], in[2]};

  auto sizes = hn::Zero(tag);
  auto absolute = hn::Zero(tag);
  auto relative = hn::Set(tag, gaps.tightestRtol);
  for (int64_t done = 0; done < count; done += lanes) {
    const auto load = [&](size_t operand) {
      const auto values = hn::LoadU(tag, operands[operand].at<double>(first + done));
      return done + lanes > count ? hn::IfThenElseZero(hn::FirstN(tag, count - done), values) : values;
    };
    const auto truth = load(1);
    const auto binade = hn::Max(hn::And(truth, hn::Inf(tag)), lowest);
    const auto perUlp = hn::BitCast(tag, reciprocal - hn::BitCast(words, binade));
    const auto expected = hn::Round(truth * perUlp) * (binade * spacing);
    const auto size = hn::Abs(expected);
    const auto gap = hn::Abs(load(0) - expected);
    const auto isUsual =
        hn::And(hn::And(hn::Abs(truth) <= largest, gap < hn::Inf(tag)), load(2) * perUlp <= sharpBound);
    if (HWY_UNLIKELY(!hn::AllTrue(tag, isUsual))) return false;
    sizes = hn::Max(sizes, size);
    absolute = hn::Max(absolute, gap - rtol * size);
    gaps.failing += static_cast<int64_t>(hn::CountTrue(tag, gap > atol + rtol * size));
    // Dividing is slow, and seldom needed.
    if (const auto passes = gap > relative * size; HWY_UNLIKELY(!hn::AllFalse(tag, passes)))
      relative = hn::Max(relative, hn::IfThenElseZero(passes, gap / size));
  }
  gaps.largestSize = hn::GetLane(hn::MaxOfLanes(tag, sizes));
  gaps.tightestAtol = hn::GetLane(hn::MaxOfLanes(tag, absolute));
  gaps.tightestRtol = hn::GetLane(hn::MaxOfLanes(tag, relative));
  return true;
}

inline bool widenRange(const double* values, int64_t count, double& lowest, double& highest) {
  const hn::CappedTag<double, blockLength> tag;
  auto low = hn::Set(tag, lowest);
  auto high = hn::Set(tag, highest);
  auto finite = hn::FirstN(tag, blockLength);
  for (int64_t i = 0; i < count; i += static_cast<int64_t>(hn::Lanes(tag))) {
    const auto value = hn::LoadU(tag, values + i);
    const auto counts = hn::Abs(value) < hn::Inf(tag);
    finite = hn::And(finite, counts);
    low = hn::Min(low, hn::IfThenElse(counts, value, hn::Inf(tag)));
    high = hn::Max(high, hn::IfThenElse(counts, value, hn::Neg(hn::Inf(tag))));
  }
  lowest = hn::GetLane(hn::MinOfLanes(tag, low));
  highest = hn::GetLane(hn::MaxOfLanes(tag, high));
  return hn::AllTrue(tag, finite);
}

inline void keepMostUrgent(uint64_t* most, const double* values, const double* kept, int64_t count) {
  const hn::CappedTag<double, blockLength> tag;
  const hn::RebindToUnsigned<decltype(tag)> words;
  for (int64_t i = 0; i < count; i += static_cast<int64_t>(hn::Lanes(tag))) {
    const auto value = hn::LoadU(tag, values + i) + hn::Zero(tag);  // -0 becomes 0
    const auto bits = hn::BitCast(words, value);
    auto urgency = hn::Or(hn::ShiftLeft<1>(bits), hn::ShiftRight<63>(hn::Not(bits)));
    if (kept != nullptr)
      urgency = hn::IfThenZeroElse(
          hn::RebindMask(words, hn::And(hn::LoadU(tag, kept + i) == hn::Zero(tag), value < hn::Inf(tag))), urgency);
    hn::StoreU(hn::Max(hn::LoadU(words, most + i), urgency), words, most + i);
  }
}

}  // namespace ulp::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
