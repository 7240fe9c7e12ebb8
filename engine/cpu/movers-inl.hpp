// SIMD loads and stores between tensors and tiles. Highway includes this file once per target.

#if defined(ULP_MOVERS_INCLUDED) == defined(HWY_TARGET_TOGGLE)
#ifdef ULP_MOVERS_INCLUDED
#undef ULP_MOVERS_INCLUDED
#else
#define ULP_MOVERS_INCLUDED
#endif

#include <hwy/highway.h>

#include "engine/cpu/kernels.hpp"

HWY_BEFORE_NAMESPACE();
namespace ulp::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// Without the processor's own conversion, Highway's f16 mishandles infinities and rounding.
inline constexpr bool hasNativeHalf = HWY_TARGET <= HWY_AVX2 || HWY_ARCH_ARM_A64 != 0;

/// Without SIMD, Highway's f64 to f32 stops at the largest value.
inline constexpr bool overflowsToInfinity = HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128;

template <DType Dtype, class Tag>
hn::Vec<Tag> loadLanes(Tag tag, const std::byte* memory) {
  using T = hn::TFromD<Tag>;
  const hn::Rebind<float, Tag> floats;
  if constexpr (Dtype == (sizeof(T) == 8 ? DType::F64 : DType::F32)) {
    return hn::LoadU(tag, reinterpret_cast<const T*>(memory));
  } else if constexpr (Dtype == DType::Index) {
    return hn::PromoteTo(tag, hn::LoadU(hn::Rebind<int32_t, Tag>(), reinterpret_cast<const int32_t*>(memory)));
  } else if constexpr (sizeof(T) == 8) {
    return hn::PromoteTo(tag, loadLanes<Dtype>(floats, memory));
  } else if constexpr (Dtype == DType::Bool) {
    const auto bytes = hn::LoadU(hn::Rebind<uint8_t, Tag>(), reinterpret_cast<const uint8_t*>(memory));
    return hn::Min(hn::ConvertTo(tag, hn::PromoteTo(hn::Rebind<int32_t, Tag>(), bytes)), hn::Set(tag, 1));
  } else {
    using Half = std::conditional_t<Dtype == DType::F16, hwy::float16_t, hwy::bfloat16_t>;
    return hn::PromoteTo(tag, hn::LoadU(hn::Rebind<Half, Tag>(), reinterpret_cast<const Half*>(memory)));
  }
}

template <DType Dtype, class Tag>
void storeLanes(hn::Vec<Tag> values, Tag tag, std::byte* memory) {
  using T = hn::TFromD<Tag>;
  if constexpr (Dtype == (sizeof(T) == 8 ? DType::F64 : DType::F32)) {
    hn::StoreU(values, tag, reinterpret_cast<T*>(memory));
  } else if constexpr (Dtype == DType::BF16) {
    // Highway truncates, so round first: to even, and so that a NaN stays one.
    const hn::RebindToUnsigned<Tag> words;
    const auto bits = hn::BitCast(words, values);
    const auto rounded = bits + hn::Set(words, 0x7FFFU) + hn::And(hn::ShiftRight<16>(bits), hn::Set(words, 1));
    const auto kept = hn::IfThenElse(hn::IsNaN(values), hn::NaN(tag), hn::BitCast(tag, rounded));
    const hn::Rebind<hwy::bfloat16_t, Tag> halves;
    hn::StoreU(hn::DemoteTo(halves, kept), halves, reinterpret_cast<hwy::bfloat16_t*>(memory));
  } else {
    using Stored = std::conditional_t<Dtype == DType::F16, hwy::float16_t, float>;
    const hn::Rebind<Stored, Tag> narrow;
    hn::StoreU(hn::DemoteTo(narrow, values), narrow, reinterpret_cast<Stored*>(memory));
  }
}

template <DType Dtype>
inline constexpr int64_t storedBytes =
    Dtype == DType::F64 ? 8 : (Dtype == DType::F32 || Dtype == DType::Index ? 4 : (Dtype == DType::Bool ? 1 : 2));

/// Moves rows vector by vector with `moveLanes`. A row's last vector overlaps the one before, if it must.
template <class T, DType Dtype, class MoveLanes>
HWY_INLINE void moveRows(const Patch patch, MoveLanes moveLanes) {
  const auto lanes = static_cast<int64_t>(hn::Lanes(hn::CappedTag<T, blockLength>()));
  const int64_t last = patch.columns - lanes;
  for (int64_t row = 0; row < patch.rows; ++row) {
    T* tile = reinterpret_cast<T*>(patch.tile) + row * patch.tileRowStride;
    std::byte* memory = patch.memory + row * patch.rowStride * storedBytes<Dtype>;
    for (int64_t column = 0; column < last; column += lanes)
      moveLanes(tile + column, memory + column * storedBytes<Dtype>);
    moveLanes(tile + last, memory + last * storedBytes<Dtype>);
  }
}

