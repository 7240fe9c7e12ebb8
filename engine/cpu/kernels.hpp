#pragma once

#include "engine/graph/node.hpp"

namespace ulp {

/// Kernels work in blocks of this many elements on every SIMD target, so that none has a tail.
inline constexpr int64_t blockLength = 16;

inline constexpr int largestRadix = 8;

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
  DType dtype;  ///< of the tensor
  bool bypassCache = false;
};
using Mover = void (*)(const Patch&);

/// Sifts results against their f64 reference. An element passes if it is within its budget, has a sharp reference,
/// cannot be among the worst and has a small error; or if it is the same infinity or NaN. Nearly all do, and need only
/// be counted.
struct Screening {
  static constexpr int bins = 8;
  using Lanes = std::array<double, 8>;

  DType storage;
  double perBound;  ///< the budget is half an ULP, plus these shares of the bound and of the true value
  double perValue;
  double sharpBound;  ///< in ULPs: the largest bound that leaves the reference sharp
  double cutoff;      ///< in ULPs: what the worst errors so far reach

  std::array<int64_t, bins> histogram{};
  /// Sums over the finite elements that pass, each still spread over lanes.
  Lanes ulps{}, errors{}, errorSquares{}, truthSquares{}, products{}, boundSquares{};
};

/// Takes the result, the reference and the bound from `first` on. Lists the elements that do not pass in `rest`, and
/// returns their number.
using Screen = int64_t (*)(Screening& screening, const Operand* in, int64_t first, int64_t count, int32_t* rest);

/// The gaps between results and their true values as stored, held against `atol + rtol * |true|`.
struct Gaps {
  double rtol;
  double atol;
  double largestSize = 0;  ///< of the true values
  double tightestAtol = 0;
  double tightestRtol = 0;
  int64_t failing = 0;
};

/// Takes the same operands. Returns false, and leaves `gaps` to be dropped, if a result is not finite, a true value is
/// past the storage dtype's range, or `isSharp` is not set and a bound is not sharp.
using GapFinder = bool (*)(Gaps& gaps, const Screening& screening, bool isSharp, const Operand* in, int64_t first,
                           int64_t count);

/// How much a value needs to be seen: by magnitude, then -inf, +inf and NaN. It is the bits with the sign moved last.
inline uint64_t urgencyOf(double value) { return std::rotl(std::bit_cast<uint64_t>(value), 1) ^ 1U; }
inline double valueOfUrgency(uint64_t urgency) { return std::bit_cast<double>(std::rotr(urgency ^ 1U, 1)); }

/// Every loop for one carrier.
struct Kernels {
  /// By primitive. `Cast` rounds to the call's dtype.
  std::array<Kernel, primitives.size()> arithmetic{};

  /// By the packing of the operand's carrier.
  std::array<Kernel, packings> convert{};

  /// By reduction and by radix less 1: joins that many neighbouring groups of `in[1].mask + 1` elements, pairwise.
  std::array<std::array<Kernel, largestRadix>, 2> joinGroups{};

  /// By reduction: joins each block's lanes by halves, and fills the block with the result.
  std::array<Kernel, 2> joinLanes{};

  /// By the tensor's packing. Stores round.
  std::array<Mover, packings> load{};
  std::array<Mover, packings> store{};
  Screen screen = nullptr;
  GapFinder findGaps = nullptr;
  /// These two take whole blocks. The first counts finite values only, and tells whether all were.
  bool (*widenRange)(const double* values, int64_t count, double& lowest, double& highest) = nullptr;
  /// `kept` may be null. What it masks has the urgency 0, unless it is NaN or +inf.
  void (*keepMostUrgent)(uint64_t* most, const double* values, const double* kept, int64_t count) = nullptr;
  /// The steps that a gather's or scatter's indices make. They are clamped, since a formula may compute any.
  void (*steps)(const Call& call, int64_t stride, int64_t lastIndex) = nullptr;
  /// Evenly spaced values.
  void (*ramp)(double* out, int64_t count, double start, double step) = nullptr;
  /// Any number of elements.
  void (*fill)(std::byte* out, int64_t count, long double value) = nullptr;
};

/// For the best SIMD target of this processor.
Kernels kernelsFor(DType carrier);

/// Plain loops for `long double`, and the moves and conversions that a SIMD target may not do better.
Kernels scalarKernels(DType carrier);

/// The widest of the instruction sets that we compile loops and products for. AVX2 comes with fused multiply-add.
enum class InstructionSet : uint8_t { Baseline, Avx2, Avx512 };
InstructionSet instructionSet();

/// Runs `body` once on each SIMD target that this processor has, with the target's name.
void forEachSimdTarget(const std::function<void(const char*)>& body);

}  // namespace ulp
