#pragma once

#include "engine/experiment/experiment.hpp"

namespace ulp {

/// Writes the run's forward steps into `folder` as a shader to start from, with a description that runs it. Returns
/// that description's path. Throws an Error sooner than replace a file, since the user may have worked on it.
std::filesystem::path writeStarter(const std::filesystem::path& folder, const Experiment& experiment, const Run& run);

}  // namespace ulp
