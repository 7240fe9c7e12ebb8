#include "ui/views/sweep_tab.hpp"

#include <QStandardItemModel>

#include "ui/plots/figure.hpp"
#include "ui/plots/theme.hpp"
#include "ui/views/run_findings.hpp"

namespace ulp::ui {
namespace {

constexpr std::array<double, 4> reaches{4, 16, 128, infinity};

}  // namespace

SweepTab::SweepTab(Session& session)
    : LiveView(session),
      hint_(hintLabel(tr("Click a point to go there."))),
      breaks_(wrappedLabel("breaks")),
      values_(new Chart("swept values")),
      errors_(new Chart("sweep")) {
  const auto again = [this](int /*item*/) { refresh(); };
  knob_ =
      choice("knob", tr("What to vary in the first input. x is for elementwise ops"), listOf(knobNames.words), again);
  derivative_ = choice("derivative shown", tr("The function, or a derivative by its backward steps"),
                       {tr("value"), tr("first derivative"), tr("second derivative")}, again);
  reach_ = choice("reach", tr("How far x goes"), {"±4", "±16", "±128", tr("every value")}, again);
  reach_->setCurrentIndex(1);
  for (QComboBox* box : {knob_, derivative_, reach_}) box->setSizeAdjustPolicy(QComboBox::AdjustToContents);
  breaks_->setTextFormat(Qt::RichText);
  auto* layout = new QVBoxLayout(this);
  layout->addWidget(Figure::asHint(row({{plainLabel(tr("Error against")), 0},
                                        {knob_, 0},
                                        {derivative_, 0},
                                        {reach_, 0},
                                        {new QWidget, 1},
                                        {hint_, 0}})));
  layout->addWidget(values_, 1);
  layout->addWidget(errors_, 1);
  layout->addWidget(Figure::asLegend(breaks_));
  connect(errors_, &Chart::picked, this, [this](double place) {
    if (curves_.empty()) return;
    const double setting = errors_->readingAt(place);
    this->session().edit(knob_->currentText(),
                         [&](Experiment& experiment) { experiment = turned(experiment, request_.knob, setting); });
  });
}

void SweepTab::present(const Snapshot& snapshot, const Focus& /*focus*/) {
  const bool elementwise = isElementwise(snapshot.experiment);
  const auto overX = static_cast<int>(Knob::Value);
  dynamic_cast<QStandardItemModel&>(*knob_->model()).item(overX)->setEnabled(elementwise);
  const bool newOp = request_.experiment.runs.empty() || request_.experiment.op->name != snapshot.experiment.op->name;
  if (newOp && elementwise && !snapshot.experiment.op->isOpen) knob_->setCurrentIndex(overX);
  if (!elementwise && knob_->currentIndex() == overX) knob_->setCurrentIndex(0);
  const bool derivable = snapshot.experiment.op->has("derivative");
  const Request wanted{snapshot.experiment, static_cast<Knob>(knob_->currentIndex()),
                       derivable ? derivative_->currentIndex() : 0, reaches.at(reach_->currentIndex())};
  const bool overValues = wanted.knob == Knob::Value;
  derivative_->setVisible(overValues && derivable);
  reach_->setVisible(overValues);
  hint_->setVisible(!overValues);
  Figure::setCaption(*this, tr("%1: error against %2").arg(qt(snapshot.experiment.op->name), knob_->currentText()));
  values_->setVisible(overValues && std::isfinite(wanted.reach));
  if (std::exchange(request_, wanted) != wanted) start();
  overValues ? presentValues() : presentSettings();
}

void SweepTab::start() {
  curves_.clear();
  valueSweeps_.clear();
  breaks_->setText(tr("Computing…"));
  const auto work = [this, request = request_](const std::stop_token& stop,
                                               const Progress& progress) -> LatestJob::Delivery {
    if (request.knob != Knob::Value) {
      return [this, curves = sweep(request.experiment, request.knob, stop, progress)] {
        curves_ = curves;
        refresh();
      };
    }
    std::vector<ValueSweep> sweeps;
    for (const Run& run : request.experiment.runs)
      sweeps.push_back(sweepValues(request.experiment, run, request.derivative, request.reach, stop));
    return [this, sweeps] {
      valueSweeps_ = sweeps;
      refresh();
    };
  };
  task_.start(work, [this](const std::exception& error) {
    request_.experiment.inputs.clear();  // so that the next look starts it again
    breaks_->setText(qt(messageOf(error)).toHtmlEscaped());
  });
}

void SweepTab::presentSettings() {
  const int chosen = session().focus().run;
  std::vector<Chart::Series> series;
  std::vector<std::string> findings;
  const std::vector<double> settings = settingsOf(request_.experiment, request_.knob);
  for (int run = 0; run < std::ssize(curves_); ++run) {
    Curve errors;
    Curve budgets;
    for (const SweepPoint& point : curves_[run]) {
      const auto add = [&](Curve& curve, double value) {
        curve.positions.push_back(static_cast<double>(std::ranges::find(settings, point.setting) - settings.begin()));
        curve.values.push_back(value);
      };
      if (point.failure.empty()) add(errors, point.special.value_or(point.largest.ulps));
      if (std::isfinite(point.budgetUlps)) add(budgets, point.budgetUlps);
    }
    series.push_back({errors, runColour(run)});
    if (run == chosen) series.push_back({budgets, faintColour(), Chart::Series::Style::Dashed});
    findings.push_back(describeBreak(curves_[run], request_.knob));
  }
  presentFindings(findings);
  Chart::Frame frame{
      .across = tr("%1; dashed, the budget at %2's worst element").arg(knob_->currentText(), runLetter(chosen)),
      .up = tr("largest error in ULP"),
      .leastLogarithmic = Chart::leastUlps,
      .scale = Chart::Scale::Listed};
  for (const double setting : settings) frame.list.emplace_back(setting, qt(describeSetting(setting)));
  errors_->showCurves(series, frame);
}

void SweepTab::presentValues() {
  using Style = Chart::Series::Style;
  const int chosen = session().focus().run;
  std::vector<Chart::Series> values;
  std::vector<Chart::Series> errors;
  std::vector<std::string> findings;
  if (chosen < std::ssize(valueSweeps_)) {
    values.push_back({valueSweeps_[chosen].truth, lineColour(), Style::Backdrop});
    errors.push_back({valueSweeps_[chosen].budget, faintColour(), Style::Dashed});
  }
  for (int run = 0; run < std::ssize(valueSweeps_); ++run) {
    values.push_back({valueSweeps_[run].values, runColour(run)});
    errors.push_back({valueSweeps_[run].ulps, runColour(run), Style::Dots});
    findings.push_back(valueSweeps_[run].finding);
  }
  presentFindings(findings);
  const Chart::Scale scale = std::isfinite(request_.reach) ? Chart::Scale::Linear : Chart::Scale::Asinh;
  values_->showCurves(values, {{}, derivative_->itemText(request_.derivative), {}, {}, scale});
  errors_->showCurves(
      errors,
      {tr("x; dashed, the budget of %1").arg(runLetter(chosen)), tr("error in ULP"), Chart::leastUlps, {}, scale});
}

void SweepTab::presentFindings(const std::vector<std::string>& findings) {
  if (!findings.empty()) breaks_->setText(findingsText(*session().snapshot(), findings));
}

}  // namespace ulp::ui
