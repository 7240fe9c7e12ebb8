#include "ui/views/steps_tab.hpp"

#include <QHeaderView>
#include <QPushButton>
#include <cmath>

#include "engine/subject/computed.hpp"
#include "ui/models/edits.hpp"
#include "ui/plots/figure.hpp"
#include "ui/plots/theme.hpp"

namespace ulp::ui {
namespace {

constexpr int mostLines = 11;  // of the recipe, or its graph would have no room

QString errorText(double ulps) { return std::isfinite(ulps) ? qt(formatUlps(ulps)) : "inf"; }

/// Nothing if the user's op file has lost the recipe.
std::string listedText(const Experiment& experiment, const Run& run) {
  const std::vector<Recipe>& recipes = experiment.op->recipes;
  const auto found = std::ranges::find(recipes, run.listed(), &Recipe::name);
  return found == recipes.end() ? "" : found->text;
}

QStringList cellsOf(const StepReport& step) {
  const Summary& summary = step.summary;
  QStringList holds;
  if (summary.lowest <= summary.highest) holds << QString::number(summary.lowest, 'g', 3);
  if (summary.lowest < summary.highest) holds[0] += " to " + QString::number(summary.highest, 'g', 3);
  for (const std::string& special : specialCounts(summary)) holds << qt(special);
  return {(step.label.derived ? "∂ " : "") + qt(excerpt(step.label.text())),
          qt(nameOf(step.values.dtype())),
          holds.join(", "),
          errorText(step.madeUlps),
          errorText(step.inheritedUlps),
          qt(step.events)};
}

}  // namespace

StepsTab::StepsTab(Session& session)
    : LiveView(session),
      editor_(named(new RecipeEditor, "recipe text", tr("Edit the steps; the run follows as you type"))),
      fault_(faultLabel("recipe fault")),
      graph_(named(new ExpressionGraph, "step graph")),
      table_(readOnlyTable("steps")),
      values_(new Chart("step values")),
      cures_(named(row({}), "cures")),
      tabled_(pushButton("step table", tr("Table"),
                         tr("List every step on the selected slice, guards and derived gradients too"),
                         [this] { refresh(); })),
      open_(pushButton("open calls", tr("Open calls"), tr("Show the steps inside each op that these steps call"),
                       [this] { refresh(); })),
      glsl_(pushButton("glsl", tr("GLSL"), tr("Show the shaders that Vulkan runs for these steps"),
                       [this] { refresh(); })),
      shader_(named(new QPlainTextEdit, "shader")) {
  for (QPushButton* button : {tabled_, open_, glsl_}) button->setCheckable(true);
  shader_->setReadOnly(true);
  shader_->setFont(numberFont());
  shader_->setLineWrapMode(QPlainTextEdit::NoWrap);
  shader_->hide();
  table_->setColumnCount(6);
  table_->setHorizontalHeaderLabels(
      {tr("step"), tr("dtype"), tr("holds"), tr("ULP made"), tr("inherited"), tr("events")});
  table_->horizontalHeader()->setSectionResizeMode(QHeaderView::ResizeToContents);
  table_->horizontalHeader()->setSectionResizeMode(0, QHeaderView::Stretch);
  table_->setSelectionMode(QAbstractItemView::SingleSelection);
  editor_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Ignored);
  cures_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
  auto* layout = new QVBoxLayout(this);
  layout->addWidget(Figure::asHint(editor_), 3);
  connect(editor_, &QPlainTextEdit::blockCountChanged, this, [this](int lines) {
    editor_->setMaximumHeight(std::min(lines + 2, mostLines) * editor_->fontMetrics().lineSpacing());
  });
  editor_->setMaximumHeight(3 * editor_->fontMetrics().lineSpacing());
  layout->addWidget(fault_);
  layout->addWidget(graph_, 9);
  layout->addWidget(table_, 4);
  layout->addWidget(values_, 3);
  layout->addWidget(shader_, 7);
  layout->addWidget(Figure::asHint(cures_));
  layout->addWidget(Figure::asHint(row({{plainLabel(), 1}, {tabled_, 0}, {open_, 0}, {glsl_, 0}})));
  connect(&session, &Session::statusChanged, this, [this] {
    const Session::Fault& fault = this->session().fault();
    if (fault.entry == "formula") showFault(fault_, fault.message);
    editor_->markFault(fault.entry == "formula" ? qt(fault.message) : "");
  });
  connect(table_, &QTableWidget::currentCellChanged, this, &StepsTab::presentValues);
  connect(&session, &Session::edited, this, &StepsTab::showRecipe);
  connect(editor_, &RecipeEditor::edited, this, [this](const QString& text) {
    // The first formula is the function, whichever run it is typed into.
    if (const Experiment& before = this->session().experiment();
        before.op->isOpen && before.runs[0].formula() == nullptr) {
      const QSignalBlocker quiet(this->session());  // or the editor would go back to the old text
      this->session().look([](Focus& focus) { focus.run = 0; });
    }
    const size_t run = this->session().focus().run;
    this->session().edit(tr("steps"), [&](Experiment& experiment) {
      if (run >= experiment.runs.size()) return;
      const Run edited = experiment.runs[run];
      if (text == qt(listedText(experiment, edited))) return setSteps(experiment, run, edited.listed());
      setSteps(experiment, run, Formula{text.toStdString(), edited.listed()});
    });
  });
}

