#pragma once

#include <nlohmann/json.hpp>

#include "app/options.hpp"

namespace ulp {

using Json = nlohmann::ordered_json;

/// Every verb answers in both forms.
struct Report {
  std::string text;
  Json json;
  int exitCode = 0;
};

/// `run` and `check`.
Report judgeExperiment(const Command& command);

Report sweepReport(const Command& command);
Report edgesReport(const Command& command);

Report showTensor(const Command& command);
Report listOps(const Command& command);
Report listDevices(const Command& command);

Report describeTensor(const std::string& name, const Tensor& tensor);
/// Does nothing if `folder` is empty.
void saveTensor(const Experiment& experiment, const std::filesystem::path& folder, const std::string& name,
                const Tensor& tensor);

}  // namespace ulp
