#include "ui/views/run_editor.hpp"

#include "ui/plots/theme.hpp"
#include "ui/views/own_code.hpp"

namespace ulp::ui {

namespace {

constexpr int64_t usualPromotion = 128;

/// A file or the command line may have chosen what the list lacks.
void showChoice(QComboBox* box, const QString& text) {
  if (box->findText(text) < 0) box->addItem(text);
  box->setCurrentText(text);
}

}  // namespace

RunEditor::RunEditor(Session& session, int index)
    : session_(session), index_(index), letter_(caption(runLetter(index), true)) {
  recipe_ = setting("recipe", tr("How the op is computed"), {}, [this](RunSettings& run, int item) {
    const auto& recipes = session_.experiment().op->recipes;
    if (item >= std::ssize(recipes)) return;
    run.recipe = recipes[item].name;
    run.formula.reset();
  });
  backend_ = setting("backend", tr("Where it runs"), {"CPU", "Vulkan"},
                     [](RunSettings& run, int item) { run.computed.backend = static_cast<Backend>(item); });
  backend_->setPlaceholderText(tr("reference"));  // which only the command line can choose
  storage_ = dtypeSetting("storage", tr("The dtype of inputs and results"), &Arithmetic::storage);
  compute_ = dtypeSetting("compute", tr("The dtype that every step is rounded to"), &Arithmetic::compute);
  accumulate_ = dtypeSetting("accumulator", tr("The dtype that sums are rounded to"), &Arithmetic::accumulate);
  accumulate_->addItem(tr("compute"));
  order_ = setting("summation order", tr("The order in which sums add"), listOf(sumOrderNames.words),
                   [](RunSettings& run, int item) { run.arithmetic.order = static_cast<SumOrder>(item); });
  math_ =
      setting("math", tr("On Vulkan: full accuracy, or the driver's built-ins and freedoms"), listOf(mathNames.words),
              [](RunSettings& run, int item) { run.computed.vulkan.math = static_cast<Math>(item); });
  subnormals_ =
      setting("subnormals", tr("Keep subnormal values, or flush them to zero"), {tr("subnormals"), tr("flush to 0")},
              [](RunSettings& run, int item) { run.arithmetic.flushToZero = item == 1; });
  rounding_ = setting("rounding", tr("How results and steps round to a narrower format"), listOf(roundingNames.words),
                      [](RunSettings& run, int item) { run.arithmetic.rounding = static_cast<Rounding>(item); });
  QStringList cores{tr("none")};
  for (TensorCore core : tensorCores()) {
    cores << qt(core.name());
    core.promotedEvery = usualPromotion;
    if (bytesOf(core.factors) == 1) cores << qt(core.name());
  }
  core_ = setting("tensor core",
                  tr("The GPU unit whose arithmetic multiplies matrices. With :128, its sum moves into a true f32 one "
                     "every 128 terms"),
                  cores, [this](RunSettings& run, int item) {
                    run.arithmetic.tensorCore.reset();
                    if (item > 0) run.arithmetic.tensorCore = TensorCore::parse(core_->itemText(item).toStdString());
                  });
  remove_ = smallButton(runLetter(index) + " remove", "×", tr("Remove this run"));
  connect(remove_, &QToolButton::clicked, this, [this] {
    session_.edit(tr("removal of %1").arg(runLetter(index_)),
                  [this](Experiment& experiment) { experiment.runs.erase(experiment.runs.begin() + index_); });
  });
  fault_ = faultLabel(runLetter(index) + " fault");
  name_ = entry(runLetter(index) + " name", tr("What legends call this run; empty for its settings"),
                [this](const std::string& text) {
                  session_.edit(tr("name of %1").arg(runLetter(index_)),
                                [&](Experiment& experiment) { experiment.runs.at(index_).name = text; });
                });

  QWidget* rare = column(
      {row({{caption(tr("name")), 0}, {name_, 1}}), row({{caption(tr("sums")), 0}, {accumulate_, 1}, {order_, 1}}),
       row({{caption(tr("math")), 0}, {math_, 1}, {subnormals_, 1}}), row({{caption(tr("round")), 0}, {rounding_, 1}}),
       row({{caption(tr("core")), 0}, {core_, 1}})});
  files_ = named(plainLabel(), runLetter(index) + " files");
  files_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
  editCode_ = smallButton(runLetter(index) + " edit", tr("Edit"), tr("Change how it is run"));
  connect(editCode_, &QToolButton::clicked, this, [this] { editOwnCode(window(), session_, index_); });
  QToolButton* more = foldButton(runLetter(index) + " more",
                                 tr("Name, accumulator, summation order, math mode, rounding and tensor core"), rare);
  for (QComboBox* box : {rounding_, core_}) unfoldWhenSet(more, box);
  remove_->setFixedWidth(more->sizeHint().width());
  auto* layout = new QVBoxLayout(this);
  layout->setContentsMargins(0, 0, 0, 6);
  layout->addWidget(
      column({row({{letter_, 0}, {recipe_, 3}, {backend_, 2}, {files_, 5}, {editCode_, 0}, {remove_, 0}}),
              row({{caption(tr("store")), 0}, {storage_, 1}, {faintLabel(tr("compute")), 0}, {compute_, 1}, {more, 0}}),
              rare, fault_}));
  connect(&session, &Session::edited, this, &RunEditor::refresh);
  connect(&session, &Session::inspected, this, &RunEditor::refresh);
  refresh();
}

QComboBox* RunEditor::setting(const QString& what, const QString& tip, const QStringList& items,
                              const std::function<void(RunSettings&, int)>& apply) {
  return choice(runLetter(index_) + " " + what, tip, items, [=, this](int item) {
    session_.edit(tr("%1 of %2").arg(what, runLetter(index_)), [&](Experiment& experiment) {
      RunSettings run = RunSettings::of(experiment.runs.at(index_));
      apply(run, item);
      experiment.runs[index_] = run.run();
    });
  });
}

QComboBox* RunEditor::dtypeSetting(const QString& what, const QString& tip, std::optional<DType> Arithmetic::* target) {
  return setting(what, tip, listOf(floatNames.listed()), [=, this](RunSettings& run, int item) {
    run.arithmetic.*target =
        floatNames.find(findChild<QComboBox*>(runLetter(index_) + " " + what)->itemText(item).toStdString());
  });
}

void RunEditor::refresh() {
  const Experiment& experiment = session_.experiment();
  if (index_ >= std::ssize(experiment.runs)) return;
  const RunSettings run = RunSettings::of(experiment.runs[index_]);
  const bool isOurs = experiment.runs[index_].computed() != nullptr;
  const Op& op = *experiment.op;
  for (QWidget* ours : std::initializer_list<QWidget*>{recipe_, backend_}) ours->setVisible(isOurs);
  files_->setVisible(!isOurs);
  editCode_->setVisible(run.foreign.has_value());
  files_->setText(qt("your " + joined(run.recorded.outputs, ", ", [](const auto& output) {
                       const std::string& path = output.second.path;
                       if (path.empty()) return output.first;
                       return fmt::format("{} ({})", output.first, std::filesystem::path(path).filename().string());
                     })));

  if (run.foreign) files_->setText(qt(run.foreign->label()).section(' ', 2));  // without "the shader"
  files_->setToolTip("<p>" + files_->text().toHtmlEscaped());

  QStringList recipes;
  for (const Recipe& recipe : op.recipes) recipes << qt(recipe.name);
  if (run.formula) recipes << tr("formula");
  if (recipe_->property("recipes").toStringList() != recipes) {
    recipe_->setProperty("recipes", recipes);
    recipe_->clear();
    recipe_->addItems(recipes);
  }
  for (int item = 0; item < std::ssize(op.recipes); ++item) {
    const Recipe& recipe = op.recipes[item];
    recipe_->setItemData(
        item, QString("%1<pre>%2</pre>").arg(qt(recipe.summary).toHtmlEscaped(), qt(recipe.text).toHtmlEscaped()),
        Qt::ToolTipRole);
  }
  recipe_->setCurrentText(run.formula ? recipes.last() : qt(run.recipe));
  recipe_->setToolTip(recipe_->currentData(Qt::ToolTipRole).toString());
  const Arithmetic arithmetic =
      settle(run.arithmetic, op.recipes[std::min<size_t>(recipe_->currentIndex(), op.recipes.size() - 1)],
             defaultStorage(experiment));
  backend_->setCurrentIndex(static_cast<int>(run.computed.backend));
  showChoice(storage_, qt(nameOf(*arithmetic.storage)));
  showChoice(compute_, qt(nameOf(*arithmetic.compute)));
  showChoice(accumulate_, arithmetic.accumulate ? qt(nameOf(*arithmetic.accumulate)) : tr("compute"));
  order_->setCurrentIndex(static_cast<int>(arithmetic.order.value_or(SumOrder::Auto)));
  math_->setCurrentIndex(static_cast<int>(run.computed.vulkan.math));
  math_->setEnabled(run.computed.backend == Backend::Vulkan && isOurs);
  subnormals_->setCurrentIndex(arithmetic.flushToZero ? 1 : 0);
  rounding_->setCurrentIndex(static_cast<int>(arithmetic.rounding));
  showChoice(core_, arithmetic.tensorCore ? qt(arithmetic.tensorCore->name()) : tr("none"));
  showText(name_, qt(run.name));
  remove_->setEnabled(experiment.runs.size() > 1);
  setColour(letter_, runColour(index_));
  const auto snapshot = session_.snapshot();
  showFault(fault_, snapshot && index_ < std::ssize(snapshot->runs) ? snapshot->runs[index_].result.failure : "");
}

}  // namespace ulp::ui
