#pragma once

#include "engine/vulkan/executor.hpp"

namespace ulp {

/// What a Vulkan device's own f32 arithmetic does in an ordinary shader, measured on the spot.
struct ReportCard {
  struct Accuracy {
    std::string function;
    std::string range;    ///< that was sampled
    std::string allowed;  ///< by the Vulkan specification
    double maxUlps = 0;
    double at = 0;
    double share = 0;  ///< the most of its allowance that any sample used

    [[nodiscard]] std::string usage() const {
      return fmt::format("{:.0f}%{}", 100 * share, share > 1 ? ", too much" : "");
    }
  };

  struct Habit {
    std::string key;
    std::string question;
    std::string answer;
    std::string evidence;
  };

  DeviceInfo device;
  std::vector<Accuracy> accuracies;
  std::vector<Habit> habits;
};

ReportCard measureDevice(const VulkanOptions& options);

}  // namespace ulp
