#include "ui/views/plot_view.hpp"

#include <QPushButton>

#include "ui/plots/figure.hpp"
#include "ui/plots/theme.hpp"
#include "ui/views/run_findings.hpp"

namespace ulp::ui {

PlotView::PlotView(Session& session)
    : LiveView(session),
      low_(entry("plot from", tr("Where the plot starts. Drag it to move, and turn the wheel to zoom"),
                 [this](const auto&) { takeTypedRange(); })),
      high_(entry("plot to", tr("Where the plot ends"), [this](const auto&) { takeTypedRange(); })),
      axis_(choice("plot axis", tr("The scale of the horizontal axis"), {tr("linear"), tr("log")},
                   [this](int item) { moveTo(stretch_.withScale(item == 1)); })),
      scale_(choice("plot error", tr("How to show the error. A ULP is the gap between two neighbouring floats"),
                    listOf(errorScaleNames.words), [this](int /*item*/) { refresh(); })),
      fault_(faultLabel("plot fault")),
      values_(new Chart("plot values")),
      errors_(new Chart("plot errors")),
      findings_(new LiveText("plot findings", font())) {
  for (QComboBox* box : {axis_, scale_}) box->setSizeAdjustPolicy(QComboBox::AdjustToContents);
  QPushButton* use =
      pushButton("plot as input", tr("Judge"),
                 tr("Make these samples the input, to get their verdict, steps and cures"), [this] { useAsInput(); });
  auto* layout = new QVBoxLayout(this);
  layout->setSpacing(2);
  layout->addWidget(Figure::asHint(row({{faintLabel(tr("from")), 0},
                                        {low_, 1},
                                        {faintLabel(tr("to")), 0},
                                        {high_, 1},
                                        {axis_, 0},
                                        {scale_, 0},
                                        {use, 0}})));
  layout->addWidget(fault_);
  layout->addWidget(values_, 3);
  layout->addWidget(errors_, 2);
  layout->addWidget(Figure::asLegend(findings_));
  for (const Chart* chart : {values_, errors_}) connect(chart, &Chart::moved, this, &PlotView::moveTo);
}

void PlotView::moveTo(const Stretch& stretch) {
  if (!isVisible()) input_.reset();  // a saved range, which the new input must not replace
  stretch_ = stretch;
  refresh();
}

void PlotView::takeTypedRange() {
  try {
    moveTo(Stretch::parse(low_->text().toStdString(), high_->text().toStdString(), stretch_.logarithmic));
  } catch (const Error& error) {
    showFault(fault_, error.what());
  }
}

void PlotView::useAsInput() {
  const std::vector<double> samples = samplesOf(stretch_);
  input_.reset();
  session().edit(tr("input"), [&](Experiment& experiment) {
    experiment.inputs[variable_] = {Tensor(DType::F64, {std::ssize(samples)}, samples)};
  });
}

void PlotView::present(const Snapshot& snapshot, const Focus& focus) {
  const auto variable = variableOf(snapshot.runs[focus.run].result);
  if (!variable) return job_.cancel();
  variable_ = *variable;
  const InputSpec& input = snapshot.experiment.inputs.at(variable_);
  const std::optional<InputSpec> before = std::exchange(input_, input);
  if (before ? before != input : stretch_ == Stretch())
    stretch_ = Stretch::around(snapshot.runs[0].outputs[0].source.summary).withScale(stretch_.logarithmic);
  showFault(fault_, "");
  if (!low_->property("typing").toBool() && !high_->property("typing").toBool() &&
      std::exchange(named_, stretch_) != stretch_) {
    low_->setText(QString::number(stretch_.low, 'g', stretch_.digits()));
    high_->setText(QString::number(stretch_.high, 'g', stretch_.digits()));
  }
  named_ = stretch_;
  axis_->setCurrentIndex(stretch_.logarithmic ? 1 : 0);
  for (Chart* chart : {values_, errors_}) chart->showStretch(stretch_);  // the old curves move at once
  job_.start(
      [=, this, shown = session().snapshot(), stretch = stretch_,
       scale = static_cast<ErrorScale>(scale_->currentIndex())](const std::stop_token& stop) {
        return [=, this, plot = plotFunction(shown->results(), focus.run, stretch, scale, stop)] {
          presentPlot(plot, *shown, scale);
        };
      },
      [this](const std::exception& error) { showFault(fault_, messageOf(error)); });
}

void PlotView::presentPlot(const FunctionPlot& plot, const Snapshot& snapshot, ErrorScale scale) {
  values_->showCurves(valueSeries(plot.truth, plot.runs), {.up = "y", .heights = plot.heights});
  errors_->showCurves(errorSeries(plot.runs),
                      {qt(variable_), qt(errorScaleNames[scale]),
                       scale == ErrorScale::Digits ? std::nullopt : std::optional(plot.leastError)});
  findings_->showHtml(findingsText(snapshot, plot.runs));
  const Experiment& experiment = snapshot.experiment;
  const std::string formula = experiment.op->isOpen ? experiment.runs[0].formulaText() : "";
  Figure::setCaption(*this, qt(formula.empty() ? experiment.op->name : replaced(formula, "\n", "; ")));
}

}  // namespace ulp::ui
