#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>

#include "engine/tensor/format.hpp"
#include "engine/tensor/text.hpp"

namespace ulp {

/// A row of the table of formats. Only those that code needs to name are listed; `floatNames` finds the others.
/// `Index` is a 32-bit integer. `Extended` is long double, which only the reference computes in.
enum class DType : uint8_t { F64, F32, F16, BF16, E4M3, E5M2, Bool, Index, Extended };

extern const std::array<Format, 256> formats;

inline const Format& formatOf(DType dtype) { return formats[static_cast<size_t>(dtype)]; }
inline std::string_view nameOf(DType dtype) { return formatOf(dtype).name; }
inline size_t packingOf(DType dtype) { return static_cast<size_t>(formatOf(dtype).packing); }
inline int bytesOf(DType dtype) {
  static constexpr std::array<int, packings> bytes{8, 4, 2, 2, 1, 4, sizeof(long double), 1, 4};
  return bytes[packingOf(dtype)];
}
inline bool isFloat(DType dtype) { return dtype != DType::Bool && dtype != DType::Index; }

/// Narrower than f32: computed in f32 and rounded after each primitive.
inline bool isNarrow(DType dtype) { return isFloat(dtype) && formatOf(dtype).bits() < 32; }

/// The dtypes that users choose from: those that have a name of their own, and any other eXmY that f32 holds.
inline constexpr struct FloatNames {
  /// The first kind, from the widest.
  [[nodiscard]] static std::vector<std::string_view> listed();
  [[nodiscard]] static std::optional<DType> find(std::string_view word);
  [[nodiscard]] static DType parse(std::string_view word);
} floatNames;

/// What a value is computed in unless the run says otherwise.
inline DType defaultCompute(DType storage) { return storage == DType::F64 ? DType::F64 : DType::F32; }

/// Whether every value of `narrow` is also one of `wide`.
bool fitsIn(DType narrow, DType wide);

/// Nearest, ties to even.
double roundTo(DType dtype, double value);

/// The spacing of `dtype` at `value`.
double ulpAt(DType dtype, double value);

/// The next value of `dtype` above (`direction` +1) or below (-1).
double neighbour(DType dtype, double value, int direction);

/// A float dtype's bit pattern for the value nearest to `value`, and back.
uint64_t encode(DType dtype, double value);
double decode(DType dtype, uint64_t bits);

double readElement(DType dtype, const std::byte* at);
void writeElement(DType dtype, std::byte* at, double value);

/// The shortest decimal that reads back as the same value of `dtype`.
std::string shortestDecimal(DType dtype, double value);

/// A true value, with two digits more than tell values of `dtype` apart.
std::string trueDecimal(DType dtype, long double value);

/// Equal, or both NaN.
inline constexpr auto sameValue = [](auto a, auto b) { return a == b || (std::isnan(a) && std::isnan(b)); };

}  // namespace ulp
