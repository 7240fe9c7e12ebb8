#pragma once

#include "engine/cpu/fused_loop.hpp"

namespace ulp {

/// When each instruction of a stage runs, and where in a thread's scratch memory its value lives.
struct Schedule {
  struct Register {
    int64_t offset = 0;    ///< in bytes
    bool kept = false;     ///< a later pass reads it, so it spans the job and not just a tile
    int64_t partials = 0;  ///< a reduction's unfinished groups
    const Store* store = nullptr;
  };

  /// One instruction, or several that are fused.
  struct Step {
    std::vector<int> instructions;
    bool fused = false;
    std::array<FusedLoop, 2> loops;  ///< for whole tiles, and for those that end inside a block
  };

  /// What is computed once per job, then what is computed for each tile.
  struct Pass {
    std::vector<Step> perSlice;
    std::vector<Step> perTile;
  };

  Tiling tiling;
  std::vector<Register> registers;
  std::vector<int> constants;
  std::vector<Pass> passes;
  int64_t spare = 0;   ///< a tile that any one instruction may use
  int64_t places = 0;  ///< a tile of offsets, for a gather or a scatter
  int64_t bytes = 0;
  int64_t cost = 1;  ///< roughly, in vector operations per element
};

Schedule makeSchedule(const Stage& stage, const std::vector<Buffer>& buffers);

}  // namespace ulp
