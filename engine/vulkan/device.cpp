#include "engine/vulkan/device.hpp"

#include <cstring>
#include <deque>
#include <map>
#include <mutex>

#include "engine/cpu/executor.hpp"
#include "engine/tensor/stopwatch.hpp"
#include "engine/vulkan/instance.hpp"

namespace ulp {
namespace {

using Usage = vk::BufferUsageFlagBits;
using Property = vk::MemoryPropertyFlagBits;

constexpr size_t leastStagedBytes = size_t{1} << 20U;
constexpr size_t mostHeldBytes = size_t{1} << 30U;  // of inputs, beside those that a run is using
constexpr size_t parameterBytes = 16384;
constexpr size_t mostPipelines = 512;

Error failureOf(const vk::SystemError& error) {
  if (error.code() == vk::Result::eErrorDeviceLost)
    return Error("the Vulkan device was lost, as after a driver's reset; the next run opens it anew");
  if (error.code() == vk::Result::eErrorOutOfDeviceMemory || error.code() == vk::Result::eErrorOutOfHostMemory)
    return Error("the Vulkan device is out of memory");
  return Error("the Vulkan device failed: {}", error.what());
}

struct Allocation {
  vk::raii::DeviceMemory memory = nullptr;
  vk::raii::Buffer buffer = nullptr;
  void* mapped = nullptr;
};

class VulkanDevice : public Device {
 public:
  explicit VulkanDevice(const vk::raii::PhysicalDevice& physical)
      : physical_(physical), info_(describeDevice(physical)), strictControls_(strictControlsOf(physical)) {
    const uint32_t family = computeFamilyOf(physical);
    timestampBits_ = physical.getQueueFamilyProperties()[family].timestampValidBits;
    const float priority = 1;
    const vk::DeviceQueueCreateInfo queue({}, family, 1, &priority);
    const auto features = vk::PhysicalDeviceFeatures().setShaderFloat64(info_.hasF64).setShaderInt64(info_.hasInt64);
    auto newer = vk::PhysicalDeviceVulkan12Features().setBufferDeviceAddress(VK_TRUE);
    std::vector<const char*> extensions;
    if (hasExtension(physical, "VK_KHR_portability_subset")) extensions.push_back("VK_KHR_portability_subset");
    auto fullSubgroups = vk::PhysicalDeviceSubgroupSizeControlFeatures().setComputeFullSubgroups(VK_TRUE);
    if (info_.canShuffle) {
      extensions.push_back(VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME);
      newer.setPNext(&fullSubgroups);
    }
    device_ = physical.createDevice({{}, queue, {}, extensions, &features, &newer});
    queue_ = device_.getQueue(family, 0);
    commandPool_ = device_.createCommandPool({vk::CommandPoolCreateFlagBits::eResetCommandBuffer, family});
    commands_ = std::move(device_.allocateCommandBuffers({*commandPool_, vk::CommandBufferLevel::ePrimary, 1})[0]);
    timestamps_ = device_.createQueryPool({{}, vk::QueryType::eTimestamp, 2});

    parameters_ = makeAllocation(mostCommands * parameterBytes, Usage::eUniformBuffer, true);
    describeBindings();
  }

  [[nodiscard]] bool lost() const { return lost_; }

  std::unique_ptr<DeviceBuffer> allocate(size_t bytes) override {
    return guarded([&] { return std::make_unique<LocalBuffer>(*this, bytes); });
  }

  std::shared_ptr<DeviceBuffer> holding(const Tensor& tensor, DType dtype) override {
    {
      const std::scoped_lock lock(mutex_);
      std::erase_if(held_, [](const Held& one) { return one.storage.expired(); });
      for (const Held& one : held_) {
        if (one.storage.lock().get() == tensor.storage() && one.dtype == dtype) return one.buffer;
      }
    }
    const Tensor words = converted(tensor.viewed(Layout::rowMajor({tensor.storageSize()})), dtype);
    std::shared_ptr<DeviceBuffer> buffer = allocate(words.storageBytes());
    buffer->upload(words.storage(), words.storageBytes());
    const std::scoped_lock lock(mutex_);
    held_.emplace_front(tensor.watchStorage(), dtype, words.storageBytes(), buffer);
    size_t bytes = 0;
    std::erase_if(held_, [&](const Held& one) { return (bytes += one.bytes) > mostHeldBytes; });
    return buffer;
  }

