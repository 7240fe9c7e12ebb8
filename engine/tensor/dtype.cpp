#include "engine/tensor/dtype.hpp"

#include <bit>
#include <cmath>
#include <cstring>
#include <ranges>

namespace ulp {
namespace {

/// Those that `DType` names come first, in its order. A new format is one more row.
constexpr std::array namedFormats{
    Format{.name = "f64", .exponentBits = 11, .mantissaBits = 52, .packing = Packing::F64},
    Format{.name = "f32", .exponentBits = 8, .mantissaBits = 23, .packing = Packing::F32},
    Format{.name = "f16", .exponentBits = 5, .mantissaBits = 10, .packing = Packing::F16},
    Format{.name = "bf16", .exponentBits = 8, .mantissaBits = 7, .packing = Packing::BF16},
    Format{"e4m3", 4, 3, 7, Specials::NanOnly},
    Format{"e5m2", 5, 2},
    Format{"bool", 0, 0, 0, Specials::None, Packing::Bool, 0, 1},
    Format{"i32", 1, 30, 0, Specials::Ieee, Packing::Index, 30, std::numeric_limits<int32_t>::max()},
    Format{"extended", 15, std::numeric_limits<long double>::digits - 1, 16383, Specials::Ieee, Packing::Extended},
    Format{"tf32", 8, 10},
    Format{"e4m3fnuz", 4, 3, 8, Specials::UnsignedZero},
    Format{"e5m2fnuz", 5, 2, 16, Specials::UnsignedZero},
    Format{"e3m4", 3, 4},
    Format{"e8m0", 8, 0, 127, Specials::Scale},
    Format{"e2m3", 2, 3, 1, Specials::None},
    Format{"e3m2", 3, 2, 3, Specials::None},
    Format{"e2m1", 2, 1, 1, Specials::None},
};

// Rounding in f32 needs a bit to spare.
constexpr int mostMantissaBits = 22;
constexpr int plainFormats = 7 * mostMantissaBits;

constexpr std::pair<int, int> widthsOfPlain(int number) {
  return {2 + number / mostMantissaBits, 1 + number % mostMantissaBits};
}

constexpr auto plainNames = [] {
  std::array<std::array<char, 6>, plainFormats> names{};
  for (int number = 0; number < plainFormats; ++number) {
    const auto [exponent, mantissa] = widthsOfPlain(number);
    const auto digit = [](int value) { return static_cast<char>('0' + value); };
    names[number] = {'e', digit(exponent), 'm', digit(mantissa < 10 ? mantissa : mantissa / 10),
                     mantissa < 10 ? '\0' : digit(mantissa % 10)};
  }
  return names;
}();

constexpr std::array<Format, 256> allFormats() {
  std::array<Format, 256> all{};
  std::ranges::copy(namedFormats, all.begin());
  for (int number = 0; number < plainFormats; ++number) {
    const auto [exponent, mantissa] = widthsOfPlain(number);
    all.at(namedFormats.size() + number) = {plainNames[number].data(), exponent, mantissa};
  }
  return all;
}

bool isChosen(size_t row) { return isFloat(static_cast<DType>(row)) && static_cast<DType>(row) != DType::Extended; }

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

constinit const std::array<Format, 256> formats = allFormats();

std::vector<std::string_view> FloatNames::listed() {
  std::vector<const Format*> chosen;
  for (size_t row = 0; row < namedFormats.size(); ++row) {
    if (isChosen(row)) chosen.push_back(&formats[row]);
  }
  std::ranges::stable_sort(chosen, std::greater(), &Format::bits);
  return chosen | std::views::transform(&Format::name) | std::ranges::to<std::vector>();
}

std::optional<DType> FloatNames::find(std::string_view word) {
  const auto named = std::ranges::find(formats, lowerCase(word), &Format::name);
  if (word.empty() || named == formats.end() || !isChosen(named - formats.begin())) return std::nullopt;
  // So e5m10 is f16.
  const auto isSame = [&](const Format& other) {
    return std::tie(other.exponentBits, other.mantissaBits, other.bias, other.specials) ==
           std::tie(named->exponentBits, named->mantissaBits, named->bias, named->specials);
  };
  return static_cast<DType>(std::ranges::find_if(formats, isSame) - formats.begin());
}

DType FloatNames::parse(std::string_view word) {
  if (const auto dtype = find(word)) return *dtype;
  throw Error("unknown dtype '{}'; choose from {}, or eXmY with 2 to 8 bits of exponent and 1 to {} of mantissa",
              excerpt(word), joined(listed()), mostMantissaBits);
}

bool fitsIn(DType narrow, DType wide) {
  if (narrow == wide || (narrow == DType::Bool && formatOf(wide).specials != Specials::Scale)) return true;
  const Format& inner = formatOf(narrow);
  const Format& outer = formatOf(wide);
  const bool keepsSpecials = outer.specials == Specials::Ieee || outer.specials == inner.specials ||
                             (outer.specials == Specials::NanOnly && inner.specials != Specials::Ieee);
  return isFloat(wide) && keepsSpecials && inner.mantissaBits <= outer.mantissaBits && inner.largest <= outer.largest &&
         inner.minExponent - inner.mantissaBits >= outer.minExponent - outer.mantissaBits;
}

double ulpAt(DType dtype, double value) {
  const Format& format = formatOf(dtype);
  return powerOfTwo(exponentIn(format, std::min(format.largest, std::abs(value))) - format.mantissaBits);
}

double roundTo(DType dtype, double value) {
  if (dtype == DType::F32) return static_cast<float>(value);
  if (dtype == DType::Bool) return value != 0 ? 1 : 0;
  if (!isNarrow(dtype)) return value;
  const Format& format = formatOf(dtype);
  if (std::isnan(value)) return format.specials == Specials::None ? -0.0 : value;
  if (format.specials == Specials::Scale) value = value > 0 ? std::max(value, format.smallestNormal()) : notANumber;
  // A sum with 2^52 spacings has no bits left below one spacing.
  const double shift = ulpAt(dtype, value) * 0x1p52;
  const double rounded = (std::abs(value) + shift) - shift;
  if (rounded == 0 && format.specials == Specials::UnsignedZero) return 0;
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
  const uint64_t signBit = uint64_t{1} << (format.exponentBits + format.mantissaBits);
  const uint64_t hiddenBit = uint64_t{1} << format.mantissaBits;
  const double rounded = roundTo(dtype, value);
  const uint64_t sign = std::signbit(rounded) ? signBit : 0;
  if (std::isnan(rounded) && format.specials == Specials::UnsignedZero) return signBit;
  if (std::isnan(rounded)) return format.specials == Specials::Ieee ? signBit - hiddenBit / 2 : signBit - 1;
  if (std::isinf(rounded)) return sign | (signBit - hiddenBit);
  const int exponent = exponentIn(format, rounded);
  // A normal value's hidden bit carries into the exponent field.
  const auto significand = static_cast<uint64_t>(std::abs(rounded) * powerOfTwo(format.mantissaBits - exponent));
  return sign | (static_cast<uint64_t>(exponent + format.bias - 1) * hiddenBit + significand);
}

double decode(DType dtype, uint64_t bits) {
  if (dtype == DType::F64) return std::bit_cast<double>(bits);
  if (dtype == DType::F32) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  const Format& format = formatOf(dtype);
  const uint64_t signBit = uint64_t{1} << (format.exponentBits + format.mantissaBits);
  const uint64_t hiddenBit = uint64_t{1} << format.mantissaBits;
  if (bits == signBit && format.specials == Specials::UnsignedZero) return notANumber;
  const int exponent = static_cast<int>((bits & (signBit - 1)) >> format.mantissaBits) - format.bias;
  const uint64_t mantissa = bits & (hiddenBit - 1);
  double magnitude = static_cast<double>(exponent < format.minExponent ? mantissa : mantissa + hiddenBit) *
                     powerOfTwo(std::max(exponent, format.minExponent) - format.mantissaBits);
  if (magnitude > format.largest) magnitude = mantissa == 0 ? format.overflow : notANumber;
  return (bits & signBit) != 0 ? -magnitude : magnitude;
}

double readElement(DType dtype, const std::byte* at) {
  switch (formatOf(dtype).packing) {
    case Packing::F64: return read<double>(at);
    case Packing::F32:
    case Packing::Padded: return read<float>(at);
    case Packing::F16:
    case Packing::BF16: return decode(dtype, read<uint16_t>(at));
    case Packing::Byte: return decode(dtype, read<uint8_t>(at));
    case Packing::Bool: return read<uint8_t>(at) != 0 ? 1 : 0;
    case Packing::Index: return read<int32_t>(at);
    case Packing::Extended: break;
  }
  return static_cast<double>(read<long double>(at));
}

void writeElement(DType dtype, std::byte* at, double value) {
  switch (formatOf(dtype).packing) {
    case Packing::F64: return write(at, value);
    case Packing::F32: return write(at, static_cast<float>(value));
    case Packing::Padded: return write(at, static_cast<float>(roundTo(dtype, value)));
    case Packing::F16:
    case Packing::BF16: return write(at, static_cast<uint16_t>(encode(dtype, value)));
    case Packing::Byte: return write(at, static_cast<uint8_t>(encode(dtype, value)));
    case Packing::Bool: return write(at, static_cast<uint8_t>(value != 0));
    case Packing::Index: return write(at, std::abs(value) <= formatOf(dtype).largest ? static_cast<int32_t>(value) : 0);
    case Packing::Extended: return write(at, static_cast<long double>(value));
  }
}

std::string shortestDecimal(DType dtype, double value) {
  if (std::isnan(value)) return "NaN";
  if (dtype == DType::Bool) return value != 0 ? "true" : "false";
  if (dtype == DType::F32) return fmt::format("{}", static_cast<float>(value));
  // Whole numbers stay whole: 65504 reads better than 6.55e+04.
  const bool whole = std::abs(value) < 1e6 && value == std::trunc(value);
  // In a format of few values, the shortest such decimal would mislead: 0.8 for 0.75, or 8 for 7.5.
  const bool isCoarse = formatOf(dtype).bits() < 8 || formatOf(dtype).mantissaBits < 2;
  for (int digits = 1; isNarrow(dtype) && !whole && digits < 10; ++digits) {
    const double candidate = *parseNumber(fmt::format("{:.{}g}", value, digits));
    if (roundTo(dtype, candidate) == value && (!isCoarse || candidate == value)) return fmt::format("{}", candidate);
  }
  return fmt::format("{}", value);
}

std::string trueDecimal(DType dtype, long double value) {
  if (std::isnan(value)) return "NaN";
  return fmt::format("{:.{}g}", value, std::min(formatOf(dtype).mantissaBits / 3 + 3, 18));
}

}  // namespace ulp