void StepsTab::preferTable(bool preferred) {
  tabled_->setChecked(preferred);
  refresh();
}

void StepsTab::showRecipe() {
  const Experiment& experiment = session().experiment();
  const Run& run = experiment.runs[std::min<size_t>(session().focus().run, experiment.runs.size() - 1)];
  editor_->showRecipe(qt(run.formula() != nullptr ? run.formula()->text : listedText(experiment, run)));
}

void StepsTab::present(const Snapshot& snapshot, const Focus& focus) {
  const Snapshot::Entry& entry = snapshot.runs[focus.run];
  showRecipe();
  const bool hasSteps = entry.result.program != nullptr;
  const bool outside = entry.result.run.computed() == nullptr;
  showFault(fault_, outside && entry.result.ran()
                        ? "This output was made elsewhere, so its steps are unknown. In Check, click a match to "
                          "see the steps that reproduce it."
                        : entry.result.failure);
  if (!hasSteps) graph_->present({});
  if (outside) presentSteps({});
  editor_->setVisible(!outside || entry.result.setting->problem.op->isOpen);
  table_->setEnabled(hasSteps);
  for (QPushButton* button : {tabled_, open_, glsl_}) {
    button->setEnabled(hasSteps);
    button->setVisible(!outside);
  }
  shader_->setVisible(hasSteps && glsl_->isChecked());
  showPart();
  Figure::setCaption(
      *this,
      tr("%1: the steps behind %2%3 in %4")
          .arg(qt(snapshot.experiment.op->name), qt(entry.outputs[snapshot.outputAt(focus)].name),
               qt(describe(clampedTo(focus.element, entry.outputs[snapshot.outputAt(focus)].truth.tensor.shape()))),
               qt(snapshot.describeRun(focus.run))));
  const auto shown = session().snapshot();
  const auto failed = [this](const std::exception& error) { showFault(fault_, messageOf(error)); };
  stepsJob_.cancel();
  if (hasSteps) {
    stepsJob_.start(
        [=, this, output = snapshot.outputAt(focus), element = snapshot.elementAt(focus),
         calls = open_->isChecked() ? Calls::Opened : Calls::Closed,
         glsl = glsl_->isChecked()](const std::stop_token& stop) {
          const RunResult& result = shown->runs[focus.run].result;
          return [this, steps = analyseSteps(result, output, element, stop, calls),
                  parts = subexpressionsOf(result, output, element, stop),
                  text = qt(glsl ? shaderTextOf(*result.program, *result.run.computed()) : "")] {
            graph_->present(parts);
            showPart();
            presentSteps(steps);
            if (shader_->toPlainText() != text) shader_->setPlainText(text);
          };
        },
        failed);
  }
  if (cured_.first.lock() == shown && cured_.second == focus.run) return;
  cured_ = {shown, focus.run};
  presentCures({}, false);
  curesTask_.start(
      [=, this](const std::stop_token& stop, const Progress& /*progress*/) {
        LatestJob::awaitRest(stop);
        const RunResult& result = shown->runs[focus.run].result;
        return [this, cures = findCures(shown->experiment, result, stop),
                needed = result.program && result.verdict != Verdict::Rounding] { presentCures(cures, needed); };
      },
      [=, this](const std::exception& error) {
        cured_ = {};
        failed(error);
      });
}

