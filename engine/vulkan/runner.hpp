#pragma once

#include "engine/vulkan/target.hpp"

namespace ulp {

/// Writes the plan's shaders and uploads its inputs.
std::unique_ptr<Executable> prepareOnTarget(Plan plan, const Target& target, const VulkanOptions& options);

}  // namespace ulp
