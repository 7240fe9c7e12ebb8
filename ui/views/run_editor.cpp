#include "ui/views/run_editor.hpp"

#include "ui/plots/theme.hpp"

namespace ulp::ui {

RunEditor::RunEditor(Session& session, int index)
    : session_(session), index_(index), letter_(caption(runLetter(index), true)) {
  const QStringList dtypes = listOf(floatNames.words);
  recipe_ = setting("recipe", tr("How the op is computed"), {}, [this](RunSettings& run, int item) {
    const auto& recipes = session_.experiment().op->recipes;
    if (item >= std::ssize(recipes)) return;
    run.recipe = recipes[item].name;
    run.formula.reset();
  });
  backend_ = setting("backend", tr("Where it runs"), {"CPU", "Vulkan"},
                     [](RunSettings& run, int item) { run.computed.backend = static_cast<Backend>(item); });
  backend_->setPlaceholderText(tr("reference"));  // which only the command line can choose
  storage_ = setting("storage", tr("The dtype of inputs and results"), dtypes,
                     [](RunSettings& run, int item) { run.arithmetic.storage = static_cast<DType>(item); });
  compute_ = setting("compute", tr("The dtype that every step is rounded to"), dtypes,
                     [](RunSettings& run, int item) { run.arithmetic.compute = static_cast<DType>(item); });
  accumulate_ = setting("accumulator", tr("The dtype that sums are rounded to"), dtypes + QStringList(tr("compute")),
                        [](RunSettings& run, int item) {
                          run.arithmetic.accumulate = item < std::ssize(floatNames.words)
                                                          ? std::optional(static_cast<DType>(item))
                                                          : std::nullopt;
                        });
  order_ = setting("summation order", tr("The order in which sums add"), listOf(sumOrderNames.words),
                   [](RunSettings& run, int item) { run.arithmetic.order = static_cast<SumOrder>(item); });
  math_ =
      setting("math", tr("On Vulkan: full accuracy, or the driver's built-ins and freedoms"), listOf(mathNames.words),
              [](RunSettings& run, int item) { run.computed.vulkan.math = static_cast<Math>(item); });
  subnormals_ =
      setting("subnormals", tr("Keep subnormal values, or flush them to zero"), {tr("subnormals"), tr("flush to 0")},
              [](RunSettings& run, int item) { run.arithmetic.flushToZero = item == 1; });
  remove_ = smallButton(runLetter(index) + " remove", "×", tr("Remove this run"));
  connect(remove_, &QToolButton::clicked, this, [this] {
    session_.edit(tr("removal of %1").arg(runLetter(index_)),
                  [this](Experiment& experiment) { experiment.runs.erase(experiment.runs.begin() + index_); });
  });
  fault_ = faultLabel(runLetter(index) + " fault");

  QWidget* rare = column({row({{caption(tr("sums")), 0}, {accumulate_, 1}, {order_, 1}}),
                          row({{caption(tr("math")), 0}, {math_, 1}, {subnormals_, 1}})});
  files_ = named(plainLabel(), runLetter(index) + " files");
  files_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
  computeCaption_ = faintLabel(tr("compute"));
  more_ = foldButton(runLetter(index) + " more", tr("Accumulator, summation order and math mode"), rare);
  remove_->setFixedWidth(more_->sizeHint().width());
  auto* layout = new QVBoxLayout(this);
  layout->setContentsMargins(0, 0, 0, 6);
  layout->addWidget(
      column({row({{letter_, 0}, {recipe_, 3}, {backend_, 2}, {files_, 5}, {remove_, 0}}),
              row({{caption(tr("store")), 0}, {storage_, 1}, {computeCaption_, 0}, {compute_, 1}, {more_, 0}}), rare,
              fault_}));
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

void RunEditor::refresh() {
  const Experiment& experiment = session_.experiment();
  if (index_ >= std::ssize(experiment.runs)) return;
  const RunSettings run = RunSettings::of(experiment.runs[index_]);
  const bool recorded = experiment.runs[index_].recorded() != nullptr;
  const Op& op = *experiment.op;
  for (QWidget* ours : std::initializer_list<QWidget*>{recipe_, backend_, computeCaption_, compute_, more_})
    ours->setVisible(!recorded);
  if (recorded) more_->setChecked(false);
  files_->setVisible(recorded);
  files_->setText(qt("your " + joined(run.recorded.outputs, ", ", [](const auto& output) {
                       const std::string& path = output.second.path;
                       return fmt::format("{} ({})", output.first,
                                          path.empty() ? "pasted" : std::filesystem::path(path).filename().string());
                     })));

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
  storage_->setCurrentIndex(static_cast<int>(*arithmetic.storage));
  compute_->setCurrentIndex(static_cast<int>(*arithmetic.compute));
  accumulate_->setCurrentIndex(arithmetic.accumulate ? static_cast<int>(*arithmetic.accumulate)
                                                     : accumulate_->count() - 1);
  order_->setCurrentIndex(static_cast<int>(arithmetic.order.value_or(SumOrder::Auto)));
  math_->setCurrentIndex(static_cast<int>(run.computed.vulkan.math));
  math_->setEnabled(run.computed.backend == Backend::Vulkan);
  subnormals_->setCurrentIndex(arithmetic.flushToZero ? 1 : 0);
  remove_->setEnabled(experiment.runs.size() > 1);
  setColour(letter_, runColour(index_));
  const auto snapshot = session_.snapshot();
  showFault(fault_, snapshot && index_ < std::ssize(snapshot->runs) ? snapshot->runs[index_].result.failure : "");
}

}  // namespace ulp::ui
