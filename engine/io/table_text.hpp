#pragma once

#include <span>

#include "engine/tensor/text.hpp"

namespace ulp {

using Cells = std::vector<std::string_view>;

struct TableLine {
  int64_t number;
  std::string_view text;
  Cells cells;  ///< at least one; without quotes or blanks around them, and without empty ones at the end
};

struct TableText {
  std::vector<TableLine> lines;  ///< at least one; without empty ones and comments
  char separator = ',';          ///< a space stands for any run of blanks
};

TableText splitTable(std::string_view text);

std::string withDecimalPoint(std::string_view cell);
bool isValue(std::string_view cell);
/// A value, or what may be a misspelt one.
bool mayBeValue(std::string_view cell);
/// Surely a name: neither of those, nor empty, nor the mark of a missing value.
bool isWord(std::string_view cell);

/// Of the values in the columns from `start` on. Throws if the commas could mean something else.
bool hasDecimalCommas(std::span<const TableLine> rows, size_t start, char separator);

}  // namespace ulp
