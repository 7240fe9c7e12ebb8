#pragma once

#include <cstddef>
#include <memory>

namespace ulp {

using Memory = std::shared_ptr<std::byte>;

/// Uninitialised, aligned for any SIMD target, and readable for a block of 16 doubles past its end. Throws an Error if
/// the memory is not at hand.
Memory allocate(size_t bytes);

/// Throws that Error beforehand, for memory that a container is about to take.
void checkMemory(size_t bytes);

}  // namespace ulp
