#pragma once

#include <expected>

#include "engine/subject/subject.hpp"
#include "engine/vulkan/launch.hpp"

namespace ulp {

/// Runs it in the program ulpscope-shader-host, which is kept for the next launch unless this one crashes or hangs it.
/// Throws an Error if the device refuses it.
std::expected<Landing, Misconduct> launchApart(const Launch& launch, const std::stop_token& stop);

}  // namespace ulp
