#include "engine/cpu/schedule.hpp"

#include <map>

namespace ulp {
namespace {

bool isReduction(const Instruction& instruction) { return familyOf(instruction.primitive) == Family::Reduction; }

int64_t costOf(const Instruction& instruction) {
  const Primitive primitive = instruction.primitive;
  const bool dear = (primitive >= Primitive::Sqrt && primitive <= Primitive::Erfc) || primitive == Primitive::Gather ||
                    primitive == Primitive::Observe;
  return (dear ? 24 : 2) * bytesOf(carrierOf(instruction.dtype)) / 4;
}

/// The pass in whose tiles each instruction runs: as late as possible, so that few values outlive a pass.
std::vector<int> sweepsOf(const Stage& stage) {
  std::vector<int> sweeps(stage.instructions.size(), stage.passes() - 1);
  for (auto index = std::ssize(sweeps) - 1; index >= 0; --index) {
    const Instruction& instruction = stage.instructions[index];
    if (isReduction(instruction)) sweeps[index] = instruction.pass - 1;
    for (const int operand : instruction.operands) sweeps[operand] = std::min(sweeps[operand], sweeps[index]);
  }
  return sweeps;
}

class Scratch {
 public:
  explicit Scratch(int64_t& bytes) : bytes_(bytes) {}

  int64_t take(int64_t size) {
    if (auto& spare = spare_[size]; !spare.empty()) {
      const int64_t offset = spare.back();
      spare.pop_back();
      return offset;
    }
    // The gap keeps tiles off each other's cache sets, and lets a lane tree read past its group.
    return std::exchange(bytes_, bytes_ + size + 3 * int64_t{64});
  }

  void release(int64_t offset, int64_t size) { spare_[size].push_back(offset); }

 private:
  int64_t& bytes_;
  std::map<int64_t, std::vector<int64_t>> spare_;
};

using Steps = std::vector<Schedule::Step>;

constexpr size_t longestLoop = 200;  // instructions

class Scheduler {
 public:
  Scheduler(const Stage& stage, const std::vector<Buffer>& buffers)
      : stage_(stage),
        count_(static_cast<int>(stage.instructions.size())),
        sweeps_(sweepsOf(stage)),
        schedule_{chooseTiling(stage),
                  std::vector<Schedule::Register>(count_),
                  {},
                  std::vector<Schedule::Pass>(stage.passes())},
        maker_(stage, schedule_.tiling, buffers),
        fuses_(count_),
        reloads_(count_),
        absorbed_(count_),
        needed_(count_),
        lastReader_(count_) {
    for (const Store& store : stage.stores) schedule_.registers[store.instruction].store = &store;
    for (int index = 0; index < count_; ++index) fuses_[index] = maker_.canFuse(index);
    chooseLoads(buffers);
    formSteps();
    findReaders();
    placeRegisters();
    for (const Instruction& own : stage.instructions)
      schedule_.cost += own.perSlice && !isReduction(own) ? 0 : costOf(own);
    for (Schedule::Pass& pass : schedule_.passes) {
      compile(pass.perSlice, false);
      compile(pass.perTile,
              (schedule_.tiling.alongSlices ? stage.length() : schedule_.tiling.sliceRun) % blockLength != 0);
    }
  }

  Schedule take() { return std::move(schedule_); }

 private:
  [[nodiscard]] const Instruction& at(int index) const { return stage_.instructions[index]; }

  /// Along slices a tensor is as quick to read again as a copy of it would be. Across them its rows lie far apart, and
  /// would crowd each other out of the cache.
  void chooseLoads(const std::vector<Buffer>& buffers) {
    const Tiling& tiling = schedule_.tiling;
    std::vector<bool> readAlone(count_);
    for (int index = 0; index < count_; ++index) {
      for (const int operand : at(index).operands) readAlone[operand] = readAlone[operand] || !fuses_[index];
    }
    for (int index = 0; index < count_; ++index) {
      if (!fuses_[index] || at(index).primitive != Primitive::Input) continue;
      reloads_[index] = tiling.alongSlices || sweeps_[index] == stage_.passes() - 1;
      const bool inPlace = tiling.width == 1 && stage_.length() % blockLength == 0 &&
                           buffers[at(index).access->buffer].dtype == carrierOf(at(index).dtype);
      fuses_[index] = !(readAlone[index] && inPlace);
      absorbed_[index] = reloads_[index] && !readAlone[index];
    }
  }

  /// Takes whatever is ready that cannot be fused, then one loop of all that can, and so on in turn.
  Steps stepsOf(std::vector<int> waiting) {
    Steps steps;
    std::vector<bool> pending(count_);
    for (const int index : waiting) pending[index] = true;
    const auto isReady = [&](int index) {
      return std::ranges::none_of(at(index).operands, [&](int operand) { return pending[operand]; });
    };
    while (!waiting.empty()) {
      std::erase_if(waiting, [&](int index) {
        if (fuses_[index] || !isReady(index)) return false;
        steps.push_back({{index}});
        return !(pending[index] = false);
      });
      std::vector<int> loop;
      std::erase_if(waiting, [&](int index) {
        const bool fits =
            loop.empty() || (loop.size() < longestLoop && carrierOf(at(index).dtype) == carrierOf(at(loop[0]).dtype));
        if (!fuses_[index] || !fits || !isReady(index)) return false;
        loop.push_back(index);
        return !(pending[index] = false);
      });
      if (!loop.empty()) steps.push_back({loop, true});
    }
    return steps;
  }

