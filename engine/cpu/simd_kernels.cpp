#include <cmath>
#include <utility>

#include "engine/cpu/kernels.hpp"

#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_AVX3_DL | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/cpu/simd_kernels.cpp"
#include <hwy/foreach_target.h>

#include "engine/cpu/lanes-inl.hpp"
#include "engine/cpu/movers-inl.hpp"
#include "engine/cpu/surveys-inl.hpp"

// A call per vector would cost more than most primitives do.
#undef ULP_LANEWISE
#define ULP_LANEWISE HWY_ATTR __attribute__((always_inline))

HWY_BEFORE_NAMESPACE();
namespace ulp::HWY_NAMESPACE {

/// The one driver of every elementwise loop. `lanesAt` gets a block's first element and an offset in the block.
template <class T, class LanesAt>
HWY_INLINE void forEachVector(const Call& call, LanesAt lanesAt) {
  const typename Lanes<T>::Tag tag;
  constexpr auto lanes = static_cast<int64_t>(hn::MaxLanes(tag));
  T* out = reinterpret_cast<T*>(call.out);
  const int64_t count = call.count;
  const auto lanesFrom = [&](int64_t block, int64_t lane)
                             HWY_ATTR { return lanesAt(block + (lane & -blockLength), lane & (blockLength - 1)); };
  // Four vectors at a time, all computed before any is stored, so that their work can overlap.
  constexpr int64_t stride = std::max(4 * lanes, blockLength);
  int64_t block = 0;
  for (; block + stride <= count; block += stride) {
    for (int64_t lane = 0; lane < stride; lane += 4 * lanes) {
      const auto first = lanesFrom(block, lane);
      const auto second = lanesFrom(block, lane + lanes);
      const auto third = lanesFrom(block, lane + 2 * lanes);
      const auto fourth = lanesFrom(block, lane + 3 * lanes);
      hn::StoreU(first, tag, out + block + lane);
      hn::StoreU(second, tag, out + block + lane + lanes);
      hn::StoreU(third, tag, out + block + lane + 2 * lanes);
      hn::StoreU(fourth, tag, out + block + lane + 3 * lanes);
    }
  }
  for (int64_t lane = 0; stride > blockLength && block + lane < count; lane += lanes)
    hn::StoreU(lanesFrom(block, lane), tag, out + block + lane);
}

template <class T, Primitive Operation>
HWY_FLATTEN void arithmetic(const Call& call) {
  constexpr int last = std::max(infoOf(Operation).arity, 1) - 1;
  forEachVector<T>(call, [in = call.in, rate = call.rate](int64_t block, int64_t lane) ULP_LANEWISE {
    const auto operand = [&](int index) ULP_LANEWISE {
      return hn::LoadU(typename Lanes<T>::Tag(), in[std::min(index, int{last})].template at<T>(block) + lane);
    };
    return Lanes<T>().apply(Operation, operand(0), operand(1), operand(2), rate);
  });
}

template <class T>
HWY_FLATTEN void roundToFormat(const Call& call) {
  forEachVector<T>(call, [in = call.in[0], format = formatOf(call.dtype)](int64_t block, int64_t lane) ULP_LANEWISE {
    return Lanes<T>().roundedTo(hn::LoadU(typename Lanes<T>::Tag(), in.at<T>(block) + lane), format);
  });
}

template <class T, Primitive Operation, unsigned Radix>
HWY_INLINE auto treeOf(const T* first, int64_t group) {
  if constexpr (Radix == 1) {
    return hn::LoadU(typename Lanes<T>::Tag(), first);
  } else {
    constexpr unsigned half = std::bit_floor(Radix - 1);
    const auto left = treeOf<T, Operation, half>(first, group);
    const auto right = treeOf<T, Operation, Radix - half>(first + half * group, group);
    return Operation == Primitive::Add ? left + right : Lanes<T>().maximumOf(left, right);
  }
}

template <class T, Primitive Operation, unsigned Radix>
HWY_FLATTEN void joinGroups(const Call& call) {
  const typename Lanes<T>::Tag tag;
  const int64_t group = call.in[1].mask + 1;
  const T* in = call.in[0].at<T>(0);
  T* out = reinterpret_cast<T*>(call.out);
  for (int64_t i = 0, count = call.count; i < count; i += static_cast<int64_t>(hn::Lanes(tag)))
    hn::StoreU(treeOf<T, Operation, Radix>(in + i + (i & -group) * (Radix - 1), group), tag, out + i);
}

template <class T, Primitive Operation, int64_t Stride>
HWY_INLINE auto halvesOf(const T* first) {
  if constexpr (Stride == blockLength) {
    return hn::LoadU(typename Lanes<T>::Tag(), first);
  } else {
    const auto high = halvesOf<T, Operation, 2 * Stride>(first + Stride);
    return Lanes<T>().apply(Operation, halvesOf<T, Operation, 2 * Stride>(first), high, high, {});
  }
}

/// The first halvings join whole vectors, and the others a vector with its own lanes swapped.
template <class T, Primitive Operation>
HWY_FLATTEN void joinLanes(const Call& call) {
  const typename Lanes<T>::Tag tag;
  const hn::RebindToSigned<decltype(tag)> indices;
  constexpr auto lanes = static_cast<int64_t>(hn::MaxLanes(tag));
  const T* in = call.in[0].at<T>(0);
  T* out = reinterpret_cast<T*>(call.out);
  for (int64_t block = 0; block < call.count; block += blockLength) {
    auto total = halvesOf<T, Operation, lanes>(in + block);
#pragma GCC unroll 4
    for (int half = lanes / 2; half > 0; half /= 2) {
      const auto other =
          hn::TableLookupLanes(total, hn::IndicesFromVec(tag, hn::Xor(hn::Iota(indices, 0), hn::Set(indices, half))));
      total = Lanes<T>().apply(Operation, total, other, other, {});
    }
    for (int64_t lane = 0; lane < blockLength; lane += lanes) hn::StoreU(total, tag, out + block + lane);
  }
}

template <class T>
HWY_FLATTEN void convertFromOtherWidth(const Call& call) {
  const hn::CappedTag<double, blockLength> wide;
  const hn::Rebind<float, decltype(wide)> narrow;
  T* out = reinterpret_cast<T*>(call.out);
  const Operand in = call.in[0];
  for (int64_t i = 0, count = call.count; i < count; i += static_cast<int64_t>(hn::Lanes(wide))) {
    if constexpr (sizeof(T) == 8) {
      hn::StoreU(hn::PromoteTo(wide, hn::LoadU(narrow, in.at<float>(i))), wide, out + i);
    } else {
      hn::StoreU(hn::DemoteTo(narrow, hn::LoadU(wide, in.at<double>(i))), narrow, out + i);
    }
  }
}

void steps(const Call& call, int64_t stride, int64_t lastIndex) {
  const hn::CappedTag<double, blockLength> tag;
  const hn::Rebind<int32_t, decltype(tag)> words;
  auto* out = reinterpret_cast<int32_t*>(call.out);
  const Operand in = call.in[0];
  for (int64_t i = 0, count = call.count; i < count; i += static_cast<int64_t>(hn::Lanes(tag))) {
    const auto given = hn::LoadU(tag, in.at<double>(i));
    const auto index =
        hn::Min(hn::IfThenElseZero(given > hn::Zero(tag), given), hn::Set(tag, static_cast<double>(lastIndex)));
    hn::StoreU(hn::DemoteTo(words, index * hn::Set(tag, static_cast<double>(stride))), words, out + i);
  }
}

template <class T>
void fill(std::byte* data, int64_t count, long double value) {
  const typename Lanes<T>::Tag tag;
  const auto lanes = static_cast<int64_t>(hn::Lanes(tag));
  const auto rounded = static_cast<T>(value);
  T* out = reinterpret_cast<T*>(data);
  for (; count >= lanes; count -= lanes, out += lanes) hn::StoreU(hn::Set(tag, rounded), tag, out);
  if (count > 0) hn::BlendedStore(hn::Set(tag, rounded), hn::FirstN(tag, count), tag, out);
}

void ramp(double* out, int64_t count, double start, double step) {
  const hn::CappedTag<double, blockLength> tag;
  const auto lanes = static_cast<int64_t>(hn::Lanes(tag));
  auto values = hn::MulAdd(hn::Iota(tag, 0), hn::Set(tag, step), hn::Set(tag, start));
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes, values += hn::Set(tag, step * static_cast<double>(lanes)))
    hn::StoreU(values, tag, out + i);
  for (; i < count; ++i) out[i] = start + static_cast<double>(i) * step;
}

