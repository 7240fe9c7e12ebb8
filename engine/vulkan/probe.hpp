#pragma once

#include "engine/vulkan/executor.hpp"

namespace ulp {

/// What a GLSL `expression` in the floats a, b and c gives in an ordinary shader. `b` and `c` may be empty.
std::vector<float> probeDevice(const VulkanOptions& options, std::string_view expression, const std::vector<float>& a,
                               const std::vector<float>& b = {}, const std::vector<float>& c = {});

}  // namespace ulp