  void formSteps() {
    std::vector<std::vector<int>> perSlice(schedule_.passes.size());
    std::vector<std::vector<int>> perTile(schedule_.passes.size());
    for (int index = 0; index < count_; ++index) {
      const Instruction& instruction = at(index);
      if (instruction.primitive == Primitive::Constant) {
        schedule_.constants.push_back(index);
      } else if (instruction.perSlice && !isReduction(instruction)) {
        perSlice[instruction.pass].push_back(index);
      } else if (!absorbed_[index]) {
        perTile[sweeps_[index]].push_back(index);
      }
    }
    for (size_t pass = 0; pass < schedule_.passes.size(); ++pass)
      schedule_.passes[pass] = {stepsOf(perSlice[pass]), stepsOf(perTile[pass])};
  }

  /// Which values some other step reads from scratch memory, and which step does so last.
  void findReaders() {
    for (const Schedule::Pass& pass : schedule_.passes) {
      for (const Schedule::Step& step : pass.perSlice) noteReads(step);
      for (const Schedule::Step& step : pass.perTile) noteReads(step);
    }
    for (const int state : stage_.nextStates) {
      needed_[state] = true;
      lastReader_[state] = nullptr;
    }
  }

  void noteReads(const Schedule::Step& step) {
    for (const int index : step.instructions) {
      for (const int operand : at(index).operands) {
        if (step.fused && (reloads_[operand] || std::ranges::contains(step.instructions, operand))) continue;
        needed_[operand] = true;
        if (at(operand).perSlice) continue;
        lastReader_[operand] = &step;
        if (sweeps_[operand] != sweeps_[index]) schedule_.registers[operand].kept = true;
      }
    }
  }

  void placeRegisters() {
    const Tiling& tiling = schedule_.tiling;
    const int64_t tileSize = tiling.sizeOf(tiling.tileLength);
    const int64_t tiles = divideUp(tiling.jobLength, tiling.tileLength);
    const auto bytes = [&](int index) { return bytesOf(carrierOf(at(index).dtype)); };
    Scratch scratch(schedule_.bytes);
    schedule_.spare = scratch.take(tileSize * bytesOf(DType::Extended));
    const auto isIndexed = [](const Instruction& own) {
      return own.primitive == Primitive::Gather || own.primitive == Primitive::Scatter;
    };
    if (std::ranges::any_of(stage_.instructions, isIndexed))
      schedule_.places = scratch.take(tileSize * bytesOf(DType::Index));
    for (int index = 0; index < count_; ++index) {
      Schedule::Register& place = schedule_.registers[index];
      if (at(index).perSlice) place.offset = scratch.take(tiling.perSliceSize() * bytes(index));
      if (place.kept) place.offset = scratch.take(tiles * tileSize * bytes(index));
      const auto depth = static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(tiles)));
      if (isReduction(at(index))) place.partials = scratch.take((depth + 1) * tiling.groupSize() * bytes(index));
    }
    std::vector<int> live;
    for (const Schedule::Pass& pass : schedule_.passes) {
      for (const Schedule::Step& step : pass.perTile) {
        for (const int index : step.instructions) {
          Schedule::Register& place = schedule_.registers[index];
          if (at(index).perSlice || place.kept || (step.fused && !needed_[index] && place.store == nullptr)) continue;
          place.offset = scratch.take(tileSize * bytes(index));
          live.push_back(index);
        }
        std::erase_if(live, [&](int index) {
          const bool dies = !needed_[index] || lastReader_[index] == &step;
          if (dies) scratch.release(schedule_.registers[index].offset, tileSize * bytes(index));
          return dies;
        });
      }
    }
  }

  void compile(Steps& steps, bool mayBeRagged) const {
    for (Schedule::Step& step : steps) {
      for (int ragged = 0; step.fused && ragged <= (mayBeRagged ? 1 : 0); ++ragged) {
        step.loops.at(ragged) = maker_.make(
            step.instructions, [&](int index) { return needed_[index]; }, [&](int index) { return !reloads_[index]; },
            ragged == 1);
      }
    }
  }

  const Stage& stage_;
  int count_;
  std::vector<int> sweeps_;
  Schedule schedule_;
  LoopMaker maker_;
  std::vector<bool> fuses_;
  std::vector<bool> reloads_;   // a load that each loop does for itself
  std::vector<bool> absorbed_;  // such loads that nothing else reads
  std::vector<bool> needed_;
  std::vector<const Schedule::Step*> lastReader_;
};

}  // namespace

Schedule makeSchedule(const Stage& stage, const std::vector<Buffer>& buffers) {
  return Scheduler(stage, buffers).take();
}

}  // namespace ulp