template <class T>
bool hasWholeRows(const Patch& patch) {
  return patch.columnStride == 1 && patch.columns >= static_cast<int64_t>(hn::Lanes(hn::CappedTag<T, blockLength>()));
}

/// The side of the squares that are transposed in 128-bit vectors.
template <class T>
inline constexpr int64_t squareSide = HWY_TARGET == HWY_SCALAR ? maxElements : 16 / sizeof(T);

template <class T>
bool hasWholeColumns(const Patch& patch) {
  return patch.rowStride == 1 && patch.rows >= squareSide<T> &&
         patch.columns >= static_cast<int64_t>(hn::Lanes(hn::CappedTag<T, blockLength>()));
}

/// A vector whose 128-bit parts lie `step` bytes apart in memory.
template <DType Dtype, class Tag>
HWY_INLINE hn::Vec<Tag> loadParts(Tag tag, const std::byte* memory, [[maybe_unused]] int64_t step) {
  constexpr auto parts = static_cast<int64_t>(hn::MaxLanes(Tag()) * sizeof(hn::TFromD<Tag>) / 16);
  if constexpr (parts <= 1) {
    return loadLanes<Dtype>(tag, memory);
  } else {
    const hn::Half<Tag> half;
    return Combine(tag, loadParts<Dtype>(half, memory + parts / 2 * step, step), loadParts<Dtype>(half, memory, step));
  }
}

template <DType Dtype, class Tag>
HWY_INLINE void storeParts(hn::Vec<Tag> values, Tag tag, std::byte* memory, [[maybe_unused]] int64_t step) {
  constexpr auto parts = static_cast<int64_t>(hn::MaxLanes(Tag()) * sizeof(hn::TFromD<Tag>) / 16);
  if constexpr (parts <= 1) {
    storeLanes<Dtype>(values, tag, memory);
  } else {
    const hn::Half<Tag> half;
    storeParts<Dtype>(LowerHalf(half, values), half, memory, step);
    storeParts<Dtype>(UpperHalf(half, values), half, memory + parts / 2 * step, step);
  }
}

/// For a patch whose columns are contiguous in memory. Each 128-bit part of a vector holds a line of one square, and
/// the squares lie side by side. `read` and `write` take the first square's corner and a line of it.
template <class T, DType Dtype, class Read, class Write>
HWY_INLINE void transposeSquares([[maybe_unused]] const Patch patch, [[maybe_unused]] Read read,
                                 [[maybe_unused]] Write write) {
#if HWY_TARGET != HWY_SCALAR
  const hn::CappedTag<T, blockLength> tag;
  const auto lanes = static_cast<int64_t>(hn::Lanes(tag));
  constexpr int64_t side = squareSide<T>;
  // The processor does not foresee this order of reading, so fetch the next patch meanwhile.
  const std::byte* next = patch.memory + patch.columns * patch.columnStride * storedBytes<Dtype>;
  const int64_t squareBytes = side * lanes * storedBytes<Dtype>;
  for (int64_t left = 0; left < patch.columns; left += lanes) {
    for (int64_t top = 0; top < patch.rows; top += side, next += squareBytes) {
      for (int64_t line = 0; line < squareBytes; line += 64) __builtin_prefetch(next + line, 0, 2);
      const int64_t row = std::min(top, patch.rows - side);
      const int64_t column = std::min(left, patch.columns - lanes);
      const auto a = read(row, column, 0);
      const auto b = read(row, column, 1);
      if constexpr (side == 2) {
        write(hn::InterleaveLower(tag, a, b), row, column, 0);
        write(hn::InterleaveUpper(tag, a, b), row, column, 1);
      } else {
        const auto c = read(row, column, 2);
        const auto d = read(row, column, 3);
        const auto lowAc = hn::InterleaveLower(tag, a, c);
        const auto lowBd = hn::InterleaveLower(tag, b, d);
        const auto highAc = hn::InterleaveUpper(tag, a, c);
        const auto highBd = hn::InterleaveUpper(tag, b, d);
        write(hn::InterleaveLower(tag, lowAc, lowBd), row, column, 0);
        write(hn::InterleaveUpper(tag, lowAc, lowBd), row, column, 1);
        write(hn::InterleaveLower(tag, highAc, highBd), row, column, 2);
        write(hn::InterleaveUpper(tag, highAc, highBd), row, column, 3);
      }
    }
  }
#endif
}

template <class T>
const Kernels& plainKernels() {
  static const Kernels kernels = scalarKernels(sizeof(T) == 8 ? DType::F64 : DType::F32);
  return kernels;
}

