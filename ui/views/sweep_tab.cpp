#include "ui/views/sweep_tab.hpp"

#include <cmath>

#include "ui/plots/theme.hpp"

namespace ulp::ui {

SweepTab::SweepTab(Session& session)
    : LiveView(session),
      knob_(choice("knob", tr("The setting of the first input to vary"), listOf(knobNames.words),
                   [this](int /*item*/) { refresh(); })),
      breaks_(named(new QLabel, "breaks")),
      chart_(new Chart("sweep")) {
  breaks_->setTextFormat(Qt::RichText);
  breaks_->setWordWrap(true);
  knob_->setMinimumContentsLength(7);
  auto* layout = new QVBoxLayout(this);
  layout->addWidget(row({{plainLabel(tr("Largest error against the input's")), 0},
                         {knob_, 0},
                         {new QWidget, 1},
                         {faintLabel(tr("Click a point to go there.")), 0}}));
  layout->addWidget(chart_, 1);
  layout->addWidget(breaks_);
  connect(chart_, &Chart::picked, this, [this](double octave) {
    if (curves_.empty()) return;
    const double setting =
        std::clamp(std::exp2(std::round(octave)), curves_[0].front().setting, curves_[0].back().setting);
    this->session().edit(knob_->currentText(),
                         [&](Experiment& experiment) { experiment = turned(experiment, knob(), setting); });
  });
}

void SweepTab::present(const Snapshot& snapshot, const Focus& /*focus*/) {
  const auto wanted = std::pair(snapshot.experiment, knob());
  if (std::exchange(swept_, wanted) != wanted) {
    curves_.clear();
    breaks_->setText(tr("Computing…"));
    job_.start(
        [this, wanted, shown = session().snapshot()](const std::stop_token& stop) {
          return [this, shown, curves = sweep(wanted.first, wanted.second, stop)] {
            curves_ = curves;
            presentCurves(*shown);
          };
        },
        [this](const std::exception& error) { breaks_->setText(QString(error.what()).toHtmlEscaped()); });
  }
  presentCurves(snapshot);
}

void SweepTab::presentCurves(const Snapshot& snapshot) {
  std::vector<Chart::Series> series;
  QStringList lines;
  for (int run = 0; run < std::ssize(curves_); ++run) {
    Curve& curve = series.emplace_back(Chart::Series{{}, runColour(run)}).curve;
    for (const SweepPoint& point : curves_[run]) {
      curve.positions.push_back(std::log2(point.setting));
      curve.values.push_back(point.maxUlps);
    }
    lines << QString("<b style='color:%1'>%2: %3</b>&nbsp; %4")
                 .arg(runColour(run).name(), runLetter(run), qt(snapshot.describeRun(run)),
                      qt(describeBreak(curves_[run], knob())));
  }
  if (!lines.empty()) breaks_->setText(lines.join("<br>"));
  chart_->showCurves(series, tr("log₂ of the %1; a mark on top is a NaN or an infinity").arg(knob_->currentText()),
                     tr("largest error in ULP"), true, -100);
}

}  // namespace ulp::ui
