#pragma once

#include "engine/tensor/text.hpp"

namespace ulp {

/// How a file holds whole numbers. No op computes in these, so they are no dtypes: in memory the values are i32 or f64.
struct IntegerType {
  int bytes = 4;
  bool isSigned = true;

  /// From i8 to u64.
  static std::optional<IntegerType> named(std::string_view name) {
    for (const int size : {1, 2, 4, 8}) {
      const IntegerType type{size, name.starts_with('i')};
      if (type.name() == name) return type;
    }
    return std::nullopt;
  }

  [[nodiscard]] std::string name() const { return fmt::format("{}{}", isSigned ? 'i' : 'u', 8 * bytes); }
  bool operator==(const IntegerType&) const = default;
};

}  // namespace ulp
