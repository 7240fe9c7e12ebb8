#pragma once

#include <filesystem>
#include <optional>

namespace ulp {

/// Tells one version of a file from the next without reading it.
struct FileStamp {
  std::filesystem::file_time_type written;
  uintmax_t size = 0;
  bool operator==(const FileStamp&) const = default;
};

/// Nothing if there is no such file.
inline std::optional<FileStamp> stampOf(const std::filesystem::path& path) {
  std::error_code absent;
  const FileStamp stamp{std::filesystem::last_write_time(path, absent), std::filesystem::file_size(path, absent)};
  return absent ? std::nullopt : std::optional(stamp);
}

}  // namespace ulp
