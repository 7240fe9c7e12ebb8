#pragma once

#include "engine/cpu/kernels.hpp"
#include "engine/cpu/threads.hpp"

namespace ulp {

// For plain loops over tensors of any dtype and layout.

inline constexpr int64_t chunkLength = 4096;
using Chunk = std::array<double, chunkLength>;

inline const Kernels& chunkKernels() {
  static const Kernels kernels = kernelsFor(DType::F64);
  return kernels;
}

/// Elements [first, first + count) as doubles.
inline void readChunk(const Tensor& tensor, int64_t first, int64_t count, double* out) {
  const bool flat = tensor.layout().isRowMajor();
  for (int64_t done = 0, run = 0; done < count; done += run) {
    run = flat ? count : std::min(count - done, tensor.shape().back() - (first + done) % tensor.shape().back());
    chunkKernels().load[packingOf(tensor.dtype())]({reinterpret_cast<std::byte*>(out + done),
                                                    tensor.address(first + done), 1, run, 0, 0,
                                                    flat ? 1 : tensor.layout().strides.back(), tensor.dtype()});
  }
}

/// Calls `visit(first, count)` for short runs of elements, on several threads.
template <class Visit>
void inChunks(int64_t size, Visit visit) {
  parallelFor(divideUp(size, chunkLength), 8, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index)
      visit(index * chunkLength, std::min(chunkLength, size - index * chunkLength));
  });
}

}  // namespace ulp
