#pragma once

#include <memory>
#include <vector>

#include "engine/tensor/dtype.hpp"

namespace ulp {

/// The body of a loop over rows of blocks of `blockLength` elements, as operations on whole vectors.
struct VectorProgram {
  // clang-format off
  enum class Code : uint8_t {
    Constant, Load, Store,
    Add, Mul, And, Or, Xor,                           // these commute
    Both, Equal, Differ, Unordered, Less, LessEqual,  // these give masks
    Sub, Div, Min, Max,                               // Min and Max give their second operand if either is NaN
    Sqrt, Round, ShiftLeft, ShiftRight, RoundToHalf,
    Mad, Choose, OnlyIf,
    Unless,                                           // AVX2 only
    Scale, Exponent,                                  // AVX-512 only
  };
  // clang-format on

  struct Op {
    Code code;
    std::array<int, 3> in{-1, -1, -1};  ///< earlier operations
    uint64_t detail = 0;                ///< a constant's bits, a stream's number, or a shift

    [[nodiscard]] bool isStore() const { return code == Code::Store; }
    [[nodiscard]] bool commutes() const { return code >= Code::Add && code <= Code::Unordered; }
    [[nodiscard]] bool isMask() const { return code >= Code::Both && code <= Code::LessEqual; }
    auto operator<=>(const Op&) const = default;
  };

  /// Memory that is loaded or stored. Strides count bytes.
  struct Stream {
    DType dtype;
    int64_t blockStride = 0;
    int64_t rowStride = 0;
    bool uniform = false;  ///< one value fills each row
    bool bypassCache = false;
    int64_t lookAhead = 0;  ///< how far on to fetch into the cache, where the processor would not by itself

    auto operator<=>(const Stream&) const = default;
  };

  bool avx512 = false;  ///< else AVX2
  bool wide = false;    ///< f64, else f32
  std::vector<Stream> streams;
  std::vector<Op> ops;

  auto operator<=>(const VectorProgram&) const = default;
};

struct CompiledLoop {
  /// Takes where each stream starts, and overwrites that list.
  void (*run)(const std::byte** starts, int64_t blocks, int64_t rows) = nullptr;
  std::shared_ptr<void> owner;
};

/// Whether this processor and system can run compiled loops.
bool canCompileLoops();
inline bool canLoad(DType dtype) {
  return !std::ranges::contains(std::array{Packing::Byte, Packing::Padded, Packing::Extended}, formatOf(dtype).packing);
}
/// From f64, 16 bits would take two roundings.
inline bool canStore(DType dtype, bool wide) {
  return dtype == DType::F32 || (wide ? dtype == DType::F64 : dtype == DType::F16 || dtype == DType::BF16);
}

/// Compiles `program` unless it is cached.
CompiledLoop compileLoop(const VectorProgram& program);

}  // namespace ulp
