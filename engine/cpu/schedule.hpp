#pragma once

#include "engine/cpu/tile.hpp"

namespace ulp {

/// When each instruction of a stage runs, and where in a thread's scratch memory its value lives.
struct Schedule {
  struct Register {
    int64_t offset = 0;    ///< in bytes
    bool kept = false;     ///< a later pass reads it, so it spans the job and not just a tile
    int64_t partials = 0;  ///< a reduction's unfinished groups
    const Store* store = nullptr;
    bool skipped = false;  ///< a cast that the store does anyway
  };

  /// What is computed once per job, then what is computed for each tile.
  struct Pass {
    std::vector<int> perSlice;
    std::vector<int> perTile;
  };

  Tiling tiling;
  std::vector<Register> registers;
  std::vector<int> constants;
  std::vector<Pass> passes;
  int64_t spare = 0;  ///< a tile that any one instruction may use
  int64_t bytes = 0;
};

Schedule makeSchedule(const Stage& stage);

}  // namespace ulp
