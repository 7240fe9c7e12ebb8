#pragma once

#include "engine/vulkan/device.hpp"

namespace ulp {

/// What a GLSL `expression` in a, b and c gives in the device's own arithmetic, on floats or doubles.
/// `b` and `c` may be empty.
template <class Real = float>
std::vector<Real> probeDevice(Device& device, Math math, std::string_view expression, const std::vector<Real>& a,
                              const std::vector<Real>& b = {}, const std::vector<Real>& c = {});

}  // namespace ulp
