#include "engine/vulkan/spirv.hpp"

#include <glslang/Public/ResourceLimits.h>
#include <glslang/Public/ShaderLang.h>
#include <glslang/SPIRV/GlslangToSpv.h>

#include <array>
#include <set>

#include "engine/tensor/error.hpp"
#include "engine/vulkan/mending.hpp"

namespace ulp {
namespace {

/// glslang keeps only the last width declared for each mode, so the modes go straight into the SPIR-V.
void addFloatControls(SpirvModule& module, const std::vector<FloatControl>& controls) {
  constexpr std::array<uint32_t, 3> modes{spv::ExecutionModeDenormPreserve, spv::ExecutionModeSignedZeroInfNanPreserve,
                                          spv::ExecutionModeRoundingModeRTE};
  constexpr std::array<uint32_t, 3> needs{spv::CapabilityDenormPreserve, spv::CapabilitySignedZeroInfNanPreserve,
                                          spv::CapabilityRoundingModeRTE};
  auto& instructions = module.instructions;
  auto at = std::ranges::find(instructions, spv::OpExecutionMode, &SpirvModule::Instruction::op);
  const uint32_t entryPoint = at->operands[0];
  std::set<uint32_t> capabilities;
  for (const FloatControl& control : controls) {
    const auto kind = static_cast<size_t>(control.kind);
    at = instructions.insert(at, {spv::OpExecutionMode, {entryPoint, modes[kind], control.width}});
    capabilities.insert(needs[kind]);
  }
  for (const uint32_t capability : capabilities)
    instructions.insert(instructions.begin(), {spv::OpCapability, {capability}});
}

}  // namespace

std::vector<uint32_t> compileShader(const std::string& source, const std::vector<FloatControl>& controls) {
  [[maybe_unused]] static const bool ready = glslang::InitializeProcess();
  glslang::TShader shader(EShLangCompute);
  const char* text = source.c_str();
  shader.setStrings(&text, 1);
  shader.setEnvInput(glslang::EShSourceGlsl, EShLangCompute, glslang::EShClientVulkan, 100);
  shader.setEnvClient(glslang::EShClientVulkan, glslang::EShTargetVulkan_1_2);
  shader.setEnvTarget(glslang::EShTargetSpv, glslang::EShTargetSpv_1_5);
  // Nothing calls the careful functions yet, so glslang would drop them.
  const bool mends = source.contains("#define FLAWED_");
  const auto rules =
      static_cast<EShMessages>(EShMsgSpvRules | EShMsgVulkanRules | (mends ? EShMsgKeepUncalled : EShMsgDefault));
  glslang::TProgram program;
  program.addShader(&shader);
  if (!shader.parse(GetDefaultResources(), 450, false, rules) || !program.link(rules)) {
    throw Error("a generated shader did not compile: {}{}", shader.getInfoLog(), program.getInfoLog());
  }
  std::vector<uint32_t> code;
  glslang::GlslangToSpv(*program.getIntermediate(EShLangCompute), code);
  SpirvModule module(code);
  if (mends) callCarefulFunctions(module);
  addFloatControls(module, controls);
  return module.code();
}

bool shufflesWholeSubgroups(const std::vector<uint32_t>& code, uint32_t subgroupSize) {
  const SpirvModule module(code);
  bool shuffles = false;
  bool whole = false;
  for (const auto& [op, operands] : module.instructions) {
    if (op == spv::OpCapability && operands[0] == spv::CapabilityGroupNonUniformShuffle) shuffles = true;
    if (op == spv::OpExecutionMode && operands[1] == spv::ExecutionModeLocalSize)
      whole = operands[2] % subgroupSize == 0;
  }
  return shuffles && whole;
}

}  // namespace ulp
