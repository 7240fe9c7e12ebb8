#pragma once

#include <bit>
#include <vector>

namespace ulp {

/// Every subset of `count` things but the empty one, as a bit for each thing, in groups of rising size.
inline std::vector<std::vector<unsigned>> subsetsBySize(size_t count) {
  std::vector<std::vector<unsigned>> groups(count);
  for (unsigned chosen = 1; chosen < 1U << count; ++chosen) groups[std::popcount(chosen) - 1].push_back(chosen);
  return groups;
}

}  // namespace ulp
