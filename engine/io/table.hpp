#pragma once

#include "engine/io/elements.hpp"

namespace ulp {

/// Rows of numbers as NumPy, pandas and spreadsheets save them. One row or one column gives a vector.
/// docs/files.md has the rules. `text` has been through `plainText`.
LoadedTensor parseTable(std::string_view text);

/// The last axis across and all others down, in digits that read back as the same values in any dtype that holds them.
void writeTable(const ByteSink& sink, const Tensor& tensor, char separator);

}  // namespace ulp
