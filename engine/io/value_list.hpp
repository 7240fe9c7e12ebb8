#pragma once

#include "engine/tensor/tensor.hpp"

namespace ulp {

/// Gathers the values that a text spells out.
class ValueList {
 public:
  /// A number, true or false, in any letter case, with or without quotes.
  static std::optional<double> valueOf(std::string_view word) {
    if (const auto number = parseNumber(word)) return number;
    const std::string plain = plainForm(word);
    if (plain == "true" || plain == "false") return plain == "true" ? 1 : 0;
    return parseNumber(plain);
  }

  /// False if `word` is no value.
  [[nodiscard]] bool add(std::string_view word) {
    const auto value = valueOf(word);
    if (!value) return false;
    if (size() == maxElements) checkLimits({size() + 1});
    allTruths_ = allTruths_ && !parseNumber(plainForm(word));
    values_.push_back(*value);
    return true;
  }

  [[nodiscard]] int64_t size() const { return std::ssize(values_); }

  [[nodiscard]] Tensor tensor(const Shape& shape) const {
    checkLimits(shape);
    return {allTruths_ && !values_.empty() ? DType::Bool : DType::F64, shape, values_};
  }

 private:
  static std::string plainForm(std::string_view word) {
    if (word.size() > 2 && (word[0] == '"' || word[0] == '\'') && word.back() == word[0])
      word = trimmed(word.substr(1, word.size() - 2));
    // NumPy 2 prints a list of its scalars as [np.float32(1.5), ...].
    if (word.starts_with("np.") && word.ends_with(')'))
      word = word.substr(0, word.size() - 1).substr(word.find('(') + 1);
    return replaced(replaced(lowerCase(word), "−", "-"), "∞", "inf");
  }

  std::vector<double> values_;
  bool allTruths_ = true;
};

}  // namespace ulp
