#include "engine/tensor/memory.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <mutex>

#include "engine/tensor/error.hpp"
#include "engine/tensor/room.hpp"

namespace ulp {
namespace {

constexpr size_t mebibyte = size_t{1} << 20U;
constexpr size_t cacheLine = 64;
constexpr size_t slackBytes = 128;
constexpr size_t hugePage = 2 * mebibyte;

size_t roundUp(size_t bytes, size_t step) { return (bytes + step - 1) / step * step; }

/// Linux grants more than it has and kills the process later, so ask first, and leave a share for the many small
/// amounts that are not worth the asking.
bool isAtHand(size_t bytes) { return bytes < 64 * mebibyte || bytes <= bytesAtHand() / 16 * 15; }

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
    if (!makeRoom(bytes)) return nullptr;
    void* data = fresh(bytes);
    if (data != nullptr) return data;
    shrinkTo(0);
    return fresh(bytes);
  }

  bool hasRoomFor(size_t bytes) {
    const std::scoped_lock lock(mutex_);
    return makeRoom(bytes);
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

  bool makeRoom(size_t bytes) {
    if (isAtHand(bytes)) return true;
    shrinkTo(0);
    return isAtHand(bytes);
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

Pool& thePool() {
  static Pool& pool = *new Pool;  // never destroyed: static tensors may outlive any owner
  return pool;
}

}  // namespace

Memory allocate(size_t bytes) {
  const size_t size = roundUp(bytes + slackBytes, cacheLine);
  const bool pooled = size >= mebibyte / 16;
  void* data = pooled ? thePool().take(size) : std::aligned_alloc(cacheLine, size);
  if (data == nullptr) throw shortage(size);
  return {static_cast<std::byte*>(data),
          [size, pooled](std::byte* block) { pooled ? thePool().giveBack(block, size) : std::free(block); }};
}

void checkMemory(size_t bytes) {
  if (!thePool().hasRoomFor(bytes)) throw shortage(bytes);
}

}  // namespace ulp
