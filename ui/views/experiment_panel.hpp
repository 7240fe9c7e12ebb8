#pragma once

#include "ui/models/session.hpp"
#include "ui/views/controls.hpp"

namespace ulp::ui {

class OpChooser;

class RecipeEditor;

/// Every control of the experiment. Which there are follows from the op's file.
class ExperimentPanel : public QWidget {
  Q_OBJECT

 public:
  explicit ExperimentPanel(Session& session);

 private:
  void refresh();
  void setUpFormula();
  void addInput();
  void matchInputs(const Op& op);
  void matchParameters(const OpHandle& op);
  QWidget* makeControl(const ParameterInfo& parameter);

  Session& session_;
  OpChooser* op_;
  QLineEdit* axes_;
  QLabel* summary_;
  QLabel* hiddenOps_;
  RecipeEditor* formula_;
  QLabel* axisFault_;
  QWidget* axisRow_;
  QWidget* parameters_;
  QWidget* inputs_;
  QLineEdit* newInput_;
  QLabel* newInputFault_;
  QWidget* runs_;
  QToolButton* add_;
  QStringList inputNames_;

  std::optional<OpHandle> parametersOf_;
  std::map<std::string, QLineEdit*> parameterEdits_;
  std::map<std::string, QComboBox*> parameterChoices_;
};

}  // namespace ulp::ui
