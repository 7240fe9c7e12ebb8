#pragma once

#include "engine/judge/result.hpp"

namespace ulp {

/// Says that `output` came in the shape `given`, and which axes would have made that right.
std::string describeMisshapen(const Setting& setting, size_t output, const Shape& given);

}  // namespace ulp
