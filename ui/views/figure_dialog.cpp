#include "ui/views/figure_dialog.hpp"

#include <QApplication>
#include <QBoxLayout>
#include <QCheckBox>
#include <QClipboard>
#include <QDoubleSpinBox>
#include <QFontDatabase>
#include <QPushButton>
#include <QSettings>

#include "ui/plots/theme.hpp"
#include "ui/views/controls.hpp"
#include "ui/views/value_dialogs.hpp"

namespace ulp::ui {

FigureDialog::FigureDialog(QWidget* parent, Figure figure, QString name)
    : QDialog(parent),
      figure_(std::move(figure)),
      name_(std::move(name)),
      picture_(named(new QLabel, "figure preview")),
      title_(entry("figure title", tr("Empty for none"), [this](const auto&) { changed_.start(); })),
      page_(choice("figure page", tr("What it is for"),
                   {tr("as on screen"), tr("slide, 16:9"), tr("paper's column, 3.5 in"), tr("paper's width, 7 in")},
                   [this](int item) {
                     points_->setValue(FigureStyle{static_cast<FigureStyle::Page>(item)}.pointsOrUsual());
                     changed_.start();
                   })),
      typeface_(choice("figure typeface", tr("Numbers in cells and boxes keep their own"),
                       QFontDatabase::families(QFontDatabase::Latin), [this](int /*item*/) { changed_.start(); })),
      points_(named(new QDoubleSpinBox, "figure points", tr("The size of the type on that page"))),
      legend_(named(new QCheckBox(tr("Legend")), "figure legend")),
      fault_(faultLabel("figure fault")) {
  setWindowTitle(tr("Export the figure"));
  const QSettings settings;
  page_->setCurrentIndex(std::clamp(settings.value("figurePage", static_cast<int>(FigureStyle::Page::Slide)).toInt(), 0,
                                    page_->count() - 1));
  page_->setSizeAdjustPolicy(QComboBox::AdjustToContents);
  typeface_->setCurrentText(settings.value("figureTypeface", QFontInfo(font()).family()).toString());
  title_->setText(figure_.caption());
  title_->setCursorPosition(0);
  points_->setRange(4, 40);
  points_->setDecimals(1);
  points_->setSuffix(tr(" pt"));
  points_->setValue(FigureStyle{chosenStyle().page}.pointsOrUsual());
  legend_->setChecked(true);
  picture_->setAlignment(Qt::AlignCenter);
  picture_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Ignored);
  changed_.setSingleShot(true);
  connect(&changed_, &QTimer::timeout, this, &FigureDialog::preview);
  connect(points_, &QDoubleSpinBox::valueChanged, &changed_, qOverload<>(&QTimer::start));
  connect(legend_, &QCheckBox::clicked, &changed_, qOverload<>(&QTimer::start));

  QPushButton* numbers = pushButton("save numbers", tr("Save the &numbers…"), tr("What is plotted, as CSV"),
                                    [this] { save({"CSV (*.csv)"}); });
  QPushButton* copy = pushButton("copy figure", tr("&Copy"), tr("Put the picture on the clipboard"), [this] {
    QApplication::clipboard()->setImage(figure_.image(chosenStyle()));
    accept();
  });
  QPushButton* write = pushButton("save figure", tr("&Save…"), tr("PDF and SVG are drawn as vectors"),
                                  [this] { save({"PNG (*.png)", "SVG (*.svg)", "PDF (*.pdf)"}); });
  auto* layout = new QVBoxLayout(this);
  layout->addWidget(picture_, 1);
  layout->addWidget(row({{caption(tr("title")), 0}, {title_, 1}, {legend_, 0}}));
  layout->addWidget(
      row({{caption(tr("size")), 0}, {page_, 0}, {faintLabel(tr("type")), 0}, {typeface_, 1}, {points_, 0}}));
  layout->addWidget(fault_);
  layout->addWidget(row({{numbers, 0},
                         {new QWidget, 1},
                         {pushButton("close figure", tr("Close"), {}, [this] { reject(); }), 0},
                         {copy, 0},
                         {write, 0}}));
  write->setDefault(true);
  resize(parent->size() * 0.8);
}

FigureStyle FigureDialog::chosenStyle() const {
  const bool isUsual = typeface_->currentText() == QFontInfo(font()).family();
  return {static_cast<FigureStyle::Page>(page_->currentIndex()), points_->value(),
          isUsual ? "" : typeface_->currentText(), title_->text(), legend_->isChecked()};
}

void FigureDialog::resizeEvent(QResizeEvent* /*event*/) { changed_.start(); }

void FigureDialog::preview() {
  QImage image = figure_.image(chosenStyle())
                     .scaled(picture_->size() * devicePixelRatio(), Qt::KeepAspectRatio, Qt::SmoothTransformation);
  image.setDevicePixelRatio(devicePixelRatio());
  picture_->setPixmap(QPixmap::fromImage(image));
  QSettings settings;
  settings.setValue("figurePage", page_->currentIndex());
  settings.setValue("figureTypeface", typeface_->currentText());
}

void FigureDialog::save(const QStringList& filters) {
  const QString path = askWhereToSave(this, windowTitle(), name_, filters);
  if (path.isEmpty()) return;
  try {
    figure_.save(path.toStdString(), chosenStyle());
    path_ = path;
    accept();
  } catch (const std::exception& error) {
    showFault(fault_, messageOf(error));
  }
}

}  // namespace ulp::ui
