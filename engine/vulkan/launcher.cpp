#include "engine/vulkan/launcher.hpp"

#include <cstring>
#include <map>
#include <ranges>

#include "engine/tensor/stopwatch.hpp"
#include "engine/vulkan/instance.hpp"
#include "engine/vulkan/spirv_module.hpp"

namespace ulp {
namespace {

using Property = vk::MemoryPropertyFlagBits;
using Features = vk::StructureChain<vk::PhysicalDeviceFeatures2, vk::PhysicalDeviceVulkan11Features,
                                    vk::PhysicalDeviceVulkan12Features, vk::PhysicalDeviceShaderAtomicFloatFeaturesEXT>;

constexpr size_t pipelinesKept = 256;
constexpr auto stage = vk::ShaderStageFlagBits::eCompute;
constexpr auto storageBuffer = vk::DescriptorType::eStorageBuffer;

/// Every feature that the device has, which robust access to buffers is among.
Features featuresOf(const vk::raii::PhysicalDevice& device) {
  Features features =
      device.getFeatures2<vk::PhysicalDeviceFeatures2, vk::PhysicalDeviceVulkan11Features,
                          vk::PhysicalDeviceVulkan12Features, vk::PhysicalDeviceShaderAtomicFloatFeaturesEXT>();
  if (!hasExtension(device, VK_EXT_SHADER_ATOMIC_FLOAT_EXTENSION_NAME))
    features.unlink<vk::PhysicalDeviceShaderAtomicFloatFeaturesEXT>();
  return features;
}

void checkCapabilities(const std::vector<uint32_t>& needed, const Features& features) {
  constexpr uint32_t cooperativeMatrix = 6022;  // newer than the header
  const auto& basic = features.get<vk::PhysicalDeviceFeatures2>().features;
  const auto& newer = features.get<vk::PhysicalDeviceVulkan12Features>();
  const std::map<uint32_t, std::pair<const char*, vk::Bool32>> optional{
      {spv::CapabilityFloat64, {"f64", basic.shaderFloat64}},
      {spv::CapabilityFloat16, {"f16 arithmetic", newer.shaderFloat16}},
      {spv::CapabilityInt64, {"64-bit integers", basic.shaderInt64}},
      {spv::CapabilityInt16, {"16-bit integers", basic.shaderInt16}},
      {spv::CapabilityInt8, {"8-bit integers", newer.shaderInt8}},
      {spv::CapabilityInt64Atomics, {"64-bit atomics", newer.shaderBufferInt64Atomics}},
      {spv::CapabilityStorageBuffer16BitAccess,
       {"16-bit storage", features.get<vk::PhysicalDeviceVulkan11Features>().storageBuffer16BitAccess}},
      {spv::CapabilityStorageBuffer8BitAccess, {"8-bit storage", newer.storageBuffer8BitAccess}},
      {spv::CapabilityAtomicFloat32AddEXT,
       {"atomic addition of floats",
        features.get<vk::PhysicalDeviceShaderAtomicFloatFeaturesEXT>().shaderBufferFloat32AtomicAdd}},
      {spv::CapabilityCooperativeMatrixNV, {"cooperative matrices", VK_FALSE}},
      {cooperativeMatrix, {"cooperative matrices", VK_FALSE}}};
  for (const uint32_t capability : needed) {
    if (const auto found = optional.find(capability); found != optional.end() && found->second.second == VK_FALSE)
      throw Error("the shader needs {}, which cannot be had on this device", found->second.first);
  }
}

class Launcher {
 public:
  explicit Launcher(const vk::raii::PhysicalDevice& physical)
      : physical_(physical),
        features_(featuresOf(physical)),
        limits_(physical.getProperties().limits),
        name_(describeDevice(physical).label()) {
    if (const std::string cause = describeDevice(physical).unusable; !cause.empty())
      throw Error("{} cannot be used: {}", name_, cause);
    const uint32_t family = computeFamilyOf(physical);
    const float priority = 1;
    const vk::DeviceQueueCreateInfo queue({}, family, 1, &priority);
    std::vector<const char*> extensions{"VK_KHR_portability_subset", VK_EXT_SHADER_ATOMIC_FLOAT_EXTENSION_NAME};
    std::erase_if(extensions, [&](const char* name) { return !hasExtension(physical, name); });
    device_ =
        physical.createDevice({{}, queue, {}, extensions, nullptr, &features_.get<vk::PhysicalDeviceFeatures2>()});
    queue_ = device_.getQueue(family, 0);
    commandPool_ = device_.createCommandPool({vk::CommandPoolCreateFlagBits::eResetCommandBuffer, family});
    commands_ = std::move(device_.allocateCommandBuffers({*commandPool_, vk::CommandBufferLevel::ePrimary, 1})[0]);
  }

