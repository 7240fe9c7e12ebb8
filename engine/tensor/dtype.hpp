#pragma once

#include <array>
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

struct Format {
  std::string_view name;
  int bytes;
  int mantissaBits;  ///< without the hidden bit
  int minExponent;   ///< of the smallest normal value
  double largest;
  double overflow;  ///< what a larger value becomes

  [[nodiscard]] double unitRoundoff() const;
  [[nodiscard]] double smallestNormal() const;
  [[nodiscard]] double smallestSubnormal() const;
  [[nodiscard]] int exponentBits() const { return 8 * bytes - 1 - mantissaBits; }
};

const Format& formatOf(DType dtype);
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

/// Equal, or both NaN.
inline bool sameValue(double a, double b) { return a == b || (a != a && b != b); }

}  // namespace ulp
