#pragma once

#include "engine/vulkan/target.hpp"

namespace ulp {

/// One skeleton of generated shaders, at one width.
struct SelfTest {
  DType dtype;
  bool ofMatmul = false;
  bool operator<(const SelfTest& other) const {
    return std::pair(dtype, ofMatmul) < std::pair(other.dtype, other.ofMatmul);
  }
};

/// Runs a few formulas under strict math and on the CPU. Empty if they agree, else the first difference in words.
std::string faultIn(const SelfTest& test, const Target& target);

}  // namespace ulp
