#include "ui/views/running_view.hpp"

#include "engine/search/running_result.hpp"
#include "ui/plots/figure.hpp"
#include "ui/plots/theme.hpp"
#include "ui/views/controls.hpp"
#include "ui/views/run_findings.hpp"

namespace ulp::ui {

RunningView::RunningView(Session& session)
    : LiveView(session),
      values_(new Chart("running values")),
      errors_(new Chart("running errors")),
      findings_(new LiveText("running findings", font())) {
  auto* layout = new QVBoxLayout(this);
  layout->setContentsMargins({});
  layout->setSpacing(2);
  layout->addWidget(values_, 3);
  layout->addWidget(errors_, 2);
  layout->addWidget(Figure::asLegend(findings_));
}

void RunningView::present(const Snapshot& snapshot, const Focus& focus) {
  if (!hasRunningResult(snapshot.runs[focus.run].result)) return job_.cancel();
  job_.start(
      [=, this, shown = session().snapshot()](const std::stop_token& stop) {
        return [=, this, running = runningResultOf(shown->results(), focus.run, focus.element, stop)] {
          values_->showCurves(valueSeries(running.truth, running.runs),
                              {.up = tr("%1 so far").arg(qt(shown->experiment.op->name))});
          errors_->showCurves(errorSeries(running.runs),
                              {tr("terms of the selected slice"), tr("ULP off"), Chart::leastUlps});
          findings_->showHtml(findingsText(*shown, running.runs));
        };
      },
      complaint());
}

}  // namespace ulp::ui
