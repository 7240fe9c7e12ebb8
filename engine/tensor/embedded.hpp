#pragma once

#include <span>
#include <string_view>

namespace ulp {

/// A text file from resources/ or shaders/, compiled into the program.
struct EmbeddedFile {
  std::string_view path;  ///< from the project's root
  std::string_view text;
};

std::span<const EmbeddedFile> embeddedFiles();

inline std::string_view embeddedText(std::string_view path) {
  for (const EmbeddedFile& file : embeddedFiles()) {
    if (file.path == path) return file.text;
  }
  return {};
}

}  // namespace ulp
