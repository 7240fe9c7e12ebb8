#pragma once

#include "engine/tensor/tensor.hpp"

namespace ulp {

/// A number as Python, C, Julia or Fortran spells it, or true or false; in any letter case, with or without quotes.
std::optional<double> valueOfWord(std::string_view word);

/// Why `word` has no value.
std::string whyNoValue(std::string_view word);

/// Whether `word` starts as numbers do, and so is a value even if it is a misspelt one.
bool startsAsNumber(std::string_view word);

/// Gathers the values that a text spells out.
class ValueList {
 public:
  /// False if `word` is no value.
  [[nodiscard]] bool add(std::string_view word);
  [[nodiscard]] int64_t size() const { return std::ssize(values_); }
  [[nodiscard]] Tensor tensor(const Shape& shape) const;

 private:
  std::vector<double> values_;
  bool allTruths_ = true;
};

}  // namespace ulp
