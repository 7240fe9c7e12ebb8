#include "ui/views/compare_tab.hpp"

#include <QHeaderView>

#include "engine/diagnose/parting.hpp"
#include "ui/plots/figure.hpp"
#include "ui/plots/theme.hpp"

namespace ulp::ui {
namespace {

/// The same recipe on the CPU and on Vulkan if there is such a pair; else the first run and the reference.
std::pair<int, int> firstPair(const Snapshot& snapshot) {
  const auto count = static_cast<int>(snapshot.runs.size());
  if (snapshot.runs[0].result.run.computed() == nullptr) return {0, count};
  const auto isOn = [](const Run& run, Backend backend) {
    return run.computed() != nullptr && run.computed()->backend == backend;
  };
  for (int gpu = 0; gpu < count; ++gpu) {
    for (int cpu = 0; cpu < count; ++cpu) {
      const RunResult& a = snapshot.runs[cpu].result;
      const RunResult& b = snapshot.runs[gpu].result;
      if (isOn(a.run, Backend::Cpu) && isOn(b.run, Backend::Vulkan) && a.run.listed() == b.run.listed() && b.ran())
        return {cpu, gpu};
    }
  }
  return {0, count};
}

}  // namespace

CompareTab::CompareTab(Session& session)
    : LiveView(session),
      maps_{new HeatMap(session, "first compared"), new HeatMap(session, "second compared"),
            new HeatMap(session, "difference")},
      figures_(named(plainLabel(), "comparison figures")),
      times_(wrappedLabel("comparison times", smallFont())),
      parting_(wrappedLabel("parting", boldFont())),
      histogram_(new Chart("histogram")),
      worst_(readOnlyTable("worst elements")) {
  const auto again = [this](int /*item*/) { refresh(); };
  first_ = choice("first", tr("What to compare"), {}, again);
  second_ = choice("second", tr("What to compare it with"), {}, again);
  metric_ = choice("metric", tr("How to measure the difference"), listOf(metricNames.words), again);
  output_ = choice("compared output", tr("The output or gradient to compare"), {},
                   [this](int item) { this->session().look([=](Focus& focus) { focus.output = item; }); });
  times_->setForegroundRole(QPalette::PlaceholderText);
  figures_->setIndent(8);
  parting_->setIndent(8);
  worst_->setColumnCount(4);
  worst_->horizontalHeader()->setSectionResizeMode(QHeaderView::ResizeToContents);
  worst_->horizontalHeader()->setSectionResizeMode(3, QHeaderView::Stretch);
  const auto select = [this](int line) {
    this->session().look([&](Focus& focus) { focus.element = worstPlaces_.at(line); });
  };
  connect(worst_, &QTableWidget::cellClicked, this, select);
  connect(worst_, &QTableWidget::cellActivated, this, select);
  histogram_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Ignored);

  auto* layout = new QVBoxLayout(this);
  layout->addWidget(Figure::asHint(row({{output_, 1},
                                        {faintLabel(tr("of")), 0},
                                        {first_, 5},
                                        {faintLabel(tr("against")), 0},
                                        {second_, 5},
                                        {metric_, 2}})));
  layout->addWidget(row({{maps_[0], 1}, {maps_[1], 1}, {maps_[2], 1}}), 3);
  layout->addWidget(row({{figures_, 0}, {Figure::asHint(times_), 1}}));
  layout->addWidget(parting_);
  layout->addWidget(row({{histogram_, 1}, {worst_, 2}}), 2);
}

void CompareTab::setFlipped(bool flipped) {
  flipped_ = flipped;
  refresh();
}

void CompareTab::listChoices(const Snapshot& snapshot) {
  const auto runs = static_cast<int>(snapshot.runs.size());
  const bool fresh =
      std::exchange(usualPair_, firstPair(snapshot)) != firstPair(snapshot) || first_->count() != runs + 1;
  // A run that was just added is most likely a fix for the one being looked at.
  const bool grown = runs > 3 && snapshot.runs[0].result.run.computed() != nullptr && session().focus().run != runs - 1;
  const auto pair = grown ? std::pair(session().focus().run, runs - 1) : firstPair(snapshot);
  for (QComboBox* box : {first_, second_}) {
    if (fresh) {
      box->clear();
      box->addItems(QStringList(runs + 1, tr("reference")));
      box->setCurrentIndex(box == first_ ? pair.first : pair.second);
    }
    for (int run = 0; run < runs; ++run) box->setItemText(run, runLetter(run) + ": " + qt(snapshot.describeRun(run)));
  }
  const auto& outputs = snapshot.runs[0].outputs;
  if (output_->count() != std::ssize(outputs)) {
    output_->clear();
    output_->addItems(QStringList(std::ssize(outputs), {}));
  }
  for (int item = 0; item < output_->count(); ++item) output_->setItemText(item, qt(outputs[item].name));
  output_->setCurrentIndex(std::min(session().focus().output, output_->count() - 1));
}

