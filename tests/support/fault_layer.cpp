// A Vulkan layer that all tests run on, beneath the validation layers. It lowers the device's limits to the
// specification's minimums, and refuses shaders that break rules which the validation layers do not check.
// It also has each fault that the environment's VULKAN_FAULT names:
//   lost, memory            loses the device, or has no memory left
//   f64, int64              hides that type
//   tied16, tiedAll         ties the float controls of 16 bits to those of 64, or those of all widths
//   unrounded16             offers no rounding to even for 16 bits
//   overstated              claims subgroups of 32 lanes, runs fewer, and offers no full ones
//   sloppy                  takes a / b as a * (1 / b), sqrt(a) as a * inversesqrt(a), and -a as a - 2a
//   flush                   flushes subnormals, if LP_NUM_THREADS is 0
//   shuffle, roundEven      miscompiles that instruction
//   double, vector          adds where it should multiply f64 values, or vectors

#include <vulkan/vk_layer.h>

#include <cfenv>
#include <cstdlib>
#include <map>
#include <set>
#include <string_view>
#include <utility>

#include "engine/vulkan/spirv_module.hpp"

namespace {

constexpr VkDeviceSize largestAllocation = 1U << 30U;

// The tests have one instance, and one driver behind all their devices.
PFN_vkGetInstanceProcAddr nextInstanceFunction;
PFN_vkGetDeviceProcAddr nextDeviceFunction;
VkInstance instance;

#define NEXT_OF_INSTANCE(name) reinterpret_cast<PFN_##name>(nextInstanceFunction(instance, #name))
#define NEXT_OF_DEVICE(name) reinterpret_cast<PFN_##name>(nextDeviceFunction(device, #name))

PFN_vkGetPhysicalDeviceProperties nextProperties;
PFN_vkGetPhysicalDeviceProperties2 nextProperties2;
PFN_vkGetPhysicalDeviceFeatures nextFeatures;
PFN_vkGetPhysicalDeviceFeatures2 nextFeatures2;
PFN_vkCreateDevice nextCreateDevice;
PFN_vkQueueSubmit nextSubmit;

std::map<VkShaderModule, bool> shuffles;

bool hasFault(std::string_view name) {
  const char* fault = std::getenv("VULKAN_FAULT");
  return fault != nullptr && std::string_view(fault).find(name) != std::string_view::npos;
}

template <class Link>
Link* findIn(void* chain, VkStructureType type) {
  auto* link = static_cast<VkBaseOutStructure*>(chain);
  while (link != nullptr && link->sType != type) link = link->pNext;
  return reinterpret_cast<Link*>(link);
}

/// The loader's list of the layers below, which each layer shortens for the next.
template <class LinkInfo>
auto takeLink(const void* chain, VkStructureType type) {
  auto* info = static_cast<LinkInfo*>(const_cast<void*>(chain));
  while (info->sType != type || info->function != VK_LAYER_LINK_INFO)
    info = const_cast<LinkInfo*>(static_cast<const LinkInfo*>(info->pNext));
  auto* link = info->u.pLayerInfo;
  info->u.pLayerInfo = link->pNext;
  return link;
}

VkResult createInstance(const VkInstanceCreateInfo* info, const VkAllocationCallbacks* allocator, VkInstance* made) {
  nextInstanceFunction = takeLink<VkLayerInstanceCreateInfo>(info->pNext, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO)
                             ->pfnNextGetInstanceProcAddr;
  instance = nullptr;
  const VkResult result = NEXT_OF_INSTANCE(vkCreateInstance)(info, allocator, made);
  if (result != VK_SUCCESS) return result;
  instance = *made;
  nextProperties = NEXT_OF_INSTANCE(vkGetPhysicalDeviceProperties);
  nextProperties2 = NEXT_OF_INSTANCE(vkGetPhysicalDeviceProperties2);
  nextFeatures = NEXT_OF_INSTANCE(vkGetPhysicalDeviceFeatures);
  nextFeatures2 = NEXT_OF_INSTANCE(vkGetPhysicalDeviceFeatures2);
  nextCreateDevice = NEXT_OF_INSTANCE(vkCreateDevice);
  return result;
}

std::fenv_t flushing(std::fenv_t modes) {
#if defined(__x86_64__)
  modes.__mxcsr |= 0x8040U;  // flush to zero, and denormals are zero
#elif defined(__aarch64__)
  modes.__fpcr |= 1U << 24U;
#endif
  return modes;
}

VkResult createDevice(VkPhysicalDevice physical, const VkDeviceCreateInfo* info, const VkAllocationCallbacks* allocator,
                      VkDevice* made) {
  nextDeviceFunction = takeLink<VkLayerDeviceCreateInfo>(info->pNext, VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO)
                           ->pfnNextGetDeviceProcAddr;
  // Without workers, lavapipe runs shaders on a thread that it starts here, and which inherits this one's modes.
  std::fenv_t usual;
  std::fegetenv(&usual);
  const std::fenv_t modes = hasFault("flush") ? flushing(usual) : usual;
  std::fesetenv(&modes);
  const VkResult result = nextCreateDevice(physical, info, allocator, made);
  std::fesetenv(&usual);
  if (VkDevice device = *made; result == VK_SUCCESS) nextSubmit = NEXT_OF_DEVICE(vkQueueSubmit);
  return result;
}

/// Those that bear on compute work.
void lower(VkPhysicalDeviceLimits& limits) {
  limits.maxUniformBufferRange = 16384;
  limits.maxStorageBufferRange = 1U << 27U;
  limits.maxPushConstantsSize = 128;
  limits.maxMemoryAllocationCount = 4096;
  limits.maxBoundDescriptorSets = 4;
  limits.maxPerStageDescriptorUniformBuffers = 12;
  limits.maxPerStageDescriptorStorageBuffers = 4;
  limits.maxComputeSharedMemorySize = 16384;
  limits.maxComputeWorkGroupInvocations = 128;
  for (int axis = 0; axis < 3; ++axis) {
    limits.maxComputeWorkGroupCount[axis] = 65535;
    limits.maxComputeWorkGroupSize[axis] = axis < 2 ? 128 : 64;
  }
  limits.minUniformBufferOffsetAlignment = limits.minStorageBufferOffsetAlignment = limits.nonCoherentAtomSize = 256;
}

void getProperties(VkPhysicalDevice device, VkPhysicalDeviceProperties* properties) {
  nextProperties(device, properties);
  lower(properties->limits);
}

void getProperties2(VkPhysicalDevice device, VkPhysicalDeviceProperties2* properties) {
  nextProperties2(device, properties);
  lower(properties->properties.limits);
  if (auto* memory = findIn<VkPhysicalDeviceMaintenance3Properties>(
          properties, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES))
    memory->maxMemoryAllocationSize = largestAllocation;
  auto* subgroups =
      findIn<VkPhysicalDeviceSubgroupProperties>(properties, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES);
  if (subgroups != nullptr && hasFault("overstated")) subgroups->subgroupSize = 32;
  if (auto* controls = findIn<VkPhysicalDeviceFloatControlsProperties>(
          properties, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT_CONTROLS_PROPERTIES)) {
    if (hasFault("tied16")) controls->roundingModeIndependence = VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_32_BIT_ONLY;
    if (hasFault("tiedAll")) controls->roundingModeIndependence = VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE;
    if (hasFault("unrounded16")) controls->shaderRoundingModeRTEFloat16 = VK_FALSE;
  }
}

void getFeatures(VkPhysicalDevice device, VkPhysicalDeviceFeatures* features) {
  nextFeatures(device, features);
  if (hasFault("f64")) features->shaderFloat64 = VK_FALSE;
  if (hasFault("int64")) features->shaderInt64 = VK_FALSE;
}

void getFeatures2(VkPhysicalDevice device, VkPhysicalDeviceFeatures2* features) {
  nextFeatures2(device, features);
  auto* control = findIn<VkPhysicalDeviceSubgroupSizeControlFeatures>(
      features, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES);
  if (control != nullptr && hasFault("overstated")) control->computeFullSubgroups = VK_FALSE;
}

VkResult allocateMemory(VkDevice device, const VkMemoryAllocateInfo* info, const VkAllocationCallbacks* allocator,
                        VkDeviceMemory* made) {
  if (hasFault("memory") || info->allocationSize > largestAllocation) return VK_ERROR_OUT_OF_DEVICE_MEMORY;
  return NEXT_OF_DEVICE(vkAllocateMemory)(device, info, allocator, made);
}

bool hasAllowedRounding(const ulp::SpirvModule& module) {
  std::set<uint32_t> widths;
  for (const auto& [op, operands] : module.instructions) {
    if (op == spv::OpExecutionMode && operands[1] == spv::ExecutionModeRoundingModeRTE) widths.insert(operands[2]);
  }
  if (hasFault("unrounded16") && widths.contains(16)) return false;
  if (hasFault("tied16")) return widths.contains(16) == widths.contains(64);
  return !hasFault("tiedAll") || widths.empty() || widths.size() == 3;
}

void makeSloppy(ulp::SpirvModule& module) {
  std::map<uint32_t, uint32_t> oneOfType;
  auto& edited = module.instructions;
  for (const auto& [op, operands] : std::exchange(edited, {})) {
    const uint32_t between = module.newId();
    if (op == spv::OpFDiv) {
      edited.push_back({op, {operands[0], between, oneOfType.at(operands[0]), operands[3]}});
      edited.push_back({spv::OpFMul, {operands[0], operands[1], operands[2], between}});
    } else if (op == spv::OpExtInst && operands[3] == GLSLstd450Sqrt) {
      edited.push_back({op, {operands[0], between, operands[2], GLSLstd450InverseSqrt, operands[4]}});
      edited.push_back({spv::OpFMul, {operands[0], operands[1], operands[4], between}});
    } else if (op == spv::OpFNegate) {
      edited.push_back({spv::OpFAdd, {operands[0], between, operands[2], operands[2]}});
      edited.push_back({spv::OpFSub, {operands[0], operands[1], operands[2], between}});
    } else {
      edited.push_back({op, operands});
    }
    if (op != spv::OpTypeFloat) continue;
    const uint32_t one = oneOfType[operands[0]] = module.newId();
    edited.push_back({spv::OpConstant, operands[1] == 32 ? std::vector{operands[0], one, 0x3F800000U}
                                                         : std::vector{operands[0], one, 0U, 0x3FF00000U}});
  }
}

void miscompile(ulp::SpirvModule& module) {
  std::set<uint32_t> victims;
  for (auto& [op, operands] : module.instructions) {
    if (op == spv::OpTypeFloat && operands[1] == 64 && hasFault("double")) victims.insert(operands[0]);
    if (op == spv::OpTypeVector && hasFault("vector")) victims.insert(operands[0]);
    if (op == spv::OpFMul && victims.contains(operands[0])) op = spv::OpFAdd;
    if (op == spv::OpGroupNonUniformShuffleXor && hasFault("shuffle")) op = spv::OpGroupNonUniformShuffle;
    if (op == spv::OpExtInst && operands[3] == GLSLstd450RoundEven && hasFault("roundEven"))
      operands[3] = GLSLstd450Floor;
  }
}

VkResult createShaderModule(VkDevice device, const VkShaderModuleCreateInfo* info,
                            const VkAllocationCallbacks* allocator, VkShaderModule* made) {
  ulp::SpirvModule module({info->pCode, info->codeSize / sizeof(uint32_t)});
  if (!hasAllowedRounding(module)) return VK_ERROR_UNKNOWN;
  if (hasFault("sloppy")) makeSloppy(module);
  miscompile(module);
  const std::vector<uint32_t> code = module.code();
  VkShaderModuleCreateInfo edited = *info;
  edited.pCode = code.data();
  edited.codeSize = code.size() * sizeof(uint32_t);
  const VkResult result = NEXT_OF_DEVICE(vkCreateShaderModule)(device, &edited, allocator, made);
  shuffles[*made] =
      std::ranges::contains(module.instructions, spv::OpGroupNonUniformShuffleXor, &ulp::SpirvModule::Instruction::op);
  return result;
}

/// A shuffle may read a dead lane unless the pipeline asks for full subgroups.
VkResult createPipelines(VkDevice device, VkPipelineCache cache, uint32_t count,
                         const VkComputePipelineCreateInfo* infos, const VkAllocationCallbacks* allocator,
                         VkPipeline* made) {
  for (const VkComputePipelineCreateInfo& info : std::span(infos, count)) {
    const bool full = (info.stage.flags & VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT) != 0;
    if (shuffles[info.stage.module] && !full) return VK_ERROR_UNKNOWN;
  }
  return NEXT_OF_DEVICE(vkCreateComputePipelines)(device, cache, count, infos, allocator, made);
}

VkResult submit(VkQueue queue, uint32_t count, const VkSubmitInfo* batches, VkFence fence) {
  return hasFault("lost") ? VK_ERROR_DEVICE_LOST : nextSubmit(queue, count, batches, fence);
}

PFN_vkVoidFunction ownFunction(std::string_view name);

}  // namespace

