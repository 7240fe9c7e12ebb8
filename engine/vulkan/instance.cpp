#include "engine/vulkan/instance.hpp"

#include <mutex>
#include <span>

namespace ulp {
namespace {

std::mutex messageMutex;
std::vector<std::string> validationMessages;

VkBool32 recordMessage(VkDebugUtilsMessageSeverityFlagBitsEXT /*severity*/, VkDebugUtilsMessageTypeFlagsEXT /*type*/,
                       const VkDebugUtilsMessengerCallbackDataEXT* data, void* /*user*/) {
  const std::scoped_lock lock(messageMutex);
  validationMessages.emplace_back(data->pMessage);
  return VK_FALSE;
}

bool offers(const std::vector<vk::ExtensionProperties>& extensions, std::string_view name) {
  return std::ranges::any_of(
      extensions, [&](const vk::ExtensionProperties& extension) { return name == extension.extensionName.data(); });
}

template <class Properties>
Properties propertiesOf(const vk::raii::PhysicalDevice& device) {
  return device.getProperties2<vk::PhysicalDeviceProperties2, Properties>().template get<Properties>();
}

template <class Features>
Features featuresOf(const vk::raii::PhysicalDevice& device) {
  return device.getFeatures2<vk::PhysicalDeviceFeatures2, Features>().template get<Features>();
}

/// The least of three limits: on an allocation, on a buffer, and the size of the device's memory.
uint64_t largestAllocationOf(const vk::raii::PhysicalDevice& device) {
  const auto memory = device.getMemoryProperties();
  uint64_t bytes = 0;
  for (const vk::MemoryHeap& heap : std::span(memory.memoryHeaps.data(), memory.memoryHeapCount)) {
    if (heap.flags & vk::MemoryHeapFlagBits::eDeviceLocal) bytes = std::max(bytes, heap.size);
  }
  if (hasExtension(device, VK_KHR_MAINTENANCE_4_EXTENSION_NAME))
    bytes = std::min(bytes, propertiesOf<vk::PhysicalDeviceMaintenance4Properties>(device).maxBufferSize);
  return std::min(bytes, propertiesOf<vk::PhysicalDeviceMaintenance3Properties>(device).maxMemoryAllocationSize);
}

struct Instance {
  vk::raii::Context context;
  vk::raii::Instance instance = nullptr;
  vk::raii::DebugUtilsMessengerEXT messenger = nullptr;
  std::vector<vk::raii::PhysicalDevice> devices;  // best first

