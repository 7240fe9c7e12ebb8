#pragma once

#include "app/options.hpp"
#include "engine/judge/report.hpp"

namespace ulp {

/// `run` and `check`, in two steps.
std::vector<RunResult> inspectionFor(const Command& command, const std::stop_token& stop = {});
Report describeResults(const Command& command, const std::vector<RunResult>& results);

Report huntReport(const Command& command);
Report describeHunt(const Command& command, const Hunt& found);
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
