#pragma once

#include <atomic>

#include "engine/cpu/tile.hpp"
#include "engine/cpu/vector_program.hpp"

namespace ulp {

/// Elementwise instructions of one carrier, compiled into one loop that keeps their values in the processor's
/// registers. It gives the same bits as their separate kernels.
struct FusedLoop {
  /// What one stream reads or writes: an instruction's place in scratch memory, or a tensor.
  struct Port {
    int instruction;
    const Access* access = nullptr;
    bool writes = false;
  };

  CompiledLoop code;
  std::vector<Port> ports;
  std::vector<int> unstored;  ///< left in scratch memory, for the caller to store
};

/// How the loops of one stage walk its tiles, and what they can take in.
class LoopMaker {
 public:
  LoopMaker(const Stage& stage, const Tiling& tiling, const std::vector<Buffer>& buffers);

  [[nodiscard]] bool canFuse(int instruction) const;

  /// `needed` says which results must be left in scratch memory. Other loads that `canFuse` are done on the spot,
  /// unless `inScratch`. A `ragged` loop is for tiles that end inside a block, and writes to no tensor.
  [[nodiscard]] FusedLoop make(const std::vector<int>& instructions, const std::function<bool(int)>& needed,
                               const std::function<bool(int)>& inScratch, bool ragged) const;

 private:
  [[nodiscard]] bool isDirect(const Access& access) const;
  [[nodiscard]] VectorProgram::Stream tensorStream(const Access& access, bool writes) const;
  [[nodiscard]] int64_t lookAhead(int64_t rowStride) const;
  [[nodiscard]] VectorProgram::Stream scratchStream(int instruction, bool perSliceLoop) const;

  const Stage& stage_;
  const Tiling& tiling_;
  const std::vector<Buffer>& buffers_;
  bool enabled_;
};

/// Stages of fewer elements are not worth compiling. Tests move this, to compare both ways.
inline std::atomic<int64_t> leastFusedElements = 2048;

}  // namespace ulp
