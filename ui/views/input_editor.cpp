#include "ui/views/input_editor.hpp"

#include <QFileInfo>
#include <QMenu>

#include "ui/models/edits.hpp"
#include "ui/plots/theme.hpp"
#include "ui/views/opening_dialogs.hpp"
#include "ui/views/value_dialogs.hpp"

namespace ulp::ui {
namespace {

constexpr int notchesPerUnit = 10;
constexpr int dialReach = 20;

/// The entries of the source list after its generators.
enum Other : uint8_t { Typed, File, None };

double numberIn(const std::string& text) {
  if (const auto number = parseNumber(trimmed(text))) return *number;
  throw Error("'{}' is not a number", excerpt(text));
}

}  // namespace

InputEditor::InputEditor(Session& session, InputInfo info, bool leading) : session_(session), info_(std::move(info)) {
  const QString name = qt(info_.name);
  source_ =
      choice(name + " source", tr("Where %1 comes from").arg(name), {}, [this](int index) { chooseSource(index); });
  listSources();
  shape_ = entry(name + " shape", tr("Extents, such as 64 x 256"), [this](const std::string& text) {
    changeGenerator("shape", [&](Generator& generator) {
      generator.shape = trimmed(text).empty() ? std::nullopt : std::optional(parseShape(text));
    });
  });
  shape_->setPlaceholderText(leading ? tr("shape") : tr("shape to fit"));
  seed_ =
      entry(name + " seed", tr("The same seed gives the same values on any machine"), [this](const std::string& text) {
        changeGenerator("seed", [&](Generator& generator) { generator.seed = parseShape("0" + text).at(0); });
      });
  view_ = entry(name + " view",
                tr("x[:, ::2], transpose(x), permute(x, (1, 0)), reshape(x, (-1, 8)) or broadcast(x, (4, 64, 256))"),
                [this](const std::string& text) {
                  change("view", [&](InputSpec& spec) { spec.view = viewInX(text, info_.name); });
                });
  view_->setPlaceholderText("transpose(x)");
  file_ = faintLabel();
  file_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
  layout_ = named(faintLabel(), name + " layout");
  layout_->setWordWrap(true);
  fault_ = faultLabel(name + " fault");
  clear_ = smallButton(name + " clear", {}, tr("Remove the planted and edited values"));
  connect(clear_, &QToolButton::clicked, this,
          [this] { change("edits", [](InputSpec& spec) { spec.edits.clear(); }); });
  QToolButton* cells = smallButton(name + " cells", tr("Cells…"), tr("Edit single values in a grid"));
  connect(cells, &QToolButton::clicked, this, [this] {
    const auto edits = currentTensor() ? askForCellEdits(this, info_.name, currentTensor()) : std::vector<Edit>();
    change("cells", [&](InputSpec& spec) { spec.edits.insert(spec.edits.end(), edits.begin(), edits.end()); });
  });

  dialRows_ = column({makeDial("scale", &Generator::scale, 0), makeDial("offset", &Generator::offset, -dialReach)});
  seedRow_ = row({{caption(tr("seed")), 0}, {seed_, 1}});
  QWidget* values = column({dialRows_, row({{makeEdgeCases(), 0}, {cells, 0}, {new QWidget, 1}, {clear_, 0}})});
  details_ = column({seedRow_, row({{caption(tr("view")), 0}, {view_, 1}}), makeSchemeRow(), layout_});
  QToolButton* more = foldButton(name + " more", tr("Seed, view, quantisation and layout"), details_);
  unfoldWhenSet(more, scheme_);
  auto* layout = new QVBoxLayout(this);
  layout->setContentsMargins({});
  layout->setSpacing(4);
  layout->addWidget(row({{caption(name, true), 0}, {source_, 1}, {shape_, 1}, {file_, 1}, {more, 0}}));
  (leading ? layout : details_->layout())->addWidget(values);
  layout->addWidget(details_);
  layout->addWidget(fault_);

  connect(&session, &Session::edited, this, &InputEditor::refresh);
  connect(&session, &Session::statusChanged, this, &InputEditor::refreshStatus);
  refresh();
  refreshStatus();
}

QWidget* InputEditor::makeSchemeRow() {
  QStringList names{tr("not quantised")};
  for (const Scheme& scheme : allSchemes()) names << qt(scheme.name());
  scheme_ = choice(qt(info_.name) + " scheme", tr("Quantise it in this block format before the op runs"), names,
                   [this](int item) {
                     change("quantisation", [=](InputSpec& spec) {
                       spec.scheme.reset();
                       if (item > 0) spec.scheme = allSchemes()[item - 1];
                     });
                   });
  QWidget* line = row({{caption(tr("blocks")), 0}, {scheme_, 1}});
  if (!info_.holdsFloats()) line->hide();
  return line;
}

void InputEditor::listSources() {
  patterns_ = patternsFor(info_);
  const std::map<std::pair<std::string, Pattern>, QString> aliases{{{"mask", Pattern::Constant}, tr("painted")},
                                                                   {{seedName, Pattern::Normal}, tr("random")},

                                                                   {{seedName, Pattern::Spike}, tr("one-hot")},
                                                                   {{"labels", Pattern::Spike}, tr("one-hot")}};
  for (const Pattern pattern : patterns_) {
    const auto alias = aliases.find({info_.name, pattern});
    source_->addItem(alias == aliases.end() ? qt(patternNames[pattern]) : alias->second);
  }
  source_->addItems({tr("values…"), tr("file…")});
  if (info_.optional) source_->addItem(tr("none"));
}

QWidget* InputEditor::makeDial(const QString& name, double Generator::* setting, int lowest) {
  const auto set = [=, this](const std::function<double()>& value) {
    changeGenerator(name, [&](Generator& generator) { generator.*setting = value(); });
  };
  QSlider* slider = named(new QSlider(Qt::Horizontal), qt(info_.name) + " " + name);
  slider->setRange(lowest * notchesPerUnit, dialReach * notchesPerUnit);
  connect(slider, &QSlider::valueChanged, this,
          [=](int notch) { set([=] { return static_cast<double>(notch) / notchesPerUnit; }); });
  QLineEdit* number = entry(slider->objectName() + " value", tr("Any value, also beyond the slider"),
                            [=](const std::string& text) { set([&] { return numberIn(text); }); });
  number->setFixedWidth(px(52));
  dials_.push_back({setting, slider, number});
  return row({{caption(name), 0}, {slider, 1}, {number, 0}});
}

QToolButton* InputEditor::makeEdgeCases() {
  using Kind = Edit::Kind;
  QToolButton* button = smallButton(qt(info_.name) + " edge case", tr("Plant edge case…"),
                                    tr("Put an edge case in the selected slice or cell"));
  button->setPopupMode(QToolButton::InstantPopup);
  button->setStyleSheet("QToolButton::menu-indicator { image: none; }");
  button->setMenu(new QMenu(button));
  button->setEnabled(info_.role != Role::Mask);
  const std::vector<std::pair<QString, Edit>> cases{
      {tr("All -inf slice"), {Kind::Slice, {}, -infinity}}, {tr("One +inf"), {Kind::Cell, {}, infinity}},
      {tr("One NaN"), {Kind::Cell, {}, notANumber}},        {tr("Largest finite value"), {Kind::Largest}},
      {tr("Slice of subnormals"), {Kind::Subnormals}},      {tr("Slice offset by 10,000"), {Kind::Offset, {}, 1e4}}};
  for (const auto& planted : cases) {
    button->menu()->addAction(planted.first, this, [this, planted] {
      if (!currentTensor()) return;
      Edit edit = planted.second;
      const int rank = currentTensor().rank();
      edit.at = clampedTo(session_.focus().element, currentTensor().shape());
      edit.axes = session_.snapshot()->runs[0].result.setting->problem.sliceAxes(rank);
      change(planted.first, [&](InputSpec& spec) { spec.edits.push_back(edit); });
    });
  }
  if (canMask(session_.experiment()))
    button->menu()->addAction(tr("Fully masked slice"), this, &InputEditor::maskSlice);
  return button;
}

void InputEditor::maskSlice() {
  if (!session_.snapshot()) return;
  const Problem& problem = session_.snapshot()->runs[0].result.setting->problem;
  session_.edit(tr("masking"), [&](Experiment& experiment) {
    if (!experiment.inputs.contains("mask")) useMask(experiment, InputSpec{Generator{Pattern::Constant}});
    const Shape shape = makeProblem(experiment, defaultStorage(experiment)).inputs.at("mask").shape();
    experiment.inputs["mask"].edits.push_back(
        {Edit::Kind::Slice, clampedTo(session_.focus().element, shape), 0, problem.sliceAxes(rankOf(shape))});
  });
}

void InputEditor::chooseSource(int index) {
  const int other = index - static_cast<int>(patterns_.size());
  const auto typed = other == Typed ? askForValues(this, info_.name, valuesToEdit()) : std::nullopt;
  if (other == File) {
    openInto(window(), session_, {info_.name});
    return refresh();
  }
  const auto apply = [&](Experiment& experiment) {
    if (typed) setInput(experiment, info_.name, {*typed});

    if (other == None && info_.role == Role::Mask) useMask(experiment, {});
    if (other == None) experiment.inputs.erase(info_.name);
    if (other >= 0) return;
    InputSpec spec =
        experiment.inputs.contains(info_.name) ? experiment.inputs[info_.name] : InputSpec{Generator{.seed = 1}};
    if (const auto* tensor = std::get_if<Tensor>(&spec.source)) spec = {Generator{.shape = tensor->shape()}};
    std::get<Generator>(spec.source).pattern = patterns_[index];
    setInput(experiment, info_.name, spec);
  };
  session_.edit(tr("source of %1").arg(qt(info_.name)), apply, info_.name);
  refresh();
}

void InputEditor::change(const QString& what, const std::function<void(InputSpec&)>& apply) {
  const auto applyIfThere = [&](Experiment& experiment) {
    if (experiment.inputs.contains(info_.name)) apply(experiment.inputs[info_.name]);
  };
  session_.edit(tr("%1 of %2").arg(what, qt(info_.name)), applyIfThere, info_.name);
}

void InputEditor::changeGenerator(const QString& what, const std::function<void(Generator&)>& apply) {
  change(what, [&](InputSpec& spec) {
    if (auto* generator = std::get_if<Generator>(&spec.source)) apply(*generator);
  });
}

Tensor InputEditor::currentTensor() const {
  if (!session_.snapshot()) return {};
  const auto& inputs = session_.snapshot()->runs[session_.focus().run].result.setting->problem.inputs;
  return inputs.contains(info_.name) ? inputs.at(info_.name) : Tensor();
}

Tensor InputEditor::valuesToEdit() const {
  const Tensor stored = currentTensor();
  if (!stored || stored.size() > mostValuesToEdit) return {};
  // A run's copy is rounded to its dtype, which the user's own values must not be.
  const auto& inputs = session_.snapshot()->experiment.inputs;
  const auto* own = inputs.contains(info_.name) ? std::get_if<Tensor>(&inputs.at(info_.name).source) : nullptr;
  return own != nullptr && isFloat(own->dtype()) && isFloat(stored.dtype())
             ? realise(inputs.at(info_.name), own->dtype())
             : stored;
}

void InputEditor::refresh() {
  const auto& inputs = session_.experiment().inputs;
  const bool present = inputs.contains(info_.name);
  const InputSpec spec = present ? inputs.at(info_.name) : InputSpec{Tensor()};
  const auto* generator = std::get_if<Generator>(&spec.source);
  const auto count = static_cast<int>(patterns_.size());
  source_->setCurrentIndex(generator != nullptr
                               ? static_cast<int>(std::ranges::find(patterns_, generator->pattern) - patterns_.begin())
                               : count + (present ? (spec.path.empty() ? Typed : File) : None));
  for (QWidget* widget : std::initializer_list<QWidget*>{shape_, seedRow_}) widget->setVisible(generator != nullptr);
  dialRows_->setVisible(generator != nullptr && info_.role != Role::Mask);
  details_->setEnabled(present);
  file_->setVisible(generator == nullptr);
  file_->setText(spec.part.empty() ? QFileInfo(qt(spec.path)).fileName() : qt(spec.part));
  file_->setToolTip(spec.path.empty() ? "" : "<p>" + qt(spec.path).toHtmlEscaped());
  clear_->setVisible(!spec.edits.empty());
  clear_->setText(tr("Clear %1").arg(spec.edits.size()));
  showText(view_, qt(spec.view));
  scheme_->setCurrentIndex(spec.scheme ? scheme_->findText(qt(spec.scheme->name())) : 0);
  if (generator == nullptr) return;
  showText(shape_, generator->shape ? qt(joined(*generator->shape, " × ")) : "");
  showText(seed_, QString::number(generator->seed));
  for (const Dial& dial : dials_) {
    const QSignalBlocker quiet(dial.slider);
    dial.slider->setValue(qRound(qBound<double>(-dialReach, generator->*dial.setting, dialReach) * notchesPerUnit));
    showText(dial.number, qt(shortestDecimal(DType::F64, generator->*dial.setting)));
  }
}

void InputEditor::refreshStatus() {
  showFault(fault_, session_.fault().entry == info_.name ? session_.fault().message : "");
  const Tensor tensor = currentTensor();
  const Layout& layout = tensor.layout();
  layout_->setText(tensor ? qt(fmt::format("shape {}, strides {}, offset {}", describe(layout.shape),
                                           describe(layout.strides), layout.offset))
                          : "");
}

}  // namespace ulp::ui
