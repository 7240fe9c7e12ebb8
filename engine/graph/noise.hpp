#pragma once

#include "engine/graph/node.hpp"

namespace ulp {

/// An f32 from 0 up to 1 for each element, which depends on its position and on `key` alone. It is made of exact
/// arithmetic on whole numbers, so every backend gives the same bits.
Expr uniformNoise(const Shape& shape, uint64_t key);

}  // namespace ulp
