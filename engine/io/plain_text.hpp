#pragma once

#include <string>

namespace ulp {

/// Without what editors, web pages and chat programs add: a byte order mark, no-break spaces, other line ends than \n,
/// and a Markdown fence. Every line keeps its number.
std::string plainText(std::string_view text);

/// Whether `text` starts with a comment of Python, C or MATLAB that runs to the end of its line.
bool startsComment(std::string_view text);

/// Without those, and C's block comments.
std::string withoutComments(std::string_view text);

}  // namespace ulp
