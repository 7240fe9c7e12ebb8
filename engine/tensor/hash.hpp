#pragma once

#include <cstdint>

namespace ulp {

/// The SplitMix64 finaliser. Hashing a counter lets any thread make any element.
inline uint64_t mixed(uint64_t bits) {
  bits = (bits ^ (bits >> 30U)) * 0xBF58476D1CE4E5B9U;
  bits = (bits ^ (bits >> 27U)) * 0x94D049BB133111EBU;
  return bits ^ (bits >> 31U);
}

}  // namespace ulp