  double submit(const std::vector<DeviceCommand>& commands) override {
    return guarded([&] {
      // Before any is recorded, since making room in the cache destroys pipelines.
      if (pipelines_.size() + commands.size() > mostPipelines) pipelines_.clear();
      std::vector<vk::Pipeline> pipelines;
      for (const DeviceCommand& command : commands) {
        const auto* run = std::get_if<ShaderRun>(&command);
        pipelines.push_back(run == nullptr ? vk::Pipeline() : pipelineFor(run->source, run->math));
      }
      const Stopwatch stopwatch;
      recordAndWait([&] {
        commands_.resetQueryPool(*timestamps_, 0, 2);
        if (timestampBits_ > 0) commands_.writeTimestamp(vk::PipelineStageFlagBits::eTopOfPipe, *timestamps_, 0);
        for (size_t index = 0; index < commands.size(); ++index) {
          if (index > 0) showWrites(commands_);
          record(commands[index], pipelines[index], index * parameterBytes);
        }
        if (timestampBits_ > 0) commands_.writeTimestamp(vk::PipelineStageFlagBits::eBottomOfPipe, *timestamps_, 1);
      });
      if (timestampBits_ == 0) return stopwatch.ms();
      const auto ticks =
          timestamps_.getResults<uint64_t>(0, 2, 16, 8, vk::QueryResultFlagBits::e64 | vk::QueryResultFlagBits::eWait)
              .second;
      const uint64_t elapsed = (ticks[1] - ticks[0]) & (~uint64_t{0} >> (64 - timestampBits_));
      return static_cast<double>(elapsed) * physical_.getProperties().limits.timestampPeriod * 1e-6;
    });
  }

 private:
  class LocalBuffer : public DeviceBuffer {
   public:
    LocalBuffer(VulkanDevice& owner, size_t bytes)
        : owner_(owner),
          allocation_(owner.makeAllocation(
              std::max<size_t>((bytes + 7) / 8 * 8, 8),
              Usage::eStorageBuffer | Usage::eShaderDeviceAddress | Usage::eTransferSrc | Usage::eTransferDst, false)) {
    }

    [[nodiscard]] uint64_t address() const override { return owner_.device_.getBufferAddress({*allocation_.buffer}); }

    void upload(const std::byte* data, size_t bytes) override {
      inPieces(bytes, [&](size_t at, size_t count) {
        std::memcpy(owner_.staging_.mapped, data + at, count);
        owner_.recordAndWait([&] {
          owner_.commands_.copyBuffer(*owner_.staging_.buffer, *allocation_.buffer, vk::BufferCopy(0, at, count));
        });
      });
    }

    void download(std::byte* data, size_t bytes) override {
      inPieces(bytes, [&](size_t at, size_t count) {
        owner_.recordAndWait([&] {
          owner_.commands_.copyBuffer(*allocation_.buffer, *owner_.staging_.buffer, vk::BufferCopy(at, 0, count));
        });
        std::memcpy(data + at, owner_.staging_.mapped, count);
      });
    }

    [[nodiscard]] vk::Buffer handle() const { return *allocation_.buffer; }

   private:
    void inPieces(size_t bytes, const std::function<void(size_t, size_t)>& move) {
      const size_t piece = std::min<size_t>(bytes, mostStagedBytes);
      for (size_t at = 0; at < bytes; at += piece) {
        owner_.guarded([&] {
          owner_.growStaging(piece);
          move(at, std::min(piece, bytes - at));
        });
      }
    }

    VulkanDevice& owner_;
    Allocation allocation_;
  };

  struct Held {
    std::weak_ptr<std::byte> storage;
    DType dtype;
    size_t bytes;
    std::shared_ptr<DeviceBuffer> buffer;
  };

  void growStaging(size_t bytes) {
    if (bytes <= stagingBytes_) return;
    const size_t size = std::bit_ceil(std::max(bytes, leastStagedBytes));
    Allocation larger = makeAllocation(size, Usage::eTransferSrc | Usage::eTransferDst, true);
    std::swap(staging_, larger);
    stagingBytes_ = size;
  }

  void record(const DeviceCommand& command, vk::Pipeline pipeline, uint32_t parametersAt) {
    const auto* run = std::get_if<ShaderRun>(&command);
    if (run == nullptr)
      return commands_.fillBuffer(dynamic_cast<LocalBuffer&>(*std::get<DeviceBuffer*>(command)).handle(), 0,
                                  VK_WHOLE_SIZE, 0);
    std::memcpy(static_cast<std::byte*>(parameters_.mapped) + parametersAt, run->parameters.data(),
                run->parameters.size() * sizeof(uint32_t));
    commands_.bindPipeline(vk::PipelineBindPoint::eCompute, pipeline);
    commands_.bindDescriptorSets(vk::PipelineBindPoint::eCompute, *layout_, 0, *bindings_, parametersAt);
    commands_.pushConstants<int32_t>(*layout_, vk::ShaderStageFlagBits::eCompute, 0, run->dispatch.part);
    commands_.dispatch(run->dispatch.groups, 1, 1);
  }

  template <class Work>
  std::invoke_result_t<Work> guarded(Work work) {
    const std::scoped_lock lock(mutex_);
    try {
      return work();
    } catch (const vk::SystemError& error) {
      lost_ = lost_ || error.code() == vk::Result::eErrorDeviceLost;
      throw failureOf(error);
    }
  }

