#pragma once

#include "engine/diagnose/cut.hpp"
#include "engine/diagnose/inspection.hpp"

namespace ulp {

/// The problem cut down to the slice that the run's explanation is about. The run must have a `focus`.
Cut cutFor(const RunResult& result, const std::stop_token& stop = {});

/// The run on that slice alone.
Experiment experimentOn(const Cut& cut, const RunResult& result);

/// Writes into `folder` the slice that the run's explanation is about: its inputs, the run's output and the true one as
/// .npy files, a PyTorch script that shows the difference, and the same as an experiment. The script
/// passes if the verdict is `accepted` or better. Returns what it cut to.
std::string writeReproducer(const std::filesystem::path& folder, const Experiment& experiment, const RunResult& result,
                            Verdict accepted = Verdict::Imprecise, const std::stop_token& stop = {});

}  // namespace ulp
