#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>

#include "engine/tensor/text.hpp"

namespace ulp {

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double notANumber = std::numeric_limits<double>::quiet_NaN();

/// `Index` is a 32-bit integer. `Extended` is long double, which only the reference computes in.
enum class DType : uint8_t { F64, F32, F16, BF16, E4M3, E5M2, Bool, Index, Extended };

/// The dtypes that users choose from.
inline constexpr Names<DType, 6> floatNames{"dtype", {"f64", "f32", "f16", "bf16", "e4m3", "e5m2"}};

inline double powerOfTwo(int exponent) {
  if (exponent >= -1022) return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52U);
  return exponent < -1074 ? 0 : std::bit_cast<double>(uint64_t{1} << (exponent + 1074));
}

struct Format {
  std::string_view name;
  int bytes;
  int mantissaBits;  ///< without the hidden bit
  int minExponent;   ///< of the smallest normal value
  double largest;
  double overflow;  ///< what a larger value becomes

  [[nodiscard]] double unitRoundoff() const { return powerOfTwo(-mantissaBits - 1); }
  [[nodiscard]] double smallestNormal() const { return powerOfTwo(minExponent); }
  [[nodiscard]] double smallestSubnormal() const { return powerOfTwo(minExponent - mantissaBits); }
  [[nodiscard]] int exponentBits() const { return 8 * bytes - 1 - mantissaBits; }
};

inline constexpr std::array<Format, 9> formats{{
    {"f64", 8, 52, -1022, std::numeric_limits<double>::max(), infinity},
    {"f32", 4, 23, -126, std::numeric_limits<float>::max(), infinity},
    {"f16", 2, 10, -14, 65504, infinity},
    {"bf16", 2, 7, -126, 0x1.fep127, infinity},
    {"e4m3", 1, 3, -6, 448, notANumber},
    {"e5m2", 1, 2, -14, 57344, infinity},
    {"bool", 1, 0, 0, 1, 1},
    {"i32", 4, 30, 30, std::numeric_limits<int32_t>::max(), infinity},
    {"extended", sizeof(long double), std::numeric_limits<long double>::digits - 1,
     std::numeric_limits<long double>::min_exponent - 1, infinity, infinity},
}};

inline const Format& formatOf(DType dtype) { return formats[static_cast<size_t>(dtype)]; }
inline std::string_view nameOf(DType dtype) { return formatOf(dtype).name; }
inline int bytesOf(DType dtype) { return formatOf(dtype).bytes; }
inline bool isFloat(DType dtype) { return dtype != DType::Bool && dtype != DType::Index; }

/// Narrower than f32: computed in f32 and rounded after each primitive.
inline bool isNarrow(DType dtype) { return dtype >= DType::F16 && dtype <= DType::E5M2; }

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
