#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/tensor/error.hpp"

namespace ulp {

std::string lowerCase(std::string_view text);
std::string_view trimmed(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);

std::string replaced(std::string text, std::string_view old, std::string_view with);

/// The start of `text` on one line, fit to quote in a message.
std::string excerpt(std::string_view text);

/// "; did you mean 'exp'?" for the nearest of `known`, or nothing if none is a slip away from `word`.
std::string suggestionFor(std::string_view word, const std::vector<std::string>& known);

/// "1 slice", "70,000 slices".
std::string counted(int64_t count, std::string_view noun);
std::string withThousands(int64_t count);

/// The whole of `text` as a number; inf and nan in any letter case count.
std::optional<double> parseNumber(std::string_view text);

template <class Range, class Name>
std::string joined(const Range& items, std::string_view separator, Name name) {
  std::string text;
  bool first = true;
  for (const auto& item : items) {
    if (!std::exchange(first, false)) text += separator;
    text += name(item);
  }
  return text;
}

template <class Range>
std::string joined(const Range& items, std::string_view separator = ", ") {
  return joined(items, separator, [](const auto& item) { return fmt::format("{}", item); });
}

/// The words that users write for an enum's values, in the enum's order.
template <class Enum, size_t Count>
struct Names {
  std::string_view what;
  std::array<std::string_view, Count> words;

  [[nodiscard]] std::string_view operator[](Enum value) const { return words.at(static_cast<size_t>(value)); }

  [[nodiscard]] std::optional<Enum> find(std::string_view word) const {
    const auto found = std::ranges::find(words, lowerCase(word));
    if (found == words.end()) return std::nullopt;
    return static_cast<Enum>(found - words.begin());
  }

  [[nodiscard]] Enum parse(std::string_view word) const {
    if (const auto value = find(word)) return *value;
    throw Error("unknown {} '{}'; choose from {}", what, excerpt(word), joined(words));
  }
};

}  // namespace ulp
