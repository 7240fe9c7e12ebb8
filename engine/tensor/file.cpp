#include "engine/tensor/file.hpp"

#include <unistd.h>

#include <cstring>

#include "engine/tensor/memory.hpp"
#include "engine/tensor/text.hpp"

namespace ulp {

namespace fs = std::filesystem;

void ByteSource::read(void* into, int64_t count) {
  for (int64_t done = 0, part = 0; done < count; done += part, left_ -= part) {
    part = count - done > left_ ? 0 : readSome(static_cast<std::byte*>(into) + done, count - done);
    if (part == 0) throw Error("the file is truncated");
  }
}

std::string ByteSource::take(int64_t count) {
  if (count > left_) throw Error("the file is truncated");
  checkMemory(count);
  std::string bytes(count, '\0');
  read(bytes.data(), count);
  return bytes;
}

InputFile::InputFile(const fs::path& path) {
  std::error_code failure;
  left_ = size_ = static_cast<int64_t>(fs::file_size(path, failure));
  if (failure) throw Error("{}", failure.message());
  file_.reset(std::fopen(path.c_str(), "rb"));
  if (!file_) throw Error("{}", std::strerror(errno));
}

void InputFile::seek(int64_t position) {
  if (position > size_ || std::fseek(file_.get(), position, SEEK_SET) != 0) throw Error("the file is truncated");
  left_ = size_ - position;
}

int64_t InputFile::readSome(void* into, int64_t count) {
  const size_t done = std::fread(into, 1, count, file_.get());
  if (std::ferror(file_.get()) != 0) throw Error("{}", std::strerror(errno));
  return static_cast<int64_t>(done);
}

void writeFile(const fs::path& path, const std::function<void(const ByteSink&)>& write) {
  const auto check = [&](bool succeeded) {
    if (!succeeded) throw Error("cannot write {}: {}", path.string(), std::strerror(errno));
  };
  std::error_code ignored;
  const fs::file_status old = fs::status(path, ignored);
  // A link is written through, and a device or a pipe must not be replaced.
  const fs::path target = fs::is_regular_file(old) ? fs::canonical(path) : path;
  const bool inPlace = fs::exists(old) && !fs::is_regular_file(old);
  const fs::path draft = inPlace ? target : fs::path(fmt::format("{}.{}.part", target.string(), getpid()));
  try {
    check(!fs::exists(old) || access(target.c_str(), W_OK) == 0);
    FileHandle file(std::fopen(draft.c_str(), "wb"), std::fclose);
    check(file != nullptr);
    write([&](std::string_view bytes) {
      check(bytes.empty() || std::fwrite(bytes.data(), 1, bytes.size(), file.get()) == bytes.size());
    });
    check(std::fflush(file.get()) == 0);
    if (fs::is_regular_file(old)) {
      check(fsync(fileno(file.get())) == 0);
      fs::permissions(draft, old.permissions(), ignored);
    }
    check(std::fclose(file.release()) == 0);
    check(inPlace || std::rename(draft.c_str(), target.c_str()) == 0);
  } catch (...) {
    if (!inPlace) fs::remove(draft, ignored);
    throw;
  }
}

void writeFile(const fs::path& path, std::string_view text) {
  writeFile(path, [&](const ByteSink& sink) { sink(text); });
}

void createFolder(const fs::path& path) {
  std::error_code failure;
  fs::create_directories(path, failure);
  if (failure) throw Error("cannot create {}: {}", path.string(), failure.message());
}

}  // namespace ulp
