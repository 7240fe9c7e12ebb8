#pragma once

#include "engine/diagnose/inspection.hpp"
#include "engine/search/progress.hpp"

namespace ulp {

/// One op on a Vulkan device, judged against the true value.
struct DeviceTrial {
  std::string label;  ///< "softmax, f16 [2, 3]"
  std::optional<Verdict> verdict;
  std::string explanation;  ///< or why it did not run
  double ms = 0;
  /// How much of a copy's speed it has, counting each input and result once. Only for ops that wait for memory.
  std::optional<double> shareOfCopy;

  [[nodiscard]] bool passes() const { return verdict && verdict <= Verdict::Imprecise; }
};

/// Every op with its gradients on a small input, and a few of them in each of the usual dtypes.
std::vector<DeviceTrial> checkOpsOn(const VulkanOptions& options, const Progress& progress);

/// A copy first, and then common ops on inputs that are large for the device.
std::vector<DeviceTrial> timeOpsOn(const VulkanOptions& options, const Progress& progress);

}  // namespace ulp