template <class T, DType Dtype>
HWY_FLATTEN void load(const Patch& given) {
  const Patch patch = given;  // a copy, which no store can alias
  const hn::CappedTag<T, blockLength> tag;
  const Mover plain = plainKernels<T>().load[packingOf(Dtype)];
  if (hasWholeRows<T>(patch)) {
    return moveRows<T, Dtype>(patch, [tag](T* tile, const std::byte* memory)
                                         HWY_ATTR { hn::StoreU(loadLanes<Dtype>(tag, memory), tag, tile); });
  }
  if (patch.columnStride != 0 && hasWholeColumns<T>(patch)) {
    const int64_t step = patch.columnStride * storedBytes<Dtype>;
    return transposeSquares<T, Dtype>(
        patch,
        [=](int64_t row, int64_t column, int line) HWY_ATTR {
          return loadParts<Dtype>(tag, patch.memory + row * storedBytes<Dtype> + (column + line) * step,
                                  squareSide<T> * step);
        },
        [=](auto values, int64_t row, int64_t column, int line) HWY_ATTR {
          hn::StoreU(values, tag, reinterpret_cast<T*>(patch.tile) + (row + line) * patch.tileRowStride + column);
        });
  }
  if (patch.columnStride != 0) return plain(patch);
  Patch firstColumn = patch;
  firstColumn.columns = 1;
  plain(firstColumn);
  for (int64_t row = 0; row < patch.rows; ++row) {
    T* tile = reinterpret_cast<T*>(patch.tile) + row * patch.tileRowStride;
    const T value = *tile;
    const auto lanes = static_cast<int64_t>(hn::Lanes(tag));
    int64_t column = 0;
    for (; column + lanes <= patch.columns; column += lanes) hn::StoreU(hn::Set(tag, value), tag, tile + column);
    std::fill(tile + column, tile + patch.columns, value);
  }
}

template <class T, DType Dtype>
HWY_FLATTEN void store(const Patch& given) {
  const Patch patch = given;
  const hn::CappedTag<T, blockLength> tag;
  if (!hasWholeRows<T>(patch)) {
    if (!hasWholeColumns<T>(patch)) return plainKernels<T>().store[packingOf(Dtype)](patch);
    const int64_t step = patch.columnStride * storedBytes<Dtype>;
    return transposeSquares<T, Dtype>(
        patch,
        [=](int64_t row, int64_t column, int line) HWY_ATTR {
          return hn::LoadU(tag, reinterpret_cast<const T*>(patch.tile) + (row + line) * patch.tileRowStride + column);
        },
        [=](auto values, int64_t row, int64_t column, int line) HWY_ATTR {
          storeParts<Dtype>(values, tag, patch.memory + row * storedBytes<Dtype> + (column + line) * step,
                            squareSide<T> * step);
        });
  }
  if constexpr (storedBytes<Dtype> == sizeof(T)) {
    const auto start = reinterpret_cast<uintptr_t>(patch.memory);
    if (patch.bypassCache && (start | static_cast<uintptr_t>(patch.rowStride | patch.columns) * sizeof(T)) % 64 == 0) {
      return moveRows<T, Dtype>(patch, [tag](const T* tile, std::byte* memory) HWY_ATTR {
        hn::Stream(hn::LoadU(tag, tile), tag, reinterpret_cast<T*>(memory));
      });
    }
  }
  moveRows<T, Dtype>(patch, [tag](const T* tile, std::byte* memory)
                                HWY_ATTR { storeLanes<Dtype>(hn::LoadU(tag, tile), tag, memory); });
}

template <class T>
void addMovers(Kernels& kernels) {
  kernels.load[packingOf(DType::F32)] = kernels.load[std::to_underlying(Packing::Padded)] = load<T, DType::F32>;
  kernels.load[packingOf(DType::BF16)] = load<T, DType::BF16>;
  kernels.load[packingOf(DType::Bool)] = load<T, DType::Bool>;
  if (sizeof(T) == 4 || overflowsToInfinity) kernels.store[packingOf(DType::F32)] = store<T, DType::F32>;
  if constexpr (hasNativeHalf) kernels.load[packingOf(DType::F16)] = load<T, DType::F16>;
  if constexpr (sizeof(T) == 8) {
    kernels.load[packingOf(DType::F64)] = load<T, DType::F64>;
    kernels.store[packingOf(DType::F64)] = store<T, DType::F64>;
    kernels.load[packingOf(DType::Index)] = load<T, DType::Index>;
  } else {  // from f64 these would round twice
    kernels.store[packingOf(DType::BF16)] = store<T, DType::BF16>;
    if constexpr (hasNativeHalf) kernels.store[packingOf(DType::F16)] = store<T, DType::F16>;
  }
}

}  // namespace ulp::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
