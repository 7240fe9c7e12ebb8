#pragma once

#include "engine/vulkan/user_shader.hpp"

namespace ulp {

/// Reads valid SPIR-V. Throws if it needs anything but storage buffers in set 0.
UserShader reflect(std::vector<uint32_t> code);

}  // namespace ulp
