#include "engine/tensor/text.hpp"

#include <cctype>
#include <charconv>
#include <limits>
#include <numeric>
#include <utility>

namespace ulp {

std::string lowerCase(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return lower;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  const size_t first = text.find_first_not_of(blanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  parts.push_back(text);
  return parts;
}

std::string replaced(std::string text, std::string_view old, std::string_view with) {
  size_t at = text.find(old);
  if (at == std::string::npos) return text;
  std::string result;
  size_t done = 0;
  for (; at != std::string::npos; at = text.find(old, done = at + old.size()))
    result.append(text, done, at - done).append(with);
  return result.append(text, done);
}

std::string excerpt(std::string_view text) {
  size_t length = std::min<size_t>(text.size(), 60);
  const auto insideCharacter = [&] { return (static_cast<unsigned char>(text[length]) & 0xC0U) == 0x80U; };
  while (length > 0 && length < text.size() && insideCharacter()) --length;
  std::string line(text.substr(0, length));
  std::ranges::replace_if(line, [](unsigned char letter) { return letter < ' '; }, ' ');
  return length < text.size() ? line + "..." : line;
}

std::string withThousands(int64_t count) {
  std::string digits = std::to_string(count);
  for (auto at = std::ssize(digits) - 3; at > (count < 0 ? 1 : 0); at -= 3) digits.insert(at, ",");
  return digits;
}

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", withThousands(count), noun, count == 1 ? "" : "s");
}

std::optional<double> parseNumber(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  double value = 0;
  const char* last = text.data() + text.size();
  const auto [end, status] = std::from_chars(text.data(), last, value);
  if (end != last || status == std::errc::invalid_argument) return std::nullopt;
  if (status == std::errc::result_out_of_range) {  // rounds to zero or infinity, like any other decimal
    const bool small = text.contains("e-") || text.contains("E-");
    value = (text.starts_with('-') ? -1 : 1) * (small ? 0 : std::numeric_limits<double>::infinity());
  }
  return value;
}

std::string suggestionFor(std::string_view word, const std::vector<std::string>& known) {
  const auto distance = [lower = lowerCase(excerpt(word))](const std::string& other) {
    std::vector<size_t> edits(other.size() + 1);
    std::ranges::iota(edits, size_t{0});
    for (const char letter : lower) {
      size_t diagonal = edits[0]++;
      for (size_t at = 1; at < edits.size(); ++at)
        diagonal = std::exchange(
            edits[at], std::min({edits[at] + 1, edits[at - 1] + 1, diagonal + (letter == other[at - 1] ? 0 : 1)}));
    }
    return edits.back();
  };
  const auto nearest = std::ranges::min_element(known, {}, distance);
  const bool isNear = nearest != known.end() && distance(*nearest) <= std::min<size_t>(word.size() / 2, 2);
  return isNear ? fmt::format("; did you mean '{}'?", *nearest) : "";
}

}  // namespace ulp