extern "C" PFN_vkVoidFunction instanceFunction(VkInstance handle, const char* name) {
  const PFN_vkVoidFunction own = ownFunction(name);
  return own != nullptr ? own : nextInstanceFunction(handle, name);
}

extern "C" PFN_vkVoidFunction deviceFunction(VkDevice device, const char* name) {
  const PFN_vkVoidFunction own = ownFunction(name);
  return own != nullptr ? own : nextDeviceFunction(device, name);
}

namespace {

PFN_vkVoidFunction ownFunction(std::string_view name) {
  const auto plain = [](auto* function) { return reinterpret_cast<PFN_vkVoidFunction>(function); };
  static const std::map<std::string_view, PFN_vkVoidFunction> functions{
      {"vkGetInstanceProcAddr", plain(instanceFunction)},
      {"vkGetDeviceProcAddr", plain(deviceFunction)},
      {"vkCreateInstance", plain(createInstance)},
      {"vkCreateDevice", plain(createDevice)},
      {"vkGetPhysicalDeviceProperties", plain(getProperties)},
      {"vkGetPhysicalDeviceProperties2", plain(getProperties2)},
      {"vkGetPhysicalDeviceFeatures", plain(getFeatures)},
      {"vkGetPhysicalDeviceFeatures2", plain(getFeatures2)},
      {"vkAllocateMemory", plain(allocateMemory)},
      {"vkCreateShaderModule", plain(createShaderModule)},
      {"vkCreateComputePipelines", plain(createPipelines)},
      {"vkQueueSubmit", plain(submit)}};
  const auto found = functions.find(name);
  return found == functions.end() ? nullptr : found->second;
}

}  // namespace