/// The table stands in where there is no graph.
void StepsTab::showPart() {
  const bool hasGraph = !graph_->parts().empty();
  graph_->setVisible(shader_->isHidden() && hasGraph && !tabled_->isChecked() && !open_->isChecked());
  table_->setVisible(shader_->isHidden() && graph_->isHidden() && !tabled_->isHidden());
  tabled_->setEnabled(hasGraph);
  presentValues();
}

void StepsTab::presentSteps(const std::vector<StepReport>& steps) {
  steps_ = steps;
  int chosen = std::min(std::max(table_->currentRow(), 0), static_cast<int>(steps.size()) - 1);
  table_->setRowCount(static_cast<int>(steps.size()));
  for (int line = 0; line < table_->rowCount(); ++line) {
    const StepReport& step = steps[line];
    QString tip = tr("<pre>%1</pre>shape %2").arg(qt(step.label.text()).toHtmlEscaped(), qt(describe(step.shape)));
    if (std::isfinite(step.headroom)) tip += tr(", %1 doublings from overflow").arg(step.headroom, 0, 'f', 1);
    if (step.label.derived) tip.prepend(tr("The derived gradient of"));
    QStringList cells = cellsOf(step);
    if (step.atFault) cells[0].prepend("▶ ");
    for (int cell = 0; cell < cells.size(); ++cell) {
      auto* item = new QTableWidgetItem(cells[cell]);
      item->setToolTip(tip);
      if (step.atFault) item->setForeground(verdictColour(Verdict::Wrong));
      table_->setItem(line, cell, item);
    }
    if (step.atFault) chosen = line;
  }
  table_->setCurrentCell(chosen, 0);
  presentValues();
}

void StepsTab::presentValues() {
  const int line = table_->currentRow();
  const bool exists = !table_->isHidden() && line >= 0 && line < std::ssize(steps_) && steps_[line].values.size() > 1;
  values_->setVisible(exists);
  if (!exists) return;
  values_->showCurves({{curveOf(steps_[line].values, 1024), runColour(session().focus().run)}},
                      {tr("elements behind the selected slice"), tr("this step")});
}

void StepsTab::presentCures(const std::vector<Cure>& cures, bool needed) {
  keepFirst(cures_, 0);
  auto& layout = dynamic_cast<QBoxLayout&>(*cures_->layout());
  cures_->setVisible(needed);
  if (!needed) return;
  layout.addWidget(plainLabel(cures.empty() ? tr("No recipe, rewrite or wider step cures this.") : tr("Cures:")));
  for (const Cure& cure : cures) {
    auto* button = named(
        new QPushButton(qt(cure.description)), "cure " + qt(cure.description),
        tr("Tried on your input, its verdict is %1. Click to add it as a run.").arg(qt(verdictNames[cure.verdict])));
    button->setEnabled(std::ssize(session().experiment().runs) < mostRuns);
    button->setMinimumWidth(px(40));
    button->setMaximumWidth(button->fontMetrics().horizontalAdvance(button->text()) + px(16));
    layout.addWidget(button);
    connect(button, &QPushButton::clicked, this, [this, cure] {
      session().edit(tr("new run"), [&](Experiment& experiment) { addRun(experiment, cure.run); });
    });
  }
  layout.addStretch();
}

}  // namespace ulp::ui
