#include "ui/views/view_bar.hpp"

#include <QPainter>

#include "ui/plots/colour_scale.hpp"
#include "ui/plots/theme.hpp"

namespace ulp::ui {
namespace {

QWidget* legendEntry(Special special) {
  QPixmap swatch(26, 26);
  swatch.setDevicePixelRatio(2);
  swatch.fill(specialColour(special));
  {
    QPainter painter(&swatch);
    drawMark(painter, special, {0, 0, 13, 13});
  }
  auto* picture = new QLabel;
  picture->setPixmap(swatch);
  return row({{picture, 0}, {faintLabel(qt(specialNames[special]) + "  "), 0}});
}

}  // namespace

ViewBar::ViewBar(Session& session)
    : LiveView(session),
      rows_(axisChoice("row axis", &Focus::rowAxis, &Focus::columnAxis)),
      columns_(axisChoice("column axis", &Focus::columnAxis, &Focus::rowAxis)),
      axisChoices_(row({{faintLabel(tr("down")), 0}, {rows_, 0}, {faintLabel(tr("across")), 0}, {columns_, 0}})),
      logColours_(named(new QCheckBox(tr("Log colours")), "log colours",
                        tr("Spread the colours of results over five decades"))) {
  connect(logColours_, &QCheckBox::clicked, this,
          [this](bool on) { this->session().look([=](Focus& focus) { focus.logColours = on; }); });
  logColours_->setFont(smallFont());
  for (QLabel* label : axisChoices_->findChildren<QLabel*>(Qt::FindDirectChildrenOnly))
    label->setHidden(isLargeType());  // to fit
  auto* layout = new QVBoxLayout(this);
  layout->setContentsMargins(4, 0, 0, 6);
  layout->setSpacing(2);
  auto* sliders = new QGridLayout;
  for (int axis = 0; axis < maxRank; ++axis) {
    QSlider* slider = named(new QSlider(Qt::Horizontal), QString("axis %1 position").arg(axis));
    connect(slider, &QSlider::valueChanged, this,
            [this, axis](int value) { this->session().look([=](Focus& focus) { focus.element.at(axis) = value; }); });
    QLabel* label = faintLabel();
    label->setMinimumWidth(70);
    depths_.push_back({row({{label, 0}, {slider, 1}}), label, slider});
    sliders->addWidget(depths_.back().holder, axis / 4, axis % 4);
    depths_.back().holder->hide();
  }
  layout->addLayout(sliders);
  QWidget* colours = makeColourControls();
  layout->addWidget(colours);
  layout->addWidget(row({{legendEntry(Special::Nan), 0},
                         {legendEntry(Special::PositiveInfinity), 0},
                         {legendEntry(Special::NegativeInfinity), 0},
                         {legendEntry(Special::Masked), 0},
                         {new QWidget, 1},
                         {logColours_, 0},
                         {foldButton("more colours", tr("The range and exposure of the colours"), colours), 0},
                         {axisChoices_, 0}}));
}

QWidget* ViewBar::makeColourControls() {
  const auto takeRange = [this](const std::string& /*text*/) {
    std::optional<Stretch> range;
    try {
      if (!low_->text().isEmpty() || !high_->text().isEmpty()) {
        const auto endOf = [](const QLineEdit* end) {
          return (end->text().isEmpty() ? end->placeholderText() : end->text()).toStdString();
        };
        range = Stretch::parse(endOf(low_), endOf(high_), false);
      }
    } catch (const Error& error) {
      return showFault(fault_, error.what());
    }
    showFault(fault_, "");
    typed_ = range;
    session().look([&](Focus& focus) { focus.colourRange = range; });
  };
  low_ = entry("colours from", tr("The value that gets the first colour; empty for the least true value"), takeRange);
  high_ = entry("colours to", tr("The value that gets the last colour; empty for the largest true value"), takeRange);
  fault_ = faultLabel("colours fault");
  exposure_ = named(new QSlider(Qt::Horizontal), "exposure",
                    tr("Each step halves the range of every map, to bring out small values"));
  exposure_->setRange(0, Focus::mostExposure);
  connect(exposure_, &QSlider::valueChanged, this,
          [this](int steps) { session().look([=](Focus& focus) { focus.exposure = steps; }); });
  return column({row({{faintLabel(tr("colours from")), 0},
                      {low_, 1},
                      {faintLabel(tr("to")), 0},
                      {high_, 1},
                      {faintLabel(tr("exposure")), 0},
                      {exposure_, 2}}),
                 fault_});
}

void ViewBar::presentColours(const Summary& range, const Focus& focus) {
  logColours_->setChecked(focus.usesLogColours(range));
  const QSignalBlocker quiet(exposure_);
  exposure_->setValue(focus.exposure);
  low_->setPlaceholderText(QString::number(range.lowest, 'g', 3));
  high_->setPlaceholderText(QString::number(range.highest, 'g', 3));
  if (std::exchange(typed_, focus.colourRange) == focus.colourRange) return;
  low_->setText(typed_ ? QString::number(typed_->low, 'g', typed_->digits()) : "");
  high_->setText(typed_ ? QString::number(typed_->high, 'g', typed_->digits()) : "");
}

QComboBox* ViewBar::axisChoice(const QString& name, int Focus::* own, int Focus::* other) {
  QComboBox* box = choice(name, tr("An axis to put on screen"), {}, [=, this](int axis) {
    session().look([&](Focus& focus) {
      if (focus.*other == axis) focus.*other = focus.*own;
      focus.*own = axis;
      focus.zoom = Focus().zoom;
    });
  });
  box->setMinimumContentsLength(5);
  box->setFont(smallFont());
  return box;
}

void ViewBar::present(const Snapshot& snapshot, const Focus& focus) {
  const int rank = rankOf(snapshot.shape);
  axisChoices_->setVisible(rank >= 2);
  for (QComboBox* box : {rows_, columns_}) {
    while (box->count() > rank) box->removeItem(rank);
    while (box->count() < rank) box->addItem(tr("axis %1").arg(box->count()));
    box->setCurrentIndex(box == rows_ ? focus.rowAxis : focus.columnAxis);
  }
  presentColours(snapshot.runs[focus.run].outputs[snapshot.outputAt(focus)].range(), focus);
  for (int axis = 0; axis < maxRank; ++axis) {
    const Depth& depth = depths_[axis];
    depth.holder->setVisible(axis < rank && axis != focus.rowAxis && axis != focus.columnAxis &&
                             snapshot.shape[axis] > 1);
    if (axis >= rank) continue;
    const QSignalBlocker quiet(depth.slider);
    depth.slider->setMaximum(static_cast<int>(snapshot.shape[axis]) - 1);
    depth.slider->setValue(static_cast<int>(focus.element[axis]));
    depth.label->setText(tr("axis %1 at %2").arg(axis).arg(focus.element[axis]));
  }
}

}  // namespace ulp::ui
