#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace ulp {

/// A promise about floats of one width that a shader asks the driver to keep.
struct FloatControl {
  enum class Kind : uint8_t { KeepSubnormals, KeepSpecialValues, RoundToEven };
  Kind kind;
  uint32_t width;
};

std::vector<uint32_t> compileShader(const std::string& source, const std::vector<FloatControl>& controls);

/// Whether the shader has shuffles, and workgroups that subgroups of this size can fill.
bool shufflesWholeSubgroups(const std::vector<uint32_t>& code, uint32_t subgroupSize);

}  // namespace ulp
