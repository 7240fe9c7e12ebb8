#include "ui/views/edges_tab.hpp"

#include <QHeaderView>
#include <QTableWidget>

#include "ui/plots/figure.hpp"
#include "ui/plots/theme.hpp"

namespace ulp::ui {
namespace {

constexpr int mostOfTheRoom = 1000;  // as a stretch

/// One recipe on one edge case and backend.
struct Outcome {
  QString value;
  QString gradient;
  QString tip;
  std::optional<Verdict> verdict;
};

/// A sign beside the colour, for those who cannot tell the colours apart.
QString marked(const Tensor& tensor, Verdict verdict) {
  const std::array<QString, 4> signs{"", " ~", " *", " !"};
  return qt(gistOf(tensor)) + signs.at(static_cast<size_t>(verdict));
}

Outcome outcomeOf(const EdgeCase& edge, int line) {
  const std::string& refusal = edge.results.empty() ? edge.refusal : edge.results[line].failure;
  if (!refusal.empty()) return {QObject::tr("refuses"), "", qt(refusal)};
  const RunResult& result = edge.results[line];
  const auto [verdict, gradient] = worstGradient(result);
  const Verdict ofValue = result.tallies[0].verdict;
  return {marked(result.outputs[0], ofValue), marked(gradient, verdict),
          qt(fmt::format("value {}, {}; gradient {}{}", gistOf(result.outputs[0]), verdictNames[ofValue],
                         gistOf(gradient), gradient ? fmt::format(", {}", verdictNames[verdict]) : "")),
          result.verdict};
}

QTableWidgetItem* cellOf(const Outcome& cpu, const Outcome& vulkan) {
  const auto both = [](const QString& a, const QString& b) { return a == b ? a : QString(a + "|" + b).remove(' '); };
  auto* item =
      new QTableWidgetItem((both(cpu.value, vulkan.value) + "\n" + both(cpu.gradient, vulkan.gradient)).trimmed());
  const std::optional<Verdict> verdict = std::max(cpu.verdict, vulkan.verdict);
  item->setTextAlignment(Qt::AlignCenter);
  item->setToolTip(
      "<p>" + (cpu.tip == vulkan.tip
                   ? cpu.tip.toHtmlEscaped()
                   : QObject::tr("CPU: %1<br>Vulkan: %2").arg(cpu.tip.toHtmlEscaped(), vulkan.tip.toHtmlEscaped())));
  item->setForeground(verdict ? verdictColour(*verdict) : faintColour());
  if (verdict > Verdict::Rounding) {
    QColor tint = verdictColour(*verdict);
    tint.setAlpha(40);
    item->setBackground(tint);
  }
  return item;
}

}  // namespace

EdgesTab::EdgesTab(Session& session)
    : LiveView(session), title_(wrappedLabel("edges title")), table_(readOnlyTable("edge cases")) {
  dtype_ =
      choice("edges dtype", tr("The storage dtype, computed as libraries do; or all the arithmetic of the chosen run"),
             listOf(floatNames.listed()) + QStringList(tr("the run's dtypes")), [this](int /*item*/) { refresh(); });
  dtype_->setCurrentText("f32");
  dtype_->setSizeAdjustPolicy(QComboBox::AdjustToContents);
  table_->setShowGrid(true);
  QFont cells = numberFont();
  if (isLargeType()) cells.setPointSizeF(0.8 * cells.pointSizeF());  // so that all columns fit a projector
  table_->setFont(cells);
  table_->horizontalHeader()->setDefaultAlignment(Qt::AlignCenter);

  table_->setAlternatingRowColors(false);
  table_->setSelectionBehavior(QAbstractItemView::SelectItems);
  table_->verticalHeader()->show();
  table_->verticalHeader()->setFont(smallFont());
  table_->verticalHeader()->setMinimumSectionSize(2 * QFontMetrics(table_->font()).height() + 4);

  table_->verticalHeader()->setSectionResizeMode(QHeaderView::Stretch);
  table_->horizontalHeader()->setMinimumSectionSize(QFontMetrics(cells).horizontalAdvance("refuses") + 8);
  QLabel* key = wrappedLabel("edges key", smallFont());
  key->setText(
      tr("Libraries are bold. Value above, gradient below; CPU|Vulkan where they differ.\n~ imprecise   * convention   "
         "! wrong"));
  key->setForegroundRole(QPalette::PlaceholderText);
  auto* layout = new QVBoxLayout(this);
  layout->addWidget(Figure::asHint(row({{plainLabel(tr("Every recipe in")), 0}, {dtype_, 0}, {title_, 1}})));
  layout->addWidget(table_, mostOfTheRoom);
  layout->addWidget(row({{key, 1}, {hintLabel(tr("Click a cell to load it.")), 0}}));
  layout->addStretch(1);
  const auto load = [this](int line, int column) {
    Experiment edge = cases_[0].at(column).experiment;
    const std::vector<RunResult>& results = cases_[0].at(column).results;
    if (!results.empty() && !results.at(line).hasGradients()) edge.inputs.erase(seedName);
    const int firstRecipe = static_cast<int>(edge.runs.size() - edge.op->recipes.size());
    const Run stable = edge.runs[firstRecipe];
    edge.runs = {edge.runs.at(line)};
    if (table_->item(line, column)->text().contains('|'))
      edge.runs.push_back(cases_[1].at(column).experiment.runs.at(line));
    if (line != firstRecipe) edge.runs.push_back(stable);
    this->session().edit(tr("edge case"), [&](Experiment& experiment) { experiment = edge; });
    this->session().lookAtCulprit(0);
    emit loaded();
  };
  connect(table_, &QTableWidget::cellClicked, this, load);
  connect(table_, &QTableWidget::cellActivated, this, load);
}

void EdgesTab::present(const Snapshot& snapshot, const Focus& focus) {
  const RunResult& result = snapshot.runs[focus.run].result;
  const RunSettings chosen = RunSettings::of(result.run);
  Run settings = RunSettings{.formula = chosen.formula,
                             .arithmetic = chosen.arithmetic,
                             .computed = chosen.computed,
                             .foreign = chosen.foreign}
                     .run();
  settings.arithmetic.storage = result.arithmetic.storage;
  if (const auto dtype = floatNames.find(dtype_->currentText().toStdString())) settings.arithmetic = {dtype};
  const auto wanted = std::pair(result.setting->problem.op, settings);
  if (std::exchange(tried_, wanted) != wanted) {
    cases_ = {};
    tryOn(Backend::Cpu);
  }
  presentCases();
}

void EdgesTab::tryOn(Backend backend) {
  remark_ = backend == Backend::Cpu ? tr("Computing…") : tr("Trying Vulkan…");
  RunSettings there = RunSettings::of(tried_.second);
  there.computed.backend = backend;
  const Run settings = there.run();
  task_.start(
      [=, this, op = tried_.first](const std::stop_token& stop, const Progress& progress) {
        return [=, this, cases = tryEdgeCases(op, settings, stop, progress)] {
          cases_.at(static_cast<size_t>(backend)) = cases;
          remark_.clear();
          if (backend == Backend::Cpu) tryOn(Backend::Vulkan);
          presentCases();
        };
      },
      [=, this](const std::exception& error) {
        remark_ = (backend == Backend::Cpu ? "%1." : tr("CPU only: %1.")).arg(qt(messageOf(error)));
        if (backend == Backend::Cpu) tried_.second = {};  // so that the next look starts it again
        presentCases();
      });
}

void EdgesTab::presentCases() {
  const std::vector<EdgeCase>& cpu = cases_[0];
  const std::vector<EdgeCase>& vulkan = cases_[1].empty() ? cpu : cases_[1];
  table_->setColumnCount(static_cast<int>(cpu.size()));
  table_->setRowCount(cpu.empty() ? 0 : static_cast<int>(cpu[0].experiment.runs.size()));
  for (int line = 0; line < table_->rowCount(); ++line) {
    const Run& run = cpu[0].experiment.runs[line];
    const Recipe* recipe =
        run.formula() == nullptr && run.foreign() == nullptr ? &tried_.first->recipe(run.listed()) : nullptr;
    auto* header = new QTableWidgetItem(qt(lineOf(run)));
    header->setToolTip("<p>" + (recipe != nullptr ? qt(recipe->summary).toHtmlEscaped() : tr("The chosen run")));
    QFont type = smallFont();
    type.setPointSizeF(table_->font().pointSizeF());
    type.setBold(recipe != nullptr && recipe->kind == Recipe::Kind::Model);
    header->setFont(type);
    table_->setVerticalHeaderItem(line, header);
  }
  table_->setMaximumHeight(px(72) * (table_->rowCount() + 1));
  int differing = 0;
  for (int column = 0; column < table_->columnCount(); ++column) {
    const EdgeCase& edge = cpu[column];
    table_->setHorizontalHeaderItem(column, new QTableWidgetItem(qt(edge.name).replace(" ", "\n")));
    const int before = differing;
    for (int line = 0; line < table_->rowCount(); ++line) {
      table_->setItem(line, column, cellOf(outcomeOf(edge, line), outcomeOf(vulkan[column], line)));
      differing += table_->item(line, column)->text().contains('|') ? 1 : 0;
    }
    table_->horizontalHeader()->setSectionResizeMode(
        column, differing > before ? QHeaderView::ResizeToContents : QHeaderView::Stretch);
  }
  const QString agreement = differing == 0 ? tr("The CPU and Vulkan agree throughout.")
                                           : tr("The CPU and Vulkan differ in %1.").arg(qt(counted(differing, "cell")));
  title_->setText(remark_.isEmpty() ? agreement : remark_);
  Figure::setCaption(*this, tr("%1: every recipe on edge cases, in %2. %3")
                                .arg(qt(tried_.first->name), dtype_->currentText(), title_->text()));
}

}  // namespace ulp::ui
