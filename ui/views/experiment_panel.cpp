#include "ui/views/experiment_panel.hpp"

#include "ui/models/edits.hpp"
#include "ui/plots/theme.hpp"
#include "ui/views/input_editor.hpp"
#include "ui/views/op_chooser.hpp"
#include "ui/views/recipe_editor.hpp"
#include "ui/views/run_editor.hpp"

namespace ulp::ui {
namespace {

QWidget* heading(const QString& text) {
  auto* rule = new QFrame;
  rule->setFrameStyle(QFrame::HLine | QFrame::Plain);
  rule->setForegroundRole(QPalette::Mid);
  QWidget* line = row({{faintLabel(text.toUpper()), 0}, {rule, 1}});
  line->layout()->setContentsMargins(0, 6, 0, 0);
  return line;
}

}  // namespace

ExperimentPanel::ExperimentPanel(Session& session)
    : session_(session),
      summary_(faintLabel()),
      hiddenOps_(wrappedLabel("hidden ops", smallFont())),
      formula_(
          named(new RecipeEditor, "formula", tr("Your own function, in NumPy's syntax. Help lists the functions"))),
      axisFault_(faultLabel("axis fault")),
      parameters_(column({})),
      inputs_(column({})),
      newInput_(named(new QLineEdit, "new input", tr("Type a name for the formula to use, and press Enter"))),
      newInputFault_(faultLabel("new input fault")),
      runs_(column({})) {
  op_ = named(new OpChooser, "op", tr("The function to inspect. Type to search"));
  connect(op_, &OpChooser::chosen, this, [this](const QString& name) {
    session_.edit(tr("op"), [&](Experiment& experiment) { switchOp(experiment, name.toStdString()); });
  });
  axes_ = entry("axis", tr("Counted from 0, or from -1 at the end. Reductions also take 0,2 or all"),
                [this](const std::string& text) {
                  session_.edit(tr("axis"), [&](Experiment& experiment) { experiment.axes = text; });
                });
  axes_->setFixedWidth(px(42));
  axisRow_ = row({{faintLabel(tr("axis")), 0}, {axes_, 0}});
  summary_->setWordWrap(true);
  add_ = smallButton("add run", tr("+ Add run"), tr("Add a copy of the last run"));
  connect(add_, &QToolButton::clicked, this, [this] {
    session_.edit(tr("new run"), [](Experiment& experiment) {
      Run run = experiment.runs.back();
      run.subject = RunSettings::of(run).computed;
      addRun(experiment, run);
    });
  });
  setUpFormula();
  inputs_->layout()->setSpacing(8);
  newInput_->setPlaceholderText(tr("+ Add an input by name"));
  connect(newInput_, &QLineEdit::returnPressed, this, &ExperimentPanel::addInput);
  connect(newInput_, &QLineEdit::textChanged, this, [this] { showFault(newInputFault_, ""); });

  auto* layout = new QVBoxLayout(this);
  layout->setContentsMargins(10, 4, 8, 8);
  layout->setSpacing(5);
  for (QWidget* part : std::initializer_list<QWidget*>{
           heading(tr("Op")), row({{op_, 1}, {axisRow_, 0}}), axisFault_, summary_, hiddenOps_, formula_, parameters_,
           heading(tr("Inputs")), inputs_, newInput_, newInputFault_, heading(tr("Runs")), runs_, add_}) {
    layout->addWidget(part);
  }
  layout->addStretch();
  connect(&session, &Session::edited, this, &ExperimentPanel::refresh);
  connect(&session, &Session::statusChanged, this,
          [this] { showFault(axisFault_, session_.fault().entry == "axis" ? session_.fault().message : ""); });
  refresh();
}

void ExperimentPanel::setUpFormula() {
  formula_->setPlaceholderText(tr("or a formula: log(1 + x) / x"));
  formula_->fitLines(1, 8);
  connect(formula_, &RecipeEditor::edited, this, [this](const QString& text) {
    session_.edit(tr("formula"), [&](Experiment& experiment) { setFunction(experiment, text.toStdString()); });
  });
  connect(&session_, &Session::statusChanged, this,
          [this] { formula_->markFault(session_.fault().entry == "formula" ? qt(session_.fault().message) : ""); });
}

void ExperimentPanel::refresh() {
  const Experiment& experiment = session_.experiment();
  const Op& op = *experiment.op;
  op_->present(experiment.op);
  summary_->setText(qt(op.summary));
  const std::vector<std::string> hidden = experiment.op.catalog().refreshed().hiddenOps();
  hiddenOps_->setText(
      tr("Using the %1 saved in this experiment, not the one in your ops folder.").arg(qt(joined(hidden, " and "))));
  hiddenOps_->setVisible(!hidden.empty());
  const Run& first = experiment.runs[0];
  formula_->showRecipe(
      !op.isOpen ? "" : (first.formula() != nullptr ? qt(first.formulaText()) : qt(trimmed(op.stable().text))));
  axisRow_->setVisible(op.axes != AxisUse::None);
  showText(axes_, qt(experiment.axes));
  matchInputs(op);
  matchParameters(experiment.op);
  const auto runs = static_cast<int>(experiment.runs.size());
  keepFirst(runs_, runs);
  while (runs_->layout()->count() < runs) runs_->layout()->addWidget(new RunEditor(session_, runs_->layout()->count()));
  add_->setEnabled(runs < mostRuns);
}

void ExperimentPanel::addInput() {
  const std::string name = newInput_->text().trimmed().toStdString();
  try {
    checkInputName(session_.experiment(), name);
  } catch (const Error& error) {
    return showFault(newInputFault_, error.what());
  }
  session_.edit(tr("new input"), [&](Experiment& experiment) {
    experiment.inputs.try_emplace(name, InputSpec{Generator{.seed = experiment.inputs.size() + 1}});
  });
  newInput_->clear();
}

void ExperimentPanel::matchInputs(const Op& op) {
  newInput_->setVisible(op.isOpen);
  if (!op.isOpen) newInput_->clear();
  std::vector<InputInfo> inputs = inputsOf(session_.experiment());
  std::erase_if(inputs, [](const InputInfo& input) { return input.role == Role::Mask; });
  if (canMask(session_.experiment())) inputs.push_back({"mask", Role::Mask, true});
  inputs.push_back({seedName, Role::Values, true});
  QStringList names;
  for (const InputInfo& input : inputs) names << qt(input.name + (input.optional ? "?" : ""));
  names << qt(op.isOpen ? op.name : op.ownText);  // their inputs may have other roles
  if (std::exchange(inputNames_, names) == names) return;
  keepFirst(inputs_, 0);
  for (const InputInfo& input : inputs)
    inputs_->layout()->addWidget(new InputEditor(session_, input, &input == inputs.data()));
}

void ExperimentPanel::matchParameters(const OpHandle& op) {
  if (std::exchange(parametersOf_, op) != op) {
    parameters_->setVisible(!op->parameters.empty());
    keepFirst(parameters_, 0);
    parameterEdits_.clear();
    parameterChoices_.clear();
    for (const ParameterInfo& parameter : op->parameters)
      parameters_->layout()->addWidget(row({{caption(qt(parameter.name)), 0}, {makeControl(parameter), 1}}));
  }
  const auto& given = session_.experiment().parameters;
  for (const ParameterInfo& parameter : op->parameters) {
    const std::string text = given.contains(parameter.name) ? given.at(parameter.name) : "";
    if (parameter.choices.empty()) {
      showText(parameterEdits_.at(parameter.name), qt(text));
    } else {
      parameterChoices_.at(parameter.name)
          ->setCurrentText(qt(text.empty() ? parameter.fallback : lowerCase(trimmed(text))));
    }
  }
}

QWidget* ExperimentPanel::makeControl(const ParameterInfo& parameter) {
  const auto set = [this, name = parameter.name](const std::string& text) {
    session_.edit(qt(name), [&](Experiment& experiment) {
      experiment.parameters[name] = text;
      if (trimmed(text).empty()) experiment.parameters.erase(name);
    });
  };
  if (!parameter.choices.empty()) {
    return parameterChoices_[parameter.name] =
               choice(qt(parameter.name), tr("A parameter of the op"), listOf(parameter.choices),
                      [=, words = parameter.choices](int item) { set(words[item]); });
  }
  QLineEdit* edit = entry(qt(parameter.name), tr("A number or a formula; empty for the default"), set);
  edit->setPlaceholderText(qt(parameter.fallback));
  return parameterEdits_[parameter.name] = edit;
}

}  // namespace ulp::ui
