#pragma once

#include "engine/vulkan/launch.hpp"

namespace ulp {

/// Runs a user's shaders in this process, which they may take down. A lost device ends it too.
Landing launchHere(const Launch& launch);

}  // namespace ulp
