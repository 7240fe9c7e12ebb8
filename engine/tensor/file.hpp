#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>

namespace ulp {

/// Bytes to read in order. Throws an Error if they run out early or cannot be read.
class ByteSource {
 public:
  ByteSource() = default;
  ByteSource(const ByteSource&) = delete;
  ByteSource& operator=(const ByteSource&) = delete;
  virtual ~ByteSource() = default;

  [[nodiscard]] int64_t left() const { return left_; }
  void read(void* into, int64_t count);
  std::string take(int64_t count);
  std::string rest() { return take(left_); }

 protected:
  /// Some of `count` bytes; none at the end.
  virtual int64_t readSome(void* into, int64_t count) = 0;

  int64_t left_ = 0;
};

using FileHandle = std::unique_ptr<FILE, int (*)(FILE*)>;

/// Read, not mapped: a mapped file that is rewritten while open would change under us or end the program.
class InputFile : public ByteSource {
 public:
  explicit InputFile(const std::filesystem::path& path);

  void seek(int64_t position);

 private:
  int64_t readSome(void* into, int64_t count) override;

  FileHandle file_{nullptr, std::fclose};
  int64_t size_ = 0;
};

using ByteSink = std::function<void(std::string_view)>;

/// Writes beside `path` and renames at the end, so that a failure leaves the old file whole.
void writeFile(const std::filesystem::path& path, const std::function<void(const ByteSink&)>& write);
void writeFile(const std::filesystem::path& path, std::string_view text);

void createFolder(const std::filesystem::path& path);

}  // namespace ulp
