#pragma once

#include <bit>
#include <cstdint>
#include <limits>
#include <string_view>

namespace ulp {

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double notANumber = std::numeric_limits<double>::quiet_NaN();

constexpr double powerOfTwo(int exponent) {
  if (exponent > 1023) return infinity;
  if (exponent >= -1022) return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52U);
  return exponent < -1074 ? 0 : std::bit_cast<double>(uint64_t{1} << (exponent + 1074));
}

/// Which special values a format has.
enum class Specials : uint8_t {
  Ieee,          ///< the highest exponent holds the infinities and NaNs
  NanOnly,       ///< all ones is NaN
  UnsignedZero,  ///< what would be -0 is NaN, and there is no infinity
  None,          ///< it saturates, and stores NaN as 0
  Scale,         ///< all ones is NaN, and there is no sign, zero or subnormal
};

/// How memory holds an element. Many formats share the last two.
enum class Packing : uint8_t {
  F64,
  F32,
  F16,
  BF16,
  Bool,
  Index,
  Extended,
  Byte,    ///< its bits, at the low end of one
  Padded,  ///< an f32 of the same value
};
inline constexpr size_t packings = 9;

struct Format {
  std::string_view name;
  int exponentBits = 0;
  int mantissaBits = 0;  ///< without the hidden bit
  int bias = (1 << exponentBits) / 2 - 1;
  Specials specials = Specials::Ieee;
  Packing packing = bits() <= 8 ? Packing::Byte : Packing::Padded;

  // These follow from the above.
  int minExponent = (specials == Specials::Scale ? 0 : 1) - bias;  ///< of the smallest normal value
  double largest = largestValue();
  /// What a larger value becomes.
  double overflow = specials == Specials::Ieee ? infinity : (specials == Specials::None ? largest : notANumber);

  [[nodiscard]] constexpr int bits() const {
    return (specials == Specials::Scale ? 0 : 1) + exponentBits + mantissaBits;
  }
  [[nodiscard]] double unitRoundoff() const { return powerOfTwo(-mantissaBits - 1); }
  [[nodiscard]] double smallestNormal() const { return powerOfTwo(minExponent); }
  [[nodiscard]] double smallestSubnormal() const { return powerOfTwo(minExponent - mantissaBits); }

 private:
  [[nodiscard]] constexpr double largestValue() const {
    const bool losesBinade = specials == Specials::Ieee || specials == Specials::Scale;
    const int exponent = (1 << exponentBits) - (losesBinade ? 2 : 1) - bias;
    return (2 - powerOfTwo(-mantissaBits) * (specials == Specials::NanOnly ? 2 : 1)) * powerOfTwo(exponent);
  }
};

}  // namespace ulp
