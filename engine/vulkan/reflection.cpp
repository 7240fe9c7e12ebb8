#include "engine/vulkan/reflection.hpp"

#include <cstring>
#include <ranges>

#include "engine/tensor/error.hpp"
#include "engine/vulkan/spirv_module.hpp"

namespace ulp {
namespace {

using Words = std::vector<uint32_t>;
using Member = std::pair<uint32_t, uint32_t>;  // a struct's id, and the member's number

std::string textIn(const Words& words, size_t first) {
  const auto* start = reinterpret_cast<const char*>(words.data() + first);
  return {start, strnlen(start, (words.size() - first) * sizeof(uint32_t))};
}

class Reflector {
 public:
  explicit Reflector(std::vector<uint32_t> code) : module_(code), shader_{std::move(code)} {
    for (const auto& instruction : module_.instructions) note(instruction);
  }

  UserShader finish() {
    if (!hasMain_) throw Error("it has no compute shader called main");
    for (const auto& [op, operands] : module_.instructions) {
      if (op != spv::OpVariable) continue;
      const uint32_t type = types_.at(operands[0])->operands[2];
      if (operands[2] == spv::StorageClassPushConstant) addPushConstants(type);
      if (decorations_.contains({operands[1], spv::DecorationBinding})) addBinding(operands[1], type, operands[2]);
    }
    for (const auto& [key, number] : decorations_) {
      if (key.second == spv::DecorationSpecId) shader_.specializations[number] += names_[key.first];
    }
    if (isSpecialized_) shader_.workgroup.reset();
    return shader_;
  }

 private:
  void note(const SpirvModule::Instruction& instruction) {
    const Words& in = instruction.operands;
    switch (instruction.op) {
      case spv::OpCapability: shader_.capabilities.insert(in[0]); break;
      case spv::OpEntryPoint:
        hasMain_ = hasMain_ || (in[0] == spv::ExecutionModelGLCompute && textIn(in, 2) == "main");
        break;
      case spv::OpName: names_[in[0]] = textIn(in, 1); break;
      case spv::OpMemberName: memberNames_[{in[0], in[1]}] = textIn(in, 2); break;
      case spv::OpDecorate: decorations_[{in[0], in[1]}] = in.size() > 2 ? in[2] : 0; break;
      case spv::OpMemberDecorate: memberDecorations_[{{in[0], in[1]}, in[2]}] = in.size() > 3 ? in[3] : 0; break;
      case spv::OpArrayLength: shader_.asksLengths = true; break;
      case spv::OpSpecConstantComposite:
        isSpecialized_ = isSpecialized_ || decorations_.contains({in[1], spv::DecorationBuiltIn});
        break;
      case spv::OpExecutionMode:
        if (in[1] == spv::ExecutionModeLocalSize) shader_.workgroup = {in[2], in[3], in[4]};
        break;
      default:
        if (instruction.op >= spv::OpTypeVoid && instruction.op <= spv::OpTypePointer) types_[in[0]] = &instruction;
    }
  }

  void addBinding(uint32_t variable, uint32_t type, uint32_t storageClass) {
    const uint32_t number = decorations_[{variable, spv::DecorationBinding}];
    const std::string name = memberNames_.contains({type, 0}) ? memberNames_[{type, 0}] : names_[variable];
    const bool isStorage =
        storageClass == spv::StorageClassStorageBuffer || decorations_.contains({type, spv::DecorationBufferBlock});
    if (!isStorage || types_.at(type)->op != spv::OpTypeStruct ||
        decorations_[{variable, spv::DecorationDescriptorSet}] != 0)
      throw Error("binding {} ({}) is not a storage buffer of set 0, and only those can be given", number, name);
    shader_.bindings.try_emplace(number, name, memberDecorations_.contains({{type, 0}, spv::DecorationNonWritable}));
  }

  void addPushConstants(uint32_t block) {
    for (const auto [member, id] : std::views::enumerate(types_.at(block)->operands | std::views::drop(1))) {
      const auto& [op, in] = *types_.at(id);
      const Member key(block, member);
      std::string type = op == spv::OpTypePointer ? "address" : "";
      if (op == spv::OpTypeFloat || op == spv::OpTypeInt)
        type = fmt::format("{}{}", op == spv::OpTypeFloat ? 'f' : (in[2] == 0 ? 'u' : 'i'), in[1]);
      shader_.pushConstants.push_back({memberNames_[key], type, memberDecorations_[{key, spv::DecorationOffset}]});
    }
  }

  SpirvModule module_;
  UserShader shader_;
  std::map<uint32_t, std::string> names_;
  std::map<Member, std::string> memberNames_;
  std::map<std::pair<uint32_t, uint32_t>, uint32_t> decorations_;
  std::map<std::pair<Member, uint32_t>, uint32_t> memberDecorations_;
  std::map<uint32_t, const SpirvModule::Instruction*> types_;
  bool hasMain_ = false;
  bool isSpecialized_ = false;
};

}  // namespace

UserShader reflect(std::vector<uint32_t> code) { return Reflector(std::move(code)).finish(); }

}  // namespace ulp
