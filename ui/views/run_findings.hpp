#pragma once

#include "engine/search/trial.hpp"
#include "ui/models/snapshot.hpp"
#include "ui/plots/chart.hpp"

// Runs that were tried on other inputs, as series and text in their colours.

namespace ulp::ui {

std::vector<Chart::Series> valueSeries(const Curve& truth, const std::vector<PlottedRun>& runs);
std::vector<Chart::Series> errorSeries(const std::vector<PlottedRun>& runs);

/// As HTML, a line for each run that has a finding.
QString findingsText(const Snapshot& snapshot, const std::vector<std::string>& findings);
QString findingsText(const Snapshot& snapshot, const std::vector<PlottedRun>& runs);

}  // namespace ulp::ui
