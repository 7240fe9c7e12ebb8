#include "engine/vulkan/passes.hpp"

namespace ulp {
namespace {

std::vector<bool> resultsOf(const Stage& stage, int pass) {
  std::vector<bool> wanted(stage.instructions.size());
  for (const Instruction& instruction : stage.instructions) {
    if (familyOf(instruction.primitive) == Family::Reduction && instruction.pass == pass + 1)
      wanted[instruction.operands[0]] = true;
  }
  if (pass + 1 < stage.passes()) return wanted;
  for (const int state : stage.nextStates) wanted[state] = true;
  for (const Store& store : stage.stores) wanted[store.instruction] = true;
  if (stage.kind == StageKind::Scatter) wanted.back() = true;
  return wanted;
}

}  // namespace

Passes passesOf(const Stage& stage, bool held) {
  Passes passes;
  std::vector<bool> known(stage.instructions.size());
  for (int pass = 0; pass < stage.passes(); ++pass) {
    std::vector<bool> needed = resultsOf(stage, pass);
    std::vector<int>& computed = passes.computed.emplace_back();
    std::vector<int>& recalled = passes.recalled.emplace_back();
    for (auto index = static_cast<int>(needed.size()) - 1; index >= 0; --index) {
      if (!needed[index] || stage.instructions[index].perSlice) continue;
      if (known[index]) {
        recalled.push_back(index);
        passes.held.insert(index);
        continue;
      }
      known[index] = held;
      computed.push_back(index);
      for (const int operand : stage.instructions[index].operands) needed[operand] = true;
    }
    std::ranges::reverse(computed);
  }
  return passes;
}

}  // namespace ulp