CompareTab::Side CompareTab::sideOf(const Snapshot& snapshot, int item, int partner) const {
  const auto runs = static_cast<int>(snapshot.runs.size());
  const Snapshot::Entry& entry = snapshot.runs[item < runs ? item : partner % runs];
  const Snapshot::Output& output = entry.outputs[output_->currentIndex()];
  if (item == runs)
    return {{tr("reference"), {}, output.truth.tensor, {}, output.truth.summary}, tr("reference"), {}, true};
  return {
      {first_->itemText(item), runColour(item), output.got.tensor, {}, output.got.summary, qt(entry.result.failure)},
      runLetter(item),
      entry.result.computeMs == 0 ? ""
                                  : tr(" %1 took %2 ms.").arg(runLetter(item)).arg(entry.result.computeMs, 0, 'f', 2),
      false,
      entry.result.storageOf(output_->currentIndex())};
}

void CompareTab::present(const Snapshot& snapshot, const Focus& /*focus*/) {
  listChoices(snapshot);
  Side first = sideOf(snapshot, first_->currentIndex(), second_->currentIndex());
  Side second = sideOf(snapshot, second_->currentIndex(), first_->currentIndex());
  first.content.range = second.content.range = snapshot.runs[0].outputs[output_->currentIndex()].range();
  first.content.isResult = second.content.isResult = true;
  Figure::setCaption(*this, tr("%1: %2 of %3 against %4")
                                .arg(qt(snapshot.experiment.op->name), output_->currentText(), first_->currentText(),
                                     second_->currentText()));
  maps_[flipped_ ? 1 : 0]->present(first.content);
  maps_[flipped_ ? 0 : 1]->present(second.content);
  // The reference is the base whichever side it is on, since ULPs are those of a stored dtype.
  if (first_->currentIndex() == std::ssize(snapshot.runs)) std::swap(first, second);
  const Tensor values = first.content.tensor;
  const Tensor base = second.content.tensor;
  const auto wanted = std::tuple(values, base, metric_->currentIndex(), isDark());
  if (std::exchange(compared_, wanted) == wanted) return maps_[2]->present(maps_[2]->content());
  partingJob_.cancel();
  parting_->hide();
  if (!values || !base || values.shape() != base.shape()) {
    job_.cancel();
    return presentComparison({}, {}, first, second);
  }
  maps_[2]->present({.absence = tr("Comparing…")});
  job_.startSized(
      values.size(),
      [=, this, metric = static_cast<Metric>(metric_->currentIndex())](const std::stop_token& stop) {
        const Comparison comparison = compare(values, base, metric, first.storage, stop);
        return [=, this, range = summarise(comparison.differences)] {
          presentComparison(comparison, range, first, second);
        };
      },
      complaint());
}

void CompareTab::explainParting(int64_t element) {
  parting_->setText(tr("Looking for the cause…"));
  parting_->show();
  partingJob_.start(
      [=, this, shown = session().snapshot(), first = first_->currentIndex(), second = second_->currentIndex(),
       output = output_->currentIndex()](const std::stop_token& stop) {
        LatestJob::awaitRest(stop);
        return [this, text = ulp::explainParting(shown->runs.at(first).result, shown->runs.at(second).result, output,
                                                 element, stop)] { parting_->setText(qt(text).remove('`')); };
      },
      [this](const std::exception& error) { parting_->setText(qt(messageOf(error))); });
}

void CompareTab::presentComparison(const Comparison& comparison, const Summary& range, const Side& first,
                                   const Side& second) {
  const Tensor& differences = comparison.differences;
  maps_[2]->present({tr("difference, %1").arg(metric_->currentText()),
                     {},
                     differences,
                     {},
                     range,
                     tr("One side has no result of this shape."),
                     range.highest < 1000 && metric_->currentIndex() == 0});
  histogram_->setVisible(differences && differences.size() > 1);
  histogram_->showHistogram(comparison.histogram,
                            first.content.titleColour.isValid() ? first.content.titleColour : faintColour());
  const std::string mismatches = comparison.mismatches == 0 ? ""
                                                            : fmt::format(" {} differ by a NaN or an infinity.",
                                                                          withThousands(comparison.mismatches));
  figures_->setText(differences ? qt(fmt::format("{} of {} are identical.{}", withThousands(comparison.identical),
                                                 counted(differences.size(), "element"), mismatches))
                                : "");
  times_->setText(differences ? first.time + second.time + tr(" Hold F to swap the maps.") : "");
  worst_->setHorizontalHeaderLabels({tr("worst at"), first.name, second.name, metric_->currentText()});
  worst_->setRowCount(static_cast<int>(comparison.worst.size()));
  worst_->setVisible(!comparison.worst.empty());
  worstPlaces_.clear();
  if (!comparison.worst.empty() && !second.isReference) explainParting(comparison.worst[0]);
  for (int line = 0; line < worst_->rowCount(); ++line) {
    const int64_t element = comparison.worst[line];
    const auto valueIn = [&](const Side& side, const Side& other) {
      const double value = side.content.tensor.at(element);
      return qt(side.isReference ? trueDecimal(other.content.tensor.dtype(), value)
                                 : shortestDecimal(side.content.tensor.dtype(), value));
    };
    const QStringList cells{qt(describe(worstPlaces_.emplace_back(unravel(element, differences.shape())))),
                            valueIn(first, second), valueIn(second, first),
                            QString::number(differences.at(element), 'g', 4).replace("nan", "NaN")};
    setCells(worst_, line, cells);
  }
}

}  // namespace ulp::ui
