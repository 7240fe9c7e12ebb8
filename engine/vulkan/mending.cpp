#include "engine/vulkan/mending.hpp"

#include <map>
#include <set>
#include <string_view>

namespace ulp {
namespace {

/// An opcode, and for an extended instruction its number.
using Opcode = std::pair<spv::Op, uint32_t>;

const std::map<std::string_view, Opcode> mendedByFunction{
    {"carefulFAdd", {spv::OpFAdd, 0}},
    {"carefulFSub", {spv::OpFSub, 0}},
    {"carefulFMul", {spv::OpFMul, 0}},
    {"carefulFDiv", {spv::OpFDiv, 0}},
    {"carefulFNegate", {spv::OpFNegate, 0}},
    {"carefulFConvert", {spv::OpFConvert, 0}},
    {"carefulFOrdLessThan", {spv::OpFOrdLessThan, 0}},
    {"carefulFOrdLessThanEqual", {spv::OpFOrdLessThanEqual, 0}},
    {"carefulFOrdGreaterThan", {spv::OpFOrdGreaterThan, 0}},
    {"carefulFOrdGreaterThanEqual", {spv::OpFOrdGreaterThanEqual, 0}},
    {"carefulFOrdEqual", {spv::OpFOrdEqual, 0}},
    {"carefulFUnordNotEqual", {spv::OpFUnordNotEqual, 0}},
    {"carefulSqrt", {spv::OpExtInst, GLSLstd450Sqrt}},
    {"carefulFAbs", {spv::OpExtInst, GLSLstd450FAbs}}};

class Mender {
 public:
  explicit Mender(const SpirvModule& module) {
    uint32_t function = 0;
    for (const auto& [op, operands] : module.instructions) {
      bool hasResult = false;
      bool hasType = false;
      spv::HasResultAndType(op, &hasResult, &hasType);
      if (hasType) typeOf_[operands[1]] = operands[0];
      if (op == spv::OpName) noteName(operands[0], reinterpret_cast<const char*>(&operands[1]));
      if (op == spv::OpFunction) function = operands[1];
      if (op == spv::OpFunctionParameter && careful_.contains(function))
        standIns_[{careful_.at(function), operands[0]}] = function;
    }
  }

  void mend(SpirvModule& module) const {
    std::set<uint32_t> calls;
    bool insideCareful = false;
    for (SpirvModule::Instruction& instruction : module.instructions) {
      if (instruction.op == spv::OpFunction) insideCareful = careful_.contains(instruction.operands[1]);
      if (!insideCareful && turnIntoCall(instruction)) calls.insert(instruction.operands[1]);
    }
    // NoContraction is for arithmetic only.
    std::erase_if(module.instructions, [&](const SpirvModule::Instruction& instruction) {
      return instruction.op == spv::OpDecorate && calls.contains(instruction.operands[0]);
    });
  }

 private:
  void noteName(uint32_t id, std::string_view name) {
    const auto found = mendedByFunction.find(name.substr(0, name.find('(')));  // glslang appends the parameters
    if (found != mendedByFunction.end()) careful_[id] = found->second;
  }

  bool turnIntoCall(SpirvModule::Instruction& instruction) const {
    auto& [op, operands] = instruction;
    const bool extended = op == spv::OpExtInst;
    const std::ptrdiff_t firstArgument = extended ? 4 : 2;
    if (std::ssize(operands) <= firstArgument || !typeOf_.contains(operands[firstArgument])) return false;
    const auto standIn = standIns_.find({{op, extended ? operands[3] : 0}, typeOf_.at(operands[firstArgument])});
    if (standIn == standIns_.end()) return false;
    op = spv::OpFunctionCall;
    operands.insert(operands.erase(operands.begin() + 2, operands.begin() + firstArgument), standIn->second);
    return true;
  }

  std::map<uint32_t, uint32_t> typeOf_;
  std::map<uint32_t, Opcode> careful_;                        ///< by function
  std::map<std::pair<Opcode, uint32_t>, uint32_t> standIns_;  ///< functions, by opcode and type of the arguments
};

}  // namespace

void callCarefulFunctions(SpirvModule& module) { Mender(module).mend(module); }

}  // namespace ulp
