#pragma once

#include "engine/experiment/experiment.hpp"

namespace ulp {

inline constexpr std::string_view experimentExtension = ".ulpscope";

inline bool isExperimentPath(std::string_view path) { return lowerCase(path).ends_with(experimentExtension); }

/// One file with every tensor in it, and the op too if that is the user's own. A failure leaves the old file whole.
void saveExperiment(const std::filesystem::path& path, const Experiment& experiment);

Experiment openExperiment(const std::filesystem::path& path);

}  // namespace ulp
