#pragma once

#include "engine/judge/result.hpp"

namespace ulp {

/// Why two runs of ours differ at `element` of an output: the first step at which they part, and the fewest changes of
/// settings that were found, by trying, to make the whole output identical. Empty unless both have steps.
std::string explainParting(const RunResult& first, const RunResult& second, size_t output, int64_t element,
                           const std::stop_token& stop = {});

}  // namespace ulp
