#include "engine/tensor/dtype.hpp"

#include <bit>
#include <cmath>
#include <cstring>

namespace ulp {
namespace {

int exponentIn(const Format& format, double value) {
  const auto field = static_cast<int>((std::bit_cast<uint64_t>(value) >> 52U) & 0x7FFU);
  return std::max(field - 1023, format.minExponent);
}

template <class T>
T read(const std::byte* at) {
  T value{};
  std::memcpy(&value, at, sizeof value);
  return value;
}

template <class T>
void write(std::byte* at, T value) {
  std::memcpy(at, &value, sizeof value);
}

}  // namespace

bool fitsIn(DType narrow, DType wide) {
  if (narrow == wide || narrow == DType::Bool) return true;
  const Format& inner = formatOf(narrow);
  const Format& outer = formatOf(wide);
  return isFloat(wide) && inner.mantissaBits <= outer.mantissaBits && inner.minExponent >= outer.minExponent &&
         inner.largest <= outer.largest;
}

double ulpAt(DType dtype, double value) {
  const Format& format = formatOf(dtype);
  return powerOfTwo(exponentIn(format, std::min(format.largest, std::abs(value))) - format.mantissaBits);
}

double roundTo(DType dtype, double value) {
  if (dtype == DType::F32) return static_cast<float>(value);
  if (dtype == DType::Bool) return value != 0 ? 1 : 0;
  if (!isNarrow(dtype) || std::isnan(value)) return value;
  // A sum with 2^52 spacings has no bits left below one spacing.
  const Format& format = formatOf(dtype);
  const double shift = ulpAt(dtype, value) * 0x1p52;
  const double rounded = (std::abs(value) + shift) - shift;
  return std::copysign(rounded > format.largest ? format.overflow : rounded, value);
}

double neighbour(DType dtype, double value, int direction) {
  if (std::isinf(value)) return value * direction > 0 ? value : std::copysign(formatOf(dtype).largest, value);
  const bool towardZero = value * direction < 0;
  return roundTo(dtype, value + direction * ulpAt(dtype, towardZero ? std::nextafter(value, 0) : value));
}

uint64_t encode(DType dtype, double value) {
  if (dtype == DType::F64) return std::bit_cast<uint64_t>(value);
  if (dtype == DType::F32) return std::bit_cast<uint32_t>(static_cast<float>(value));
  const Format& format = formatOf(dtype);
  const uint64_t signBit = uint64_t{1} << (8 * format.bytes - 1);
  const uint64_t hiddenBit = uint64_t{1} << format.mantissaBits;
  const double magnitude = std::abs(roundTo(dtype, value));
  const uint64_t sign = std::signbit(value) ? signBit : 0;
  if (std::isnan(magnitude)) return std::isnan(format.overflow) ? signBit - 1 : signBit - hiddenBit / 2;
  if (std::isinf(magnitude)) return sign | (signBit - hiddenBit);
  // A normal value's hidden bit carries into the exponent field, which starts at 1.
  const int exponent = exponentIn(format, magnitude);
  const auto significand = static_cast<uint64_t>(magnitude * powerOfTwo(format.mantissaBits - exponent));
  return sign | (static_cast<uint64_t>(exponent - format.minExponent) * hiddenBit + significand);
}

double decode(DType dtype, uint64_t bits) {
  if (dtype == DType::F64) return std::bit_cast<double>(bits);
  if (dtype == DType::F32) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  const Format& format = formatOf(dtype);
  const uint64_t signBit = uint64_t{1} << (8 * format.bytes - 1);
  const uint64_t hiddenBit = uint64_t{1} << format.mantissaBits;
  const auto field = static_cast<int>((bits & (signBit - 1)) >> format.mantissaBits);
  const uint64_t mantissa = bits & (hiddenBit - 1);
  double magnitude = static_cast<double>(field == 0 ? mantissa : mantissa + hiddenBit) *
                     powerOfTwo(std::max(field - 1, 0) + format.minExponent - format.mantissaBits);
  if (magnitude > format.largest) magnitude = mantissa == 0 ? infinity : notANumber;
  return (bits & signBit) != 0 ? -magnitude : magnitude;
}

double readElement(DType dtype, const std::byte* at) {
  switch (dtype) {
    case DType::F64: return read<double>(at);
    case DType::F32: return read<float>(at);
    case DType::F16:
    case DType::BF16: return decode(dtype, read<uint16_t>(at));
    case DType::E4M3:
    case DType::E5M2: return decode(dtype, read<uint8_t>(at));
    case DType::Bool: return read<uint8_t>(at) != 0 ? 1 : 0;
    case DType::Index: return read<int32_t>(at);
    case DType::Extended: break;
  }
  return static_cast<double>(read<long double>(at));
}

void writeElement(DType dtype, std::byte* at, double value) {
  switch (dtype) {
    case DType::F64: return write(at, value);
    case DType::F32: return write(at, static_cast<float>(value));
    case DType::F16:
    case DType::BF16: return write(at, static_cast<uint16_t>(encode(dtype, value)));
    case DType::E4M3:
    case DType::E5M2: return write(at, static_cast<uint8_t>(encode(dtype, value)));
    case DType::Bool: return write(at, static_cast<uint8_t>(value != 0));
    case DType::Index: return write(at, std::abs(value) <= formatOf(dtype).largest ? static_cast<int32_t>(value) : 0);
    case DType::Extended: return write(at, static_cast<long double>(value));
  }
}

std::string shortestDecimal(DType dtype, double value) {
  if (std::isnan(value)) return "NaN";
  if (dtype == DType::Bool) return value != 0 ? "true" : "false";
  if (dtype == DType::F32) return fmt::format("{}", static_cast<float>(value));
  // Whole numbers stay whole: 65504 reads better than 6.55e+04.
  const bool whole = std::abs(value) < 1e6 && value == std::trunc(value);
  for (int digits = 1; isNarrow(dtype) && !whole && digits < 6; ++digits) {
    const double candidate = *parseNumber(fmt::format("{:.{}g}", value, digits));
    if (roundTo(dtype, candidate) == value) return fmt::format("{}", candidate);
  }
  return fmt::format("{}", value);
}

std::string trueDecimal(DType dtype, long double value) {
  if (std::isnan(value)) return "NaN";
  return fmt::format("{:.{}g}", value, std::min(formatOf(dtype).mantissaBits / 3 + 3, 18));
}

}  // namespace ulp
