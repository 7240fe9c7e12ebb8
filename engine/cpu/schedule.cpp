#include "engine/cpu/schedule.hpp"

#include <map>

namespace ulp {
namespace {

bool isReduction(const Instruction& instruction) { return familyOf(instruction.primitive) == Family::Reduction; }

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

void placeRegisters(const Stage& stage, Schedule& schedule, const std::vector<int>& lastUse) {
  const Tiling& tiling = schedule.tiling;
  const int64_t tileSize = tiling.sizeOf(tiling.tileLength);
  const int64_t tiles = divideUp(tiling.jobLength, tiling.tileLength);
  const auto bytes = [&](int index) { return bytesOf(carrierOf(stage.instructions[index].dtype)); };
  Scratch scratch(schedule.bytes);
  schedule.spare = scratch.take(tileSize * bytesOf(DType::Extended));
  for (int index = 0; index < std::ssize(stage.instructions); ++index) {
    Schedule::Register& place = schedule.registers[index];
    if (stage.instructions[index].perSlice) place.offset = scratch.take(tiling.perSliceSize() * bytes(index));
    if (place.kept) place.offset = scratch.take(tiles * tileSize * bytes(index));
    if (isReduction(stage.instructions[index])) {
      const auto depth = static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(tiles)));
      place.partials = scratch.take((depth + 1) * tiling.groupSize() * bytes(index));
    }
  }
  const auto isTransient = [&](int index) {
    return !stage.instructions[index].perSlice && !schedule.registers[index].kept;
  };
  for (const Schedule::Pass& pass : schedule.passes) {
    for (const int index : pass.perTile) {
      const Instruction& instruction = stage.instructions[index];
      std::vector<int> dying = instruction.operands;
      std::ranges::sort(dying);
      dying.erase(std::unique(dying.begin(), dying.end()), dying.end());
      std::erase_if(dying, [&](int operand) { return !isTransient(operand) || lastUse[operand] != index; });
      const auto releaseDying = [&] {
        for (const int dead : std::exchange(dying, {}))
          scratch.release(schedule.registers[dead].offset, tileSize * bytes(dead));
      };
      if (familyOf(instruction.primitive) == Family::Arithmetic) releaseDying();  // it may work in place
      if (isTransient(index)) schedule.registers[index].offset = scratch.take(tileSize * bytes(index));
      if (isTransient(index) && lastUse[index] < 0) dying.push_back(index);
      releaseDying();
    }
  }
}

}  // namespace

Schedule makeSchedule(const Stage& stage) {
  const auto count = static_cast<int>(stage.instructions.size());
  Schedule schedule{
      chooseTiling(stage), std::vector<Schedule::Register>(count), {}, std::vector<Schedule::Pass>(stage.passes())};
  const std::vector<int> sweeps = sweepsOf(stage);
  std::vector<int> lastUse(count, -1);
  for (int index = 0; index < count; ++index) {
    const Instruction& instruction = stage.instructions[index];
    if (instruction.primitive == Primitive::Constant) {
      schedule.constants.push_back(index);
    } else if (instruction.perSlice) {
      schedule.passes[instruction.pass].perSlice.push_back(index);
    }
    if (!instruction.perSlice || isReduction(instruction)) schedule.passes[sweeps[index]].perTile.push_back(index);
    for (const int operand : instruction.operands) {
      lastUse[operand] = index;
      if (!stage.instructions[operand].perSlice && sweeps[operand] != sweeps[index])
        schedule.registers[operand].kept = true;
    }
  }
  for (const int state : stage.nextStates) lastUse[state] = count;
  for (const Store& store : stage.stores) {
    const Instruction& instruction = stage.instructions[store.instruction];
    Schedule::Register& place = schedule.registers[store.instruction];
    place.store = &store;
    place.skipped = instruction.primitive == Primitive::Cast && !instruction.perSlice &&
                    lastUse[store.instruction] < 0 &&
                    carrierOf(instruction.dtype) == carrierOf(stage.instructions[instruction.operands[0]].dtype);
  }
  placeRegisters(stage, schedule, lastUse);
  return schedule;
}

}  // namespace ulp