  Allocation makeAllocation(size_t bytes, vk::BufferUsageFlags usage, bool onHost) {
    Allocation result;
    result.buffer = device_.createBuffer({{}, bytes, usage});
    const auto needs = result.buffer.getMemoryRequirements();

    const vk::MemoryPropertyFlags required =
        onHost ? Property::eHostVisible | Property::eHostCoherent : Property::eDeviceLocal;
    const auto typeWith = [&](vk::MemoryPropertyFlags flags) {
      return memoryTypeOf(physical_, needs.memoryTypeBits, flags);
    };
    const auto cached = typeWith(required | Property::eHostCached);  // reading uncached memory back is very slow
    const vk::MemoryAllocateFlagsInfo addressable(vk::MemoryAllocateFlagBits::eDeviceAddress);
    result.memory = device_.allocateMemory(
        {needs.size, onHost && cached ? *cached : typeWith(required).value(), onHost ? nullptr : &addressable});
    result.buffer.bindMemory(*result.memory, 0);
    if (onHost) result.mapped = result.memory.mapMemory(0, bytes);
    return result;
  }

  void describeBindings() {
    const vk::DescriptorSetLayoutBinding binding(0, vk::DescriptorType::eUniformBufferDynamic, 1,
                                                 vk::ShaderStageFlagBits::eCompute);
    bindingLayout_ = device_.createDescriptorSetLayout({{}, binding});
    const vk::PushConstantRange part(vk::ShaderStageFlagBits::eCompute, 0, sizeof(Dispatch::part));
    layout_ = device_.createPipelineLayout({{}, *bindingLayout_, part});
    const vk::DescriptorPoolSize size(vk::DescriptorType::eUniformBufferDynamic, 1);
    descriptorPool_ = device_.createDescriptorPool({vk::DescriptorPoolCreateFlagBits::eFreeDescriptorSet, 1, size});
    bindings_ = std::move(device_.allocateDescriptorSets({*descriptorPool_, *bindingLayout_})[0]);
    const vk::DescriptorBufferInfo buffer(*parameters_.buffer, 0, parameterBytes);
    device_.updateDescriptorSets(
        vk::WriteDescriptorSet(*bindings_, 0, 0, vk::DescriptorType::eUniformBufferDynamic, {}, buffer), {});
  }

  vk::Pipeline pipelineFor(const std::string& source, Math math) {
    if (const auto found = pipelines_.find({source, math}); found != pipelines_.end()) return *found->second;

    const auto code = compileShader(source, math == Math::Strict ? strictControls_ : std::vector<FloatControl>());
    const auto module = device_.createShaderModule({{}, code});
    vk::PipelineShaderStageCreateInfo stage({}, vk::ShaderStageFlagBits::eCompute, *module, "main");
    // Unless asked, a driver may run fewer lanes than gl_SubgroupSize, as Intel's does, and shuffles read dead ones.
    if (info_.canShuffle && shufflesWholeSubgroups(code, info_.subgroupSize))
      stage.setFlags(vk::PipelineShaderStageCreateFlagBits::eRequireFullSubgroups);
    auto pipeline = device_.createComputePipeline(nullptr, {{}, stage, *layout_});
    return *pipelines_.emplace(std::pair(source, math), std::move(pipeline)).first->second;
  }

  void recordAndWait(const std::function<void()>& recordAll) {
    commands_.begin({vk::CommandBufferUsageFlagBits::eOneTimeSubmit});
    recordAll();
    finishAndWait(commands_, queue_);
  }

  const vk::raii::PhysicalDevice& physical_;
  DeviceInfo info_;
  vk::raii::Device device_ = nullptr;
  vk::raii::Queue queue_ = nullptr;
  vk::raii::CommandPool commandPool_ = nullptr;
  vk::raii::CommandBuffer commands_ = nullptr;
  vk::raii::QueryPool timestamps_ = nullptr;
  Allocation staging_;
  size_t stagingBytes_ = 0;
  Allocation parameters_;
  vk::raii::DescriptorSetLayout bindingLayout_ = nullptr;
  vk::raii::PipelineLayout layout_ = nullptr;
  vk::raii::DescriptorPool descriptorPool_ = nullptr;
  vk::raii::DescriptorSet bindings_ = nullptr;
  std::map<std::pair<std::string, Math>, vk::raii::Pipeline> pipelines_;
  std::deque<Held> held_;  // the newest first
  std::vector<FloatControl> strictControls_;
  uint32_t timestampBits_ = 0;
  std::atomic<bool> lost_ = false;
  std::mutex mutex_;
};

}  // namespace

std::shared_ptr<Device> Device::open(int index) {
  static std::mutex mutex;
  static auto& opened = *new std::map<int, std::shared_ptr<VulkanDevice>>;
  const std::scoped_lock lock(mutex);
  auto& device = opened[index];
  try {
    if (!device || device->lost()) device = std::make_shared<VulkanDevice>(physicalDevice(index));
  } catch (const vk::SystemError& error) {
    throw failureOf(error);
  }
  return device;
}

}  // namespace ulp
