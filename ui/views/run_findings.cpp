#include "ui/views/run_findings.hpp"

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

QString findingsText(const Snapshot& snapshot, const std::vector<PlottedRun>& runs) {
  QStringList lines;
  for (int run = 0; run < std::ssize(runs); ++run) {
    if (runs[run].finding.empty()) continue;
    lines << QString("<b style='color:%1'>%2: %3</b>&nbsp; %4")
                 .arg(runColour(run).name(), runLetter(run), qt(snapshot.describeRun(run)).toHtmlEscaped(),
                      qt(runs[run].finding).toHtmlEscaped());
  }
  return "<p style='margin-left:8px'>" + lines.join("<br>");
}

}  // namespace ulp::ui
