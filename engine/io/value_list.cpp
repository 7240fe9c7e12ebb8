#include "engine/io/value_list.hpp"

#include <charconv>

namespace ulp {
namespace {

std::string plainForm(std::string_view word) {
  if (word.size() > 2 && (word[0] == '"' || word[0] == '\'') && word.back() == word[0])
    word = trimmed(word.substr(1, word.size() - 2));
  // NumPy 2 prints a list of its scalars as [np.float32(1.5), ...].
  if (word.starts_with("np.") && word.ends_with(')')) word = word.substr(0, word.size() - 1).substr(word.find('(') + 1);
  return replaced(replaced(lowerCase(word), "−", "-"), "∞", "inf");
}

bool isTruth(std::string_view plain) { return plain == "true" || plain == "false"; }

std::string_view withoutSign(std::string_view plain) { return plain.substr(plain.find_first_of("+-") == 0 ? 1 : 0); }

/// Julia reads 1.5f32 as 1.5e32, and Rust and C++ as 1.5.
bool endsInTypeName(std::string_view plain) {
  return std::ranges::any_of(std::array{"f16", "f32", "f64"}, [&](const char* name) { return plain.ends_with(name); });
}

/// As %a prints it. The exponent is needed, since 0x3c00 is more often a float's bits than a number.
std::optional<double> parseHexFloat(std::string_view plain) {
  const std::string_view digits = withoutSign(plain).substr(2);
  if (!digits.contains('p') || digits.starts_with('-')) return std::nullopt;
  double value = !digits.contains("p-") ? infinity : 0;  // stays if the number is out of range
  const char* last = digits.data() + digits.size();
  if (std::from_chars(digits.data(), last, value, std::chars_format::hex).ptr != last) return std::nullopt;
  return plain.starts_with('-') ? -value : value;
}

std::optional<double> parseSpelling(std::string plain) {
  // Julia's exponent is f and Fortran's d. C's suffix, f or l, follows only a point or an exponent.
  const bool suffixed =
      plain.find_first_of(".ep") != std::string::npos && (plain.ends_with('f') || plain.ends_with('l'));
  bool single = suffixed && plain.ends_with('f');
  if (suffixed) plain.pop_back();
  std::optional<double> value;
  if (withoutSign(plain).starts_with("0x")) {
    value = parseHexFloat(plain);
  } else if (!endsInTypeName(plain)) {
    if (const size_t mark = plain.find_first_of("fd"); mark != std::string::npos && !suffixed)
      single = std::exchange(plain[mark], 'e') == 'f';
    value = parseNumber(plain);
  }
  return value && single ? roundTo(DType::F32, *value) : value;
}

}  // namespace

std::optional<double> valueOfWord(std::string_view word) {
  if (const auto number = parseNumber(word)) return number;
  const std::string plain = plainForm(word);
  if (isTruth(plain)) return plain == "true" ? 1 : 0;
  const auto number = parseNumber(plain);
  return number ? number : parseSpelling(plain);
}

std::string whyNoValue(std::string_view word) {
  const std::string plain = plainForm(word);
  if (plain == "..." || plain == "…") return "the printout leaves values out";
  const char* reason = "is not a number";
  if (startsAsNumber(plain) && endsInTypeName(plain))
    reason = "may end in a type or in an exponent; drop the type, or write the exponent with e";
  if (startsAsNumber(plain) && plain.contains(',')) reason = "is not a number; write no thousands separator";
  if (plain.starts_with("0x") && !plain.contains('p'))
    reason = "may be a number or a float's bits; print floats with %a";
  return fmt::format("'{}' {}", excerpt(word), reason);
}

bool startsAsNumber(std::string_view word) {
  const std::string plain = plainForm(word);
  const size_t first = plain.find_first_not_of("+-.,(<>=~$'\" ");
  const std::string_view rest = first == std::string::npos ? "" : std::string_view(plain).substr(first);
  const auto startsBetween = [&](std::string_view low, std::string_view high) {
    return rest >= low && rest.substr(0, high.size()) <= high;
  };
  return startsBetween("0", "9") || startsBetween("０", "９");
}

bool ValueList::add(std::string_view word) {
  const auto value = valueOfWord(word);
  if (!value) return false;
  if (size() == maxElements) checkLimits({size() + 1});
  allTruths_ = allTruths_ && isTruth(plainForm(word));
  values_.push_back(*value);
  return true;
}

Tensor ValueList::tensor(const Shape& shape) const {
  checkLimits(shape);
  return {allTruths_ && !values_.empty() ? DType::Bool : DType::F64, shape, values_};
}

}  // namespace ulp
