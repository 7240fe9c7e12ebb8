#pragma once

#include <QTableWidget>

#include "engine/diagnose/cure.hpp"
#include "engine/diagnose/steps.hpp"
#include "ui/models/task.hpp"
#include "ui/plots/chart.hpp"
#include "ui/plots/expression_graph.hpp"
#include "ui/views/controls.hpp"
#include "ui/views/live_view.hpp"
#include "ui/views/recipe_editor.hpp"

namespace ulp::ui {

/// The chosen run's recipe as editable text, what each step did as a graph or a table, and what would cure it.
class StepsTab : public LiveView {
  Q_OBJECT

 public:
  explicit StepsTab(Session& session);

  void preferTable(bool preferred);

 protected:
  void present(const Snapshot& snapshot, const Focus& focus) override;

 private:
  void showRecipe();
  void presentSteps(const std::vector<StepReport>& steps);
  void presentValues();
  void showPart();
  void presentCures(const std::vector<Cure>& cures, bool needed);

  RecipeEditor* editor_;
  QLabel* fault_;
  ExpressionGraph* graph_;
  QTableWidget* table_;
  Chart* values_;
  QWidget* cures_;
  QPushButton* tabled_;
  QPushButton* open_;
  QPushButton* glsl_;
  QPlainTextEdit* shader_;
  std::vector<StepReport> steps_;
  std::pair<std::weak_ptr<const Snapshot>, int> cured_;
  LatestJob stepsJob_;
  Task curesTask_{session(), tr("Looking for cures")};
};

}  // namespace ulp::ui