  Landing run(const Launch& launch) {
    if (pipelines_.size() >= pipelinesKept) pipelines_.clear();
    for (const Launch::Dispatch& dispatch : launch.dispatches) check(dispatch, launch);
    buffers_.resize(std::max(buffers_.size(), launch.buffers.size()));
    for (auto [buffer, bytes] : std::views::zip(buffers_, launch.buffers)) {
      if (buffer.size < bytes.size()) buffer = makeBuffer(std::bit_ceil(bytes.size()));
      std::ranges::copy(bytes, buffer.mapped);
    }
    std::vector<const Pipeline*> pipelines;
    for (const Launch::Dispatch& dispatch : launch.dispatches) pipelines.push_back(&pipelineFor(dispatch));
    const Stopwatch stopwatch;
    for (const auto [dispatch, pipeline] : std::views::zip(launch.dispatches, pipelines))
      submit(dispatch, *pipeline, launch);
    Landing landing{.ms = stopwatch.ms(), .device = name_};
    for (const auto [buffer, bytes] : std::views::zip(buffers_, launch.buffers))
      landing.buffers.emplace_back(buffer.mapped, bytes.size());
    return landing;
  }

 private:
  struct Buffer {
    vk::raii::DeviceMemory memory = nullptr;
    vk::raii::Buffer buffer = nullptr;
    char* mapped = nullptr;
    size_t size = 0;
  };
  struct Pipeline {
    vk::raii::DescriptorSetLayout bindings = nullptr;
    vk::raii::PipelineLayout layout = nullptr;
    vk::raii::Pipeline pipeline = nullptr;
    vk::raii::DescriptorPool pool = nullptr;
    vk::raii::DescriptorSet set = nullptr;
  };

  void check(const Launch::Dispatch& dispatch, const Launch& launch) const {
    checkCapabilities(dispatch.capabilities, features_);
    for (const auto [groups, most] : std::views::zip(dispatch.groups, limits_.maxComputeWorkGroupCount)) {
      if (groups > most) throw Error("{} workgroups along one axis are past the device's limit of {}", groups, most);
    }
    if (dispatch.push.size() > limits_.maxPushConstantsSize)
      throw Error("{} bytes of push constants are past the device's limit of {}", dispatch.push.size(),
                  limits_.maxPushConstantsSize);
    for (const auto& [binding, buffer] : dispatch.bindings) {
      if (launch.buffers[buffer].size() > limits_.maxStorageBufferRange)
        throw Error("binding {} is past the device's limit of {} bytes", binding, limits_.maxStorageBufferRange);
    }
  }

  Buffer makeBuffer(size_t size) {
    Buffer made{
        .buffer = device_.createBuffer(
            {{}, size, vk::BufferUsageFlagBits::eStorageBuffer | vk::BufferUsageFlagBits::eShaderDeviceAddress}),
        .size = size};
    const auto needs = made.buffer.getMemoryRequirements();
    const auto typeWith = [&](vk::MemoryPropertyFlags more) {
      return memoryTypeOf(physical_, needs.memoryTypeBits, Property::eHostVisible | Property::eHostCoherent | more);
    };
    const vk::MemoryAllocateFlagsInfo addressable(vk::MemoryAllocateFlagBits::eDeviceAddress);
    made.memory = device_.allocateMemory(
        {needs.size, typeWith(Property::eHostCached).value_or(typeWith({}).value()), &addressable});
    made.buffer.bindMemory(*made.memory, 0);
    made.mapped = static_cast<char*>(made.memory.mapMemory(0, size));
    return made;
  }

