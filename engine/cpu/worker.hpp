#pragma once

#include "engine/cpu/schedule.hpp"

namespace ulp {

/// The kernels of the three carriers.
class KernelSet {
 public:
  KernelSet() : sets_{kernelsFor(DType::F64), kernelsFor(DType::F32), kernelsFor(DType::Extended)} {}
  const Kernels& operator[](DType dtype) const {
    return sets_[std::min(static_cast<size_t>(carrierOf(dtype)), size_t{2})];
  }

 private:
  std::array<Kernels, 3> sets_;
};

/// One thread's registers for one stage, and the loop that runs jobs through them.
class Worker {
 public:
  Worker(const Stage& stage, const Schedule& schedule, const KernelSet& kernels, const std::vector<Tensor>& buffers);

  void run(int64_t job, const std::stop_token& stop);

 private:
  void runTile(const Schedule::Pass& pass, const Tile& tile, int64_t number);
  /// `skipped` is how many elements of each register lie before the tile.
  void runLoop(const FusedLoop& loop, const Tile& tile, int64_t number, int64_t blocks, int64_t rows,
               int64_t skipped = 0);
  void runFused(const Schedule::Step& step, const Tile& tile, int64_t number, int64_t skipped = 0);
  void execute(int index, const Tile& tile, std::byte* out);
  void executeSpecial(int index, const Tile& tile, Call call);
  bool readInPlace(int index, const Tile& tile);

  /// Where an instruction can write straight into its tensor; null if it needs a register and a store.
  [[nodiscard]] std::byte* placeInOutput(int index, const Tile& tile) const;

  /// Sets a per-slice value from the first lane of each slice in `from`.
  void spread(int index, const std::byte* from) const;

  void compute(DType dtype, Kernel kernel, const Call& call) const;
  void convert(const Instruction& instruction, Call call) const;
  void move(Mover mover, const Tile& tile, const Access& access, std::byte* data, int elementBytes,
            int64_t extra = 0) const;
  void store(int index, const Tile& tile, const std::byte* data, int64_t layer = 0) const;
  void gather(const Instruction& instruction, const Tile& tile, const Call& call) const;
  void scatter(const Instruction& instruction, const Tile& tile, const Call& call) const;
  /// Calls `visit` with each element's index in the tile and its place in the gather's or scatter's tensor.
  template <class Visit>
  void forEachPlace(const Instruction& instruction, const Tile& tile, Call call, Visit visit) const;
  const std::byte* joinGroups(const Instruction& reduction, const Tile& tile, std::byte* out);
  void accumulate(int index, const Tile& tile, int64_t number);
  void finishReduction(int index, const Tile& tile, const std::byte* lanes);
  void combine(const Instruction& reduction, std::byte* out, const std::byte* a, const std::byte* b,
               int64_t count) const;

  [[nodiscard]] std::byte* at(int64_t offset) const { return scratch_.get() + offset; }
  [[nodiscard]] std::byte* registerOf(int index, int64_t tileNumber) const;

  const Stage& stage_;
  const Schedule& schedule_;
  const Tiling& tiling_;
  const KernelSet& kernels_;
  const std::vector<Tensor>& buffers_;
  Memory scratch_;
  std::vector<Operand> values_;
  std::vector<int> elementBytes_;
  std::vector<int> kept_;
  std::vector<const std::byte*> starts_;
  int64_t lastTile_ = 0;  ///< of the current job

  // Worked out once, because a short slice leaves little time to spare.
  int64_t jobsPerRun_ = divideUp(tiling_.sliceRun, tiling_.width);
  int64_t length_ = stage_.length();
  int64_t segments_ = divideUp(length_, tiling_.jobLength);
  std::vector<Kernel> plainKernels_;  ///< by instruction, where one call is all that it takes
  std::vector<bool> inCarrier_;       ///< by instruction: a load that needs no conversion
};

}  // namespace ulp
