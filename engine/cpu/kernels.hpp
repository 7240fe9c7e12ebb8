#pragma once

#include "engine/graph/node.hpp"

namespace ulp {

/// Kernels work in blocks of this many elements on every SIMD target, so that none has a tail.
inline constexpr int64_t blockLength = 16;

/// What a dtype's values are held in while they are computed with: f32, f64 or extended.
inline DType carrierOf(DType dtype) {
  if (dtype == DType::Index) return DType::F64;
  return dtype == DType::F64 || dtype == DType::Extended ? dtype : DType::F32;
}

/// Element i is `data[i & mask]`, so one short run can stand for a value that repeats.
struct Operand {
  const std::byte* data = nullptr;
  int64_t mask = -1;

  template <class T>
  [[nodiscard]] const T* at(int64_t index) const {
    return reinterpret_cast<const T*>(data) + (index & mask);
  }
};

struct Call {
  std::byte* out;
  std::array<Operand, 3> in;
  int64_t count;
  DType dtype = DType::F32;  ///< to round to
  Rate rate{};
};
using Kernel = void (*)(const Call&);

/// A rectangle of elements to move between a tensor and a tile, where its rows are contiguous.
struct Patch {
  std::byte* tile;
  std::byte* memory;
  int64_t rows;
  int64_t columns;
  int64_t tileRowStride;
  int64_t rowStride;
  int64_t columnStride;
  bool bypassCache = false;
};
using Mover = void (*)(const Patch&);

/// Every loop for one carrier.
struct Kernels {
  /// By primitive. `Cast` rounds to the call's dtype.
  std::array<Kernel, primitives.size()> arithmetic{};

  /// By the operand's carrier.
  std::array<Kernel, 9> convert{};

  /// By reduction and by radix 2 or 8: joins neighbouring groups of `in[1].mask + 1` elements, as a binary tree would.
  std::array<std::array<Kernel, 2>, 2> joinGroups{};

  /// By reduction: joins each block's lanes by halves, and fills the block with the result.
  std::array<Kernel, 2> joinLanes{};

  /// By the tensor's dtype. Stores round.
  std::array<Mover, 9> load{};
  std::array<Mover, 9> store{};
};

/// For the best SIMD target of this processor.
Kernels kernelsFor(DType carrier);

/// Plain loops for every entry; SIMD targets replace the ones that they do better.
Kernels scalarKernels(DType carrier);

/// Runs `body` once on each SIMD target that this processor has, with the target's name.
void forEachSimdTarget(const std::function<void(const char*)>& body);

}  // namespace ulp
