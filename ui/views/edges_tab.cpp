#include "ui/views/edges_tab.hpp"

#include <QHeaderView>

#include "ui/plots/theme.hpp"

namespace ulp::ui {
namespace {

QTableWidgetItem* cellOf(const QString& text, const QString& tip, std::optional<Verdict> verdict) {
  auto* item = new QTableWidgetItem(text);
  item->setTextAlignment(Qt::AlignCenter);
  item->setToolTip(tip.toHtmlEscaped());
  item->setForeground(verdict ? verdictColour(*verdict) : faintColour());
  if (verdict > Verdict::Rounding) {
    QColor tint = verdictColour(*verdict);
    tint.setAlpha(40);
    item->setBackground(tint);
  }
  return item;
}

/// A sign beside the colour, for those who cannot tell the colours apart.
QString marked(const Tensor& tensor, Verdict verdict) {
  const std::array<QString, 4> signs{"", " ~", " *", " !"};
  return qt(gistOf(tensor)) + signs.at(static_cast<size_t>(verdict));
}

}  // namespace

EdgesTab::EdgesTab(Session& session)
    : LiveView(session), title_(named(plainLabel(), "edges title")), table_(readOnlyTable("edge cases")) {
  title_->setWordWrap(true);
  table_->setShowGrid(true);
  table_->setWordWrap(true);
  table_->setAlternatingRowColors(false);
  table_->setSelectionBehavior(QAbstractItemView::SelectItems);
  table_->verticalHeader()->show();
  table_->verticalHeader()->setFont(smallFont());
  table_->verticalHeader()->setDefaultSectionSize(33);
  auto* layout = new QVBoxLayout(this);
  layout->addWidget(title_);
  layout->addWidget(table_, 1);
  layout->addWidget(
      faintLabel(tr("Value above, gradient below.   ~ imprecise   * convention   ! wrong   Click a cell to load it.")));
  const auto load = [this](int line, int column) {
    const Experiment edge = cases_.at(column).experiment;
    this->session().edit(tr("edge case"), [&](Experiment& experiment) {
      experiment = edge;
      experiment.runs = {edge.runs.at(line)};
      if (line > 0) experiment.runs.push_back(edge.runs[0]);
    });
    this->session().look([](Focus& focus) { focus.run = 0; });
    emit loaded();
  };
  connect(table_, &QTableWidget::cellClicked, this, load);
  connect(table_, &QTableWidget::cellActivated, this, load);
}

void EdgesTab::present(const Snapshot& snapshot, const Focus& focus) {
  const RunResult& result = snapshot.runs[focus.run].result;
  Run settings{"", "", result.run.arithmetic, result.run.backend, result.run.vulkan};
  settings.arithmetic.storage = result.arithmetic.storage;
  const QString title = tr("Every recipe of %1 with the dtypes and backend of run %2.")
                            .arg(qt(snapshot.experiment.op), runLetter(focus.run));
  const auto wanted = std::pair(snapshot.experiment.op, settings);
  if (std::exchange(tried_, wanted) == wanted) {
    if (!cases_.empty()) title_->setText(title);
    return presentCases();
  }
  title_->setText(tr("Computing…"));
  cases_.clear();
  presentCases();
  job_.start(
      [=, this](const std::stop_token& stop) {
        return [=, this, cases = tryEdgeCases(opNamed(wanted.first), wanted.second, stop)] {
          cases_ = cases;
          title_->setText(title);
          presentCases();
        };
      },
      [this](const std::exception& error) { title_->setText(error.what()); });
}

void EdgesTab::presentCases() {
  table_->setColumnCount(static_cast<int>(cases_.size()));
  table_->setRowCount(cases_.empty() ? 0 : static_cast<int>(cases_[0].experiment.runs.size()));
  for (int column = 0; column < table_->columnCount(); ++column) {
    const EdgeCase& edge = cases_[column];
    table_->setHorizontalHeaderItem(
        column, new QTableWidgetItem(qt(edge.name).replace(" ", edge.name.size() > 9 ? "\n" : " ")));
    for (int line = 0; line < table_->rowCount(); ++line) {
      table_->setVerticalHeaderItem(line, new QTableWidgetItem(qt(edge.experiment.runs[line].recipe)));
      const std::string& refusal = edge.results.empty() ? edge.refusal : edge.results[line].failure;
      if (!refusal.empty()) {
        table_->setItem(line, column, cellOf(tr("refuses"), qt(refusal), {}));
        continue;
      }
      const RunResult& result = edge.results[line];
      const auto [verdict, gradient] = worstGradient(result);
      const Verdict valueVerdict = result.tallies[0].verdict;
      table_->setItem(
          line, column,
          cellOf(marked(result.outputs[0], valueVerdict) + "\n" + marked(gradient, verdict),
                 tr("value: %1; gradient: %2").arg(qt(verdictNames[valueVerdict]), qt(verdictNames[verdict])),
                 result.verdict));
    }
  }
}

}  // namespace ulp::ui
