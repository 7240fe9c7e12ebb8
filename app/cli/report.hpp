#pragma once

#include "app/options.hpp"
#include "engine/judge/report.hpp"

namespace ulp {

/// `run` and `check`.
Report judgeExperiment(const Command& command);

Report huntReport(const Command& command);
Report sweepReport(const Command& command);
Report edgesReport(const Command& command);

Report showTensor(const Command& command);
Report listOps(const Command& command);
Report listDevices(const Command& command);

/// Every input of the problem, as NAME.npy.
void saveInputs(const Problem& problem, const std::filesystem::path& folder);

/// Does nothing if `folder` is empty.
void saveTensor(const Experiment& experiment, const std::filesystem::path& folder, const std::string& name,
                const Tensor& tensor, std::optional<IntegerType> integers = {});

}  // namespace ulp