template <class T, size_t... Index>
void addArithmetic(Kernels& kernels, std::index_sequence<Index...> /*unused*/) {
  ((kernels.arithmetic[Index] = arithmetic<T, static_cast<Primitive>(Index)>), ...);
}

template <class T, size_t... Radix>
void addJoins(Kernels& kernels, std::index_sequence<Radix...> /*unused*/) {
  kernels.joinGroups = {
      {{joinGroups<T, Primitive::Add, Radix + 1>...}, {joinGroups<T, Primitive::Maximum, Radix + 1>...}}};
  kernels.joinLanes = {joinLanes<T, Primitive::Add>, joinLanes<T, Primitive::Maximum>};
}

template <class T>
Kernels kernelsOf() {
  Kernels kernels = plainKernels<T>();
  addArithmetic<T>(kernels, std::make_index_sequence<static_cast<size_t>(Primitive::Copy) + 1>());
  kernels.arithmetic[static_cast<size_t>(Primitive::Cast)] = roundToFormat<T>;
  addJoins<T>(kernels, std::make_index_sequence<largestRadix>());
  kernels.screen = screen;
  kernels.findGaps = findGaps;
  kernels.widenRange = widenRange;
  kernels.keepMostUrgent = keepMostUrgent;
  kernels.steps = steps;
  kernels.fill = fill<T>;
  kernels.ramp = ramp;
  if (sizeof(T) == 8 || overflowsToInfinity)
    kernels.convert[packingOf(sizeof(T) == 8 ? DType::F32 : DType::F64)] = convertFromOtherWidth<T>;
  addMovers<T>(kernels);
  return kernels;
}

Kernels simdKernels(DType carrier) { return carrier == DType::F32 ? kernelsOf<float>() : kernelsOf<double>(); }

InstructionSet ownInstructionSet() {
  if (HWY_ARCH_X86_64 == 0 || HWY_TARGET > HWY_AVX2) return InstructionSet::Baseline;
  return HWY_TARGET == HWY_AVX2 ? InstructionSet::Avx2 : InstructionSet::Avx512;
}

}  // namespace ulp::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ulp {

HWY_EXPORT(simdKernels);
HWY_EXPORT(ownInstructionSet);

Kernels kernelsFor(DType carrier) {
  return carrier == DType::Extended ? scalarKernels(carrier) : HWY_DYNAMIC_DISPATCH(simdKernels)(carrier);
}

InstructionSet instructionSet() { return HWY_DYNAMIC_DISPATCH(ownInstructionSet)(); }

void forEachSimdTarget(const std::function<void(const char*)>& body) {
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    body(hwy::TargetName(target));
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace ulp
#endif