  const Pipeline& pipelineFor(const Launch::Dispatch& dispatch) {
    const auto key = std::pair(dispatch.code, dispatch.specialization);
    if (const auto found = pipelines_.find(key); found != pipelines_.end()) return found->second;
    std::vector<vk::DescriptorSetLayoutBinding> bindings;
    for (const auto& [binding, buffer] : dispatch.bindings) bindings.emplace_back(binding, storageBuffer, 1, stage);
    std::vector<vk::SpecializationMapEntry> entries;
    std::vector<uint32_t> values;
    for (const auto& [number, bits] : dispatch.specialization) {
      entries.emplace_back(number, values.size() * sizeof bits, sizeof bits);
      values.push_back(bits);
    }
    Pipeline made;
    made.bindings = device_.createDescriptorSetLayout({{}, bindings});
    const vk::PushConstantRange push(stage, 0, limits_.maxPushConstantsSize);
    made.layout = device_.createPipelineLayout({{}, *made.bindings, push});
    const bool isWatched = describeDevice(physical_).software && !dispatch.watchedCode.empty();
    const auto module = device_.createShaderModule({{}, isWatched ? dispatch.watchedCode : dispatch.code});
    const vk::SpecializationInfo specialization(entries.size(), entries.data(), values.size() * sizeof values[0],
                                                values.data());
    made.pipeline =
        device_.createComputePipeline(nullptr, {{}, {{}, stage, *module, "main", &specialization}, *made.layout});
    const vk::DescriptorPoolSize size(storageBuffer, bindings.size() + 1);
    made.pool = device_.createDescriptorPool({vk::DescriptorPoolCreateFlagBits::eFreeDescriptorSet, 1, size});
    made.set = std::move(device_.allocateDescriptorSets({*made.pool, *made.bindings})[0]);
    return pipelines_.emplace(key, std::move(made)).first->second;
  }

  void submit(const Launch::Dispatch& dispatch, const Pipeline& pipeline, const Launch& launch) {
    for (const auto& [binding, buffer] : dispatch.bindings) {
      // The guard after it is in range, or the device would drop a stray write unseen.
      const size_t range = launch.buffers[buffer].size() - Launch::guardBytes * (dispatch.asksLengths ? 2 : 1);
      const vk::DescriptorBufferInfo part(*buffers_[buffer].buffer, Launch::guardBytes, std::max<size_t>(range, 1));
      device_.updateDescriptorSets(vk::WriteDescriptorSet(*pipeline.set, binding, 0, storageBuffer, {}, part), {});
    }
    std::string push = dispatch.push;
    for (const auto& [offset, buffer] : dispatch.addresses) {
      const uint64_t address = device_.getBufferAddress({*buffers_[buffer].buffer}) + Launch::guardBytes;
      std::memcpy(push.data() + offset, &address, sizeof address);
    }
    commands_.begin({vk::CommandBufferUsageFlagBits::eOneTimeSubmit});
    commands_.bindPipeline(vk::PipelineBindPoint::eCompute, *pipeline.pipeline);
    commands_.bindDescriptorSets(vk::PipelineBindPoint::eCompute, *pipeline.layout, 0, *pipeline.set, {});
    if (!push.empty())
      commands_.pushConstants<char>(*pipeline.layout, stage, 0, {static_cast<uint32_t>(push.size()), push.data()});
    commands_.dispatch(dispatch.groups[0], dispatch.groups[1], dispatch.groups[2]);
    finishAndWait(commands_, queue_);
  }

  const vk::raii::PhysicalDevice& physical_;
  Features features_;
  vk::PhysicalDeviceLimits limits_;
  std::string name_;
  vk::raii::Device device_ = nullptr;
  vk::raii::Queue queue_ = nullptr;
  vk::raii::CommandPool commandPool_ = nullptr;
  vk::raii::CommandBuffer commands_ = nullptr;
  std::vector<Buffer> buffers_;
  std::map<std::pair<std::vector<uint32_t>, std::vector<std::array<uint32_t, 2>>>, Pipeline> pipelines_;
};

}  // namespace

Landing launchHere(const Launch& launch) {
  static auto& launchers = *new std::map<int, Launcher>;  // drivers tear themselves down in no fixed order
  try {
    if (!launchers.contains(launch.device) && (launch.device < 0 || launch.device >= std::ssize(vulkanDevices())))
      throw Error("there is no Vulkan device {}", launch.device);
    return launchers.try_emplace(launch.device, physicalDevice(launch.device)).first->second.run(launch);
  } catch (const vk::DeviceLostError&) {
    throw;
  } catch (const std::exception& error) {
    return {messageOf(error)};
  }
}

}  // namespace ulp
