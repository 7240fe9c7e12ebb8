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

  const auto shrink = hn::Set(tag, screening.shrink);
  const auto half = hn::Set(tag, 0.5);
  const auto most =
      hn::Set(tag, std::min({screening.cutoff, screening.limitUlps + 0.5, powerOfTwo(Screening::bins - 2)}));
  const std::array<Operand, 3> operands{in[0], in[1], in[2]};

  int64_t found = 0;
  auto sum = hn::Zero(tag);
  for (int64_t done = 0; done < count;) {
    // Each lane counts the bins in the bytes of one word, and is emptied before a byte can overflow.
    auto counts = hn::Zero(words);
    for (const int64_t end = std::min(count, done + 255 * lanes); done < end; done += lanes) {
      const auto got = hn::LoadU(tag, operands[0].at<double>(first + done));
      const auto truth = hn::LoadU(tag, operands[1].at<double>(first + done));
      const auto budget = hn::LoadU(tag, operands[2].at<double>(first + done));
      const auto binade = hn::Min(hn::Max(hn::And(truth, hn::Inf(tag)), lowest), highest);
      const auto perUlp = hn::BitCast(tag, reciprocal - hn::BitCast(words, binade));
      auto error = hn::Abs(got - truth) * perUlp;
      const auto allowed = budget * perUlp;
      auto passes = hn::And(error <= allowed + half, hn::MulAdd(allowed, shrink, error) <= most);
      auto ones = hn::Set(words, 1);
      if (HWY_UNLIKELY(!hn::AllTrue(tag, passes) || done + lanes > count)) {
        const auto inside = hn::FirstN(tag, count - done);
        const auto same = hn::Or(hn::And(got == truth, hn::IsInf(got)), hn::And(hn::IsNaN(got), hn::IsNaN(truth)));
        uint8_t bits = 0;
        hn::StoreMaskBits(tag, hn::AndNot(hn::Or(passes, hn::And(same, hn::IsFinite(budget))), inside), &bits);
        for (; bits != 0; bits &= bits - 1) rest[found++] = static_cast<int32_t>(first + done + std::countr_zero(bits));
        passes = hn::And(passes, inside);
        error = hn::IfThenElseZero(passes, error);
        ones = hn::IfThenElseZero(hn::RebindMask(words, passes), ones);
      }
      const auto octave =
          hn::ShiftRight<52>(hn::BitCast(words, hn::Max(error, half)) - hn::Set(words, (uint64_t{1021} << 52U) + 1));
      counts += ones << hn::ShiftLeft<3>(octave);
      sum += error;
    }
    HWY_ALIGN std::array<uint64_t, 8> packed{};
    hn::Store(counts, words, packed.data());
    for (int64_t lane = 0; lane < lanes; ++lane) {
      for (int bin = 0; bin < Screening::bins; ++bin)
        screening.histogram[bin] += static_cast<int64_t>(packed[lane] >> (8 * bin) & 0xFFU);
    }
  }
  screening.sumUlps += hn::GetLane(hn::SumOfLanes(tag, sum));
  return found;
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