  Instance() {
    // MoltenVK is listed only for those who ask for portability.
    std::vector<const char*> extensions{VK_EXT_DEBUG_UTILS_EXTENSION_NAME};
    const bool portable =
        offers(context.enumerateInstanceExtensionProperties(), VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME);
    if (portable) extensions.push_back(VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME);
    const vk::ApplicationInfo application("Ulpscope", 1, nullptr, 0, VK_API_VERSION_1_2);
    const auto flags = portable ? vk::InstanceCreateFlagBits::eEnumeratePortabilityKHR : vk::InstanceCreateFlags();
    instance = context.createInstance({flags, &application, {}, extensions});
    using Severity = vk::DebugUtilsMessageSeverityFlagBitsEXT;
    messenger = instance.createDebugUtilsMessengerEXT(
        {{}, Severity::eWarning | Severity::eError, vk::DebugUtilsMessageTypeFlagBitsEXT::eValidation, recordMessage});
    devices = instance.enumeratePhysicalDevices();
    if (devices.empty()) throw std::runtime_error("it lists no device");
    std::ranges::stable_sort(devices, {}, [](const vk::raii::PhysicalDevice& device) {
      const DeviceInfo info = describeDevice(device);
      return std::tuple(!info.unusable.empty(), info.software,
                        device.getProperties().deviceType != vk::PhysicalDeviceType::eDiscreteGpu);
    });
  }
};

// Drivers and layers tear themselves down at exit in no fixed order, so the instance and its devices are never
// destroyed.
const Instance& sharedInstance() {
  try {
    static const Instance& instance = *new Instance;
    return instance;
  } catch (const std::runtime_error& error) {
    throw Error("no Vulkan driver was found ({}); install your GPU's driver, or mesa-vulkan-drivers", error.what());
  }
}

}  // namespace

const vk::raii::PhysicalDevice& physicalDevice(int index) { return sharedInstance().devices.at(index); }

bool hasExtension(const vk::raii::PhysicalDevice& device, std::string_view name) {
  return offers(device.enumerateDeviceExtensionProperties(), name);
}

std::optional<uint32_t> memoryTypeOf(const vk::raii::PhysicalDevice& device, uint32_t allowed,
                                     vk::MemoryPropertyFlags flags) {
  const auto memory = device.getMemoryProperties();
  for (uint32_t type = 0; type < memory.memoryTypeCount; ++type) {
    if ((allowed >> type & 1U) != 0 && (memory.memoryTypes[type].propertyFlags & flags) == flags) return type;
  }
  return std::nullopt;
}

uint32_t computeFamilyOf(const vk::raii::PhysicalDevice& device) {
  const auto families = device.getQueueFamilyProperties();
  uint32_t family = 0;
  while (!(families.at(family).queueFlags & vk::QueueFlagBits::eCompute)) ++family;
  return family;
}

DeviceInfo describeDevice(const vk::raii::PhysicalDevice& device) {
  const auto basics = device.getProperties();
  DeviceInfo info{basics.deviceName.data(), basics.deviceType == vk::PhysicalDeviceType::eCpu,
                  device.getFeatures().shaderFloat64 != 0, device.getFeatures().shaderInt64 != 0};
  if (basics.apiVersion < VK_API_VERSION_1_2) {
    info.unusable = "it lacks Vulkan 1.2";
    return info;
  }
  const auto subgroups = propertiesOf<vk::PhysicalDeviceSubgroupProperties>(device);
  info.largestAllocation = largestAllocationOf(device);
  info.subgroupSize = static_cast<int>(subgroups.subgroupSize);
  info.canShuffle = (subgroups.supportedOperations & vk::SubgroupFeatureFlagBits::eShuffle) &&
                    hasExtension(device, VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME) &&
                    featuresOf<vk::PhysicalDeviceSubgroupSizeControlFeatures>(device).computeFullSubgroups != 0;
  if (featuresOf<vk::PhysicalDeviceVulkan12Features>(device).bufferDeviceAddress == 0)
    info.unusable = "it lacks buffer device addresses";
  return info;
}

std::vector<FloatControl> strictControlsOf(const vk::raii::PhysicalDevice& device) {
  const auto offered = propertiesOf<vk::PhysicalDeviceFloatControlsProperties>(device);
  std::vector<FloatControl> controls;
  using Independence = vk::ShaderFloatControlsIndependence;
  // Widths that are not independent must have the same mode, so it is asked for all of them or for none.
  const auto add = [&](FloatControl::Kind kind, Independence independence, bool has16, bool has32, bool has64) {
    if (independence == Independence::eNone) has32 = has64 = has16 && has32 && has64;
    if (independence == Independence::e32BitOnly) has64 = has16 && has64;
    if (has64 && independence != Independence::eAll) controls.push_back({kind, 16});
    if (has32) controls.push_back({kind, 32});
    if (has64) controls.push_back({kind, 64});
  };
  add(FloatControl::Kind::KeepSubnormals, offered.denormBehaviorIndependence, offered.shaderDenormPreserveFloat16,
      offered.shaderDenormPreserveFloat32, offered.shaderDenormPreserveFloat64);
  add(FloatControl::Kind::KeepSpecialValues, Independence::eAll, offered.shaderSignedZeroInfNanPreserveFloat16,
      offered.shaderSignedZeroInfNanPreserveFloat32, offered.shaderSignedZeroInfNanPreserveFloat64);
  add(FloatControl::Kind::RoundToEven, offered.roundingModeIndependence, offered.shaderRoundingModeRTEFloat16,
      offered.shaderRoundingModeRTEFloat32, offered.shaderRoundingModeRTEFloat64);
  return controls;
}

void showWrites(const vk::raii::CommandBuffer& commands) {
  using Flag = vk::AccessFlagBits;
  using Step = vk::PipelineStageFlagBits;
  const vk::MemoryBarrier everything(Flag::eMemoryWrite, Flag::eMemoryRead | Flag::eMemoryWrite | Flag::eHostRead);
  commands.pipelineBarrier(Step::eAllCommands, Step::eAllCommands | Step::eHost, {}, everything, {}, {});
}

void finishAndWait(const vk::raii::CommandBuffer& commands, const vk::raii::Queue& queue) {
  showWrites(commands);
  commands.end();
  try {
    queue.submit(vk::SubmitInfo({}, {}, *commands));
  } catch (const vk::DeviceLostError&) {
    queue.waitIdle();  // the work counts as pending until a wait has returned
    throw;
  }
  queue.waitIdle();
}

std::vector<DeviceInfo> vulkanDevices() {
  std::vector<DeviceInfo> infos;
  for (const auto& device : sharedInstance().devices) infos.push_back(describeDevice(device));
  return infos;
}

std::vector<std::string> takeValidationMessages() {
  const std::scoped_lock lock(messageMutex);
  return std::exchange(validationMessages, {});
}

}  // namespace ulp
