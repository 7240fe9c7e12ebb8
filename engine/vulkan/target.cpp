#include "engine/vulkan/target.hpp"

#include <map>
#include <mutex>

#include "engine/vulkan/flaws.hpp"
#include "engine/vulkan/kernel.hpp"
#include "engine/vulkan/self_test.hpp"

namespace ulp {
namespace {

/// What is known of one device, for as long as it stays open.
class Findings {
 public:
  explicit Findings(const std::shared_ptr<Device>& device = {}) : device_(device) {}

  [[nodiscard]] bool areOf(const Target& target) const { return device_.lock() == target.device; }

  const Flaws& flaws(const Target& target, DType dtype) {
    if (!flaws_.contains(dtype)) flaws_.emplace(dtype, findFlaws(*target.device, dtype));
    return flaws_.at(dtype);
  }

  const std::string& fault(const Target& target, const SelfTest& test) {
    if (!faults_.contains(test)) faults_.emplace(test, faultIn(test, target));
    return faults_.at(test);
  }

 private:
  std::weak_ptr<Device> device_;
  std::map<DType, Flaws> flaws_;
  std::map<SelfTest, std::string> faults_;
};

std::set<SelfTest> selfTestsFor(const std::vector<Stage>& stages) {
  std::set<SelfTest> tests{{DType::F32}};
  for (const Stage& stage : stages)
    tests.insert({usesF64(stage) ? DType::F64 : DType::F32, stage.kind == StageKind::Matmul});
  return tests;
}

}  // namespace

Target openTarget(const VulkanOptions& options) {
  const std::vector<DeviceInfo> devices = vulkanDevices();
  const int index = options.device.value_or(0);
  if (index < 0 || index >= std::ssize(devices))
    throw Error("there is no Vulkan device {}; the last is {}", index, devices.size() - 1);
  if (!devices[index].unusable.empty())
    throw Error("the Vulkan device {} cannot be used: {}", devices[index].name, devices[index].unusable);
  return {devices[index], Device::open(index)};
}

Target examinedTarget(const VulkanOptions& options, const std::vector<Stage>& stages) {
  Target target = openTarget(options);
  const bool needsF64 = std::ranges::any_of(stages, usesF64);
  if (needsF64 && !target.info.hasF64) throw Error("the Vulkan device {} has no f64", target.info.name);

  static std::mutex mutex;
  static auto& known = *new std::map<int, Findings>;  // a thread may still be at work when the program exits
  const std::scoped_lock lock(mutex);
  Findings& findings = known[options.device.value_or(0)];
  if (!findings.areOf(target)) findings = Findings(target.device);

  const Flaws wide = needsF64 ? findings.flaws(target, DType::F64) : Flaws();
  if (!wide.empty() && !target.info.hasInt64)
    throw Error("the Vulkan device {} has inexact f64, and lacks the 64-bit integers to mend it", target.info.name);
  target.carefulGlsl = carefulGlsl(findings.flaws(target, DType::F32), wide);
  for (const SelfTest& test : selfTestsFor(stages)) {
    const std::string& fault = findings.fault(target, test);
    if (!fault.empty())
      throw Error("the Vulkan device {} is at fault, not the recipe: in its self-test, {}", target.info.name, fault);
  }
  return target;
}

}  // namespace ulp
