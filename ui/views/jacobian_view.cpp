#include "ui/views/jacobian_view.hpp"

#include "ui/plots/figure.hpp"
#include "ui/plots/theme.hpp"

namespace ulp::ui {

JacobianView::JacobianView(Session& session)
    : LiveView(session),
      got_(new HeatMap(*this, "jacobian run")),
      truth_(new HeatMap(*this, "jacobian reference")),
      entry_(wrappedLabel("jacobian entry")),
      finding_(wrappedLabel("finite differences")),
      differences_(new Chart("differences")) {
  auto* layout = new QVBoxLayout(this);
  layout->addWidget(row({{got_, 1}, {truth_, 1}}), 5);
  layout->addWidget(entry_);
  layout->addWidget(differences_, 3);
  layout->addWidget(finding_);
}

void JacobianView::look(const std::function<void(Focus&)>& change) {
  change(own_);
  presentMaps();
}

void JacobianView::present(const Snapshot& snapshot, const Focus& selected) {
  if (!snapshot.runs[selected.run].result.hasGradients()) return;
  Focus focus = selected;
  focus.output = std::max(focus.output, snapshot.firstGradient());
  const size_t output = snapshot.outputAt(focus);
  const auto shown = session().snapshot();
  own_.logColours = focus.logColours;
  own_.run = focus.run;
  own_.exposure = focus.exposure;
  source_ = qt(snapshot.runs[focus.run].outputs[output].name).mid(1);
  Figure::setCaption(*this, tr("%1: the slope of y by %2 on one slice").arg(qt(snapshot.experiment.op->name), source_));
  mapsJob_.start(
      [=, this](const std::stop_token& stop) {
        return [this, jacobian = jacobianAt(shown->runs[focus.run].result, output, focus.element, stop)] {
          jacobian_ = jacobian;
          own_.element = jacobian.selected;
          presentMaps();
        };
      },
      [this](const std::exception& error) {
        jacobian_ = {};
        presentMaps();
        entry_->setText(qt(messageOf(error)));
      });

  const RunResult& result = snapshot.runs[focus.run].result;
  differencesJob_.cancel();
  presentDifferences({.finding = "Finite differences need a run whose steps are known."}, *result.arithmetic.storage);
  if (!result.program || result.outputs[output].size() == 0) return;
  finding_->setText(tr("Computing…"));
  differencesJob_.start(
      [=, this, element = snapshot.elementAt(focus)](const std::stop_token& stop) {
        const RunResult& own = shown->runs[focus.run].result;
        return [this, check = checkGradient(own, output, element, stop), storage = *own.arithmetic.storage] {
          presentDifferences(check, storage);
        };
      },
      [this](const std::exception& error) { finding_->setText(qt(messageOf(error))); });
}

void JacobianView::presentMaps() {
  const auto& [got, truth, origin, selected] = jacobian_;
  const Summary range = truth ? summarise(truth) : Summary();
  const QStringList axes{tr("y's slice"), tr("%1's slice").arg(source_)};
  if (truth) own_.element = clampedTo(own_.element, truth.shape());
  got_->present({tr("%1: ∂y / ∂%2").arg(runLetter(own_.run), source_),
                 runColour(own_.run),
                 got,
                 {},
                 range,
                 tr("This run has no backward steps."),
                 false,
                 axes,
                 origin});
  truth_->present(
      {tr("reference ∂y / ∂%1").arg(source_), {}, truth, {}, range, tr("The slice is empty."), false, axes, origin});
  if (!truth) return entry_->clear();
  const int64_t cell = ravel(own_.element, truth.shape());
  entry_->setText(
      qt(fmt::format("The slope of position {} by position {} is {}{}.", origin[0] + own_.element[0],
                     origin[1] + own_.element[1], trueDecimal(got ? got.dtype() : DType::F32, truth.at(cell)),
                     got ? "; the run gives " + shortestDecimal(got.dtype(), got.at(cell)) : "")));
}

void JacobianView::presentDifferences(const FiniteDifferences& check, DType storage) {
  using Series = Chart::Series;
  std::vector<Series> series{
      {curveOverOctaves(check.steps, check.wideGaps), faintColour(), Series::Style::Line, tr("forward steps in f64")}};
  if (storage != DType::F64)
    series.push_back({curveOverOctaves(check.steps, check.ownGaps), runColour(own_.run), Series::Style::Line,
                      tr("in %1").arg(qt(nameOf(storage)))});
  differences_->setVisible(std::ranges::any_of(check.wideGaps, [](double gap) { return qIsFinite(gap); }));
  differences_->showCurves(series, {tr("step of the central difference; the gap is to the run's gradient"),
                                    tr("gap"),
                                    check.leastGap,
                                    {},
                                    Chart::Scale::Octaves});
  finding_->setText(qt(check.finding));
}

}  // namespace ulp::ui
