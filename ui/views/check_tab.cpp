#include "ui/views/check_tab.hpp"

#include <QApplication>
#include <QClipboard>
#include <QFileDialog>
#include <QHeaderView>
#include <QPushButton>
#include <QTableWidget>

#include "engine/diagnose/reproducer.hpp"
#include "ui/models/edits.hpp"
#include "ui/plots/figure.hpp"
#include "ui/plots/theme.hpp"
#include "ui/views/opening_dialogs.hpp"

namespace ulp::ui {

CheckTab::CheckTab(Session& session)
    : LiveView(session),
      closeness_(wrappedLabel("closeness")),
      matchesTitle_(wrappedLabel("matches title")),
      matches_(readOnlyTable("matches")),
      pattern_(wrappedLabel("pattern")),
      lanes_(new Chart("folded errors")),
      exported_(wrappedLabel("exported", smallFont())) {
  QStringList moduli;
  for (const int64_t modulus : foldModuli) moduli << QString::number(modulus);
  modulus_ = choice("modulus", tr("A vector's or a block's width"), moduli, [this](int /*item*/) { presentFolded(); });
  modulus_->setCurrentText("32");
  modulus_->setMinimumContentsLength(3);
  QPushButton* open = pushButton("open output", tr("Open your output…"),
                                 tr("Judge a y made elsewhere. Its file is watched for changes"),
                                 [this] { openInto(this, this->session(), {"y", true}); });
  QPushButton* paste =
      pushButton("paste output", tr("Paste it"), tr("Take y from a printout on the clipboard"), [this] {
        this->session().edit(tr("paste"), [](Experiment& experiment) {
          setOutsideOutput(experiment, "y", typedInput(QApplication::clipboard()->text().toStdString()));
        });
        this->session().lookAtCulprit(0);
      });
  reproducer_ =
      pushButton("reproducer", tr("Export reproducer…"), tr("The worst slice and a PyTorch script, for a bug report"),
                 [this] { exportReproducer(); });
  matches_->setFont(font());
  matches_->setColumnCount(3);
  matches_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
  matches_->setHorizontalHeaderLabels({tr("match"), tr("how"), tr("errors reproduced")});
  matches_->horizontalHeader()->setSectionResizeMode(QHeaderView::ResizeToContents);
  matches_->horizontalHeader()->setSectionResizeMode(1, QHeaderView::Stretch);
  const auto replay = [this](int line) {
    const Run run = this->session().snapshot()->runs[this->session().focus().run].result.matches.at(line).run;
    this->session().edit(tr("new run"), [&](Experiment& experiment) { addRun(experiment, run); });
  };
  connect(&session, &Session::edited, exported_, &QWidget::hide);
  connect(matches_, &QTableWidget::cellClicked, this, replay);
  connect(matches_, &QTableWidget::cellActivated, this, replay);

  auto* layout = new QVBoxLayout(this);
  layout->setSpacing(8);
  layout->addWidget(Figure::asHint(row({{open, 0}, {paste, 0}, {new QWidget, 1}, {reproducer_, 0}})));
  layout->addWidget(Figure::asHint(exported_));
  layout->addWidget(closeness_);
  layout->addWidget(matchesTitle_);
  layout->addWidget(matches_);
  layout->addWidget(row({{plainLabel(tr("Error by column modulo")), 0}, {modulus_, 0}, {pattern_, 1}}));
  layout->addWidget(lanes_, 1);
  exported_->hide();
}

void CheckTab::present(const Snapshot& snapshot, const Focus& focus) {
  const RunResult& result = snapshot.runs[focus.run].result;
  presentMatches(result);
  reproducer_->setEnabled(result.focus().has_value());
  const auto brought =
      std::ranges::find_if(result.outputs, [](const Tensor& tensor) { return static_cast<bool>(tensor); });
  if (!result.ran() || brought == result.outputs.end()) {
    job_.cancel();
    checked_ = {};
    folded_ = {};
    closeness_->setText(qt(result.failure));
    return presentFolded();
  }
  const size_t output = result.verdict > Verdict::Rounding ? result.culpritOutput : brought - result.outputs.begin();
  if (checked_ == result.outputs[output] && shown_.lock() == session().snapshot()) return presentFolded();
  checked_ = result.outputs[output];
  shown_ = session().snapshot();
  job_.startSized(
      checked_.size(),
      [=, this, shown = session().snapshot()](const std::stop_token&) {
        const RunResult& own = shown->runs[focus.run].result;
        const Truth& truth = own.setting->truths[output];
        const Audit audit = own.tallies[output].audit
                                ? *own.tallies[output].audit
                                : Audit::of(own.outputs[output], truth.value, own.storageOf(output));
        const std::string text = fmt::format("For {}: {}", own.setting->reference.outputs()[output].name,
                                             describeCloseness(audit.closeness()));
        return [this, text, folded = audit.folded(own.tallies[output].grades)] {
          closeness_->setText(qt(text));
          folded_ = folded;
          presentFolded();
        };
      },
      complaint());
}

void CheckTab::presentMatches(const RunResult& result) {
  const bool any = !result.matches.empty();
  matches_->setVisible(any);
  matches_->setRowCount(static_cast<int>(result.matches.size()));
  matches_->setFixedHeight(px(20) * std::min(matches_->rowCount(), 5) +
                           matches_->horizontalHeader()->sizeHint().height() + 4);
  for (int line = 0; line < matches_->rowCount(); ++line) {
    const Match& match = result.matches[line];
    setCells(matches_, line,
             {qt(match.name), qt(match.detail),
              match.exact ? tr("%1%").arg(100 * match.share, 0, 'f', 0) : tr("their size only")});
  }
  const QString unmatched =
      result.verdict == Verdict::Rounding
          ? tr("It is within its budget, so there is no fault to name.")
          : (result.verdict == Verdict::Imprecise ? tr("A shortcut explains its errors, so there is no fault to name.")
                                                  : tr("No listed recipe or known fault reproduces it."));
  matchesTitle_->setVisible(result.ran());
  matchesTitle_->setText(
      any ? tr("Replayed on your input, these give what your kernel gave. Click one to add it as a run.")
          : (result.run.recorded() != nullptr
                 ? unmatched
                 : tr("Drop your kernel's input and output here, as x.npy and y.npy, to have its fault named.")));
}

void CheckTab::presentFolded() {
  const int64_t modulus = foldModuli.at(modulus_->currentIndex());
  Curve mean;
  Curve offending;
  for (const FoldedErrors::Residue& residue : folded_.byModulus[modulus]) {
    const auto lane = static_cast<double>(mean.values.size());
    for (Curve* curve : {&mean, &offending}) {
      if (curve == &offending && residue.overBudget == 0) continue;
      curve->positions.push_back(lane);
      curve->values.push_back(residue.meanUlps());
    }
  }
  pattern_->setText(qt(folded_.finding));
  using Style = Chart::Series::Style;
  std::vector<Chart::Series> series{{mean, runColour(session().focus().run)}};
  if (!offending.values.empty())
    series.push_back({offending, verdictColour(Verdict::Wrong), Style::Rings, tr("holds elements over their budget")});
  lanes_->showCurves(series, {tr("column modulo %1").arg(modulus), tr("mean error in ULP"), Chart::leastUlps});
}

void CheckTab::exportReproducer() {
  const QString folder = QFileDialog::getSaveFileName(this, tr("Name a new folder for the reproducer"), "reproducer");
  if (folder.isEmpty()) return;
  const auto tell = [this](const std::string& text) {
    exported_->setText(qt(text));
    exported_->show();
  };
  exportJob_.start(
      [=, shown = session().snapshot(), run = session().focus().run](const std::stop_token& stop) {
        return [tell, text = writeReproducer(folder.toStdString(), shown->experiment, shown->runs[run].result,
                                             Verdict::Imprecise, stop)] { tell(text); };
      },
      [tell](const std::exception& error) { tell(messageOf(error)); });
}

}  // namespace ulp::ui
