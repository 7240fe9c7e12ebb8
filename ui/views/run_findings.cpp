#include "ui/views/run_findings.hpp"

#include <ranges>

#include "ui/plots/theme.hpp"

namespace ulp::ui {

using Series = Chart::Series;

std::vector<Series> valueSeries(const Curve& truth, const std::vector<PlottedRun>& runs) {
  std::vector<Series> series{{truth, lineColour(), Series::Style::Band}};
  for (int run = 0; run < std::ssize(runs); ++run) series.push_back({runs[run].values, runColour(run)});
  return series;
}

std::vector<Series> errorSeries(const std::vector<PlottedRun>& runs) {
  std::vector<Series> series;
  series.reserve(runs.size());
  for (int run = 0; run < std::ssize(runs); ++run)
    series.push_back({runs[run].errors, runColour(run), Series::Style::Dots});
  return series;
}

QString findingsText(const Snapshot& snapshot, const std::vector<std::string>& findings) {
  QStringList lines;
  for (int run = 0; run < std::ssize(findings); ++run) {
    if (findings[run].empty()) continue;
    lines << QString("<b style='color:%1'>%2: %3</b>&nbsp; %4")
                 .arg(runColour(run).name(), runLetter(run), qt(snapshot.describeRun(run)).toHtmlEscaped(),
                      qt(findings[run]).toHtmlEscaped());
  }
  return "<p style='margin-left:8px'>" + lines.join("<br>");
}

QString findingsText(const Snapshot& snapshot, const std::vector<PlottedRun>& runs) {
  return findingsText(snapshot, runs | std::views::transform(&PlottedRun::finding) | std::ranges::to<std::vector>());
}

}  // namespace ulp::ui
