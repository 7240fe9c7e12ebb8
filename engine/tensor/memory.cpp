#include "engine/tensor/memory.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <fstream>
#include <limits>
#include <mutex>
#include <string>

#include "engine/tensor/error.hpp"

namespace ulp {
namespace {

constexpr size_t mebibyte = size_t{1} << 20U;
constexpr size_t cacheLine = 64;
constexpr size_t slackBytes = 128;
constexpr size_t hugePage = 2 * mebibyte;

size_t roundUp(size_t bytes, size_t step) { return (bytes + step - 1) / step * step; }

/// Linux grants more than it has and kills the process later, so ask first.
size_t availableBytes() {
  std::ifstream info("/proc/meminfo");
  size_t kibibytes = 0;
  for (std::string word; info >> word;) {
    if (word == "MemAvailable:" && info >> kibibytes) return kibibytes * 1024;
  }
  return std::numeric_limits<size_t>::max();
}

/// Small amounts are not worth the asking.
bool isAtHand(size_t bytes) { return bytes < 64 * mebibyte || bytes <= availableBytes(); }

Error shortage(size_t bytes) {
  return Error("{} MiB more are needed, which is past the memory at hand", bytes / mebibyte);
}

/// Faulting in fresh pages costs more than most ops, and an edit asks for the same sizes again: keep them.
class Pool {
 public:
  void* take(size_t bytes) {
    const std::scoped_lock lock(mutex_);
    const auto found = std::ranges::find(spare_, bytes, &Block::bytes);
    if (found != spare_.end()) {
      void* data = found->data;
      spare_.erase(found);
      spareBytes_ -= bytes;
      return data;
    }
    if (!isAtHand(bytes)) {
      shrinkTo(0);
      if (!isAtHand(bytes)) return nullptr;
    }
    void* data = fresh(bytes);
    if (data != nullptr) return data;
    shrinkTo(0);
    return fresh(bytes);
  }

  void giveBack(void* data, size_t bytes) {
    const std::scoped_lock lock(mutex_);
    spare_.push_front({data, bytes});
    spareBytes_ += bytes;
    shrinkTo(1024 * mebibyte);
  }

 private:
  struct Block {
    void* data;
    size_t bytes;
  };

  static void* fresh(size_t bytes) {
    if (bytes < hugePage) return std::aligned_alloc(cacheLine, bytes);
    void* data = std::aligned_alloc(hugePage, roundUp(bytes, hugePage));
    if (data != nullptr) madvise(data, bytes, MADV_HUGEPAGE);
    return data;
  }

  void shrinkTo(size_t bytes) {
    for (; spareBytes_ > bytes || spare_.size() > 64; spare_.pop_back()) {
      std::free(spare_.back().data);
      spareBytes_ -= spare_.back().bytes;
    }
  }

  std::mutex mutex_;
  std::deque<Block> spare_;
  size_t spareBytes_ = 0;
};

}  // namespace

Memory allocate(size_t bytes) {
  static Pool& pool = *new Pool;  // never destroyed: static tensors may outlive any owner
  const size_t size = roundUp(bytes + slackBytes, cacheLine);
  const bool pooled = size >= mebibyte / 16;
  void* data = pooled ? pool.take(size) : std::aligned_alloc(cacheLine, size);
  if (data == nullptr) throw shortage(size);
  return {static_cast<std::byte*>(data),
          [size, pooled](std::byte* block) { pooled ? pool.giveBack(block, size) : std::free(block); }};
}

void checkMemory(size_t bytes) {
  if (!isAtHand(bytes)) throw shortage(bytes);
}

}  // namespace ulp
