#include "ui/plots/figure_page.hpp"

#include <QAbstractScrollArea>
#include <QApplication>
#include <QComboBox>
#include <QLayout>
#include <QPainter>
#include <QScrollArea>
#include <ranges>

#include "ui/plots/chart.hpp"
#include "ui/plots/heat_map.hpp"
#include "ui/plots/theme.hpp"

namespace ulp::ui {
namespace {

constexpr int margin = 12;
constexpr std::array<QSizeF, 4> inchesOfPages{{{}, {40.0 / 3, 7.5}, {3.5, 3}, {7, 3.5}}};

std::set<Special> specialsIn(QWidget& view) {
  std::set<Special> found;
  for (const QWidget* part : view.findChildren<QWidget*>() << &view) {
    if (!part->isVisible()) continue;
    if (const auto* chart = qobject_cast<const Chart*>(part)) found.insert_range(chart->specials());
    const auto* map = qobject_cast<const HeatMap*>(part);
    if (map == nullptr || !map->content().tensor) continue;
    const Summary summary = summarise(map->content().tensor);
    if (summary.nans > 0) found.insert(Special::Nan);
    if (summary.positiveInfinities > 0) found.insert(Special::PositiveInfinity);
    if (summary.negativeInfinities > 0) found.insert(Special::NegativeInfinity);
    if (map->content().mask) found.insert(Special::Masked);
  }
  return found;
}

QFont titleFont() {
  QFont font = boldFont();
  font.setPointSizeF(1.15 * font.pointSizeF());
  return font;
}

}  // namespace

FigurePage::FigurePage(QWidget& view, const Snapshot* snapshot, QString title, const FigureStyle& style)
    : view_(view),
      isBare_(snapshot == nullptr),
      title_(std::move(title)),
      size_(view.size()),
      inches_(size_ / view.logicalDpiX()),
      ownGeometry_(view.geometry()),
      focused_(view.window()->focusWidget()) {
  if (isBare_) return;
  strip(style);
  if (style.hasLegend) listKeys(*snapshot);
  const double enlargement = style.pointsOrUsual() / QApplication::font().pointSizeF();
  if (style.page == FigureStyle::Page::Screen) {
    size_.setWidth(std::max(view.width(), px(320)));
    size_.rheight() += placeAround(qRound(size_.width()));
    inches_ = size_ / view.logicalDpiX();
  } else {
    inches_ = inchesOfPages.at(static_cast<size_t>(style.page));
  }
  size_ = inches_ * view.logicalDpiX() / enlargement;
  // Type gets smaller before anything is clipped.
  QSize least = view.minimumSizeHint().expandedTo(view.minimumSize());
  for (const QScrollArea* area : view.findChildren<QScrollArea*>()) {
    if (area->isVisible()) least = least.expandedTo(area->widget()->sizeHint() + view.size() - area->size());
  }
  while (size_.width() < least.width() || size_.height() - placeAround(qRound(size_.width())) < least.height())
    size_ *= 1.03;
  resizeView(size_.toSize() - QSize(0, placeAround(qRound(size_.width()))));
}

FigurePage::~FigurePage() {
  if (isBare_) return;
  useTypeface({});
  for (const auto& [widget, font] : fonts_) widget->setFont(font);
  for (QWidget* widget : hidden_) widget->show();
  resizeView(ownGeometry_.size());
  if (focused_) focused_->setFocus();
}

void FigurePage::strip(const FigureStyle& style) {
  useTypeface(style.typeface);
  const QList<QWidget*> parts = view_.findChildren<QWidget*>() << &view_;
  for (QWidget* part : parts) {
    const bool isDropped = part->property("hint").toBool() || (part->property("legend").toBool() && !style.hasLegend);
    if (isDropped && !part->isHidden()) hidden_.emplace_back(part)->hide();
    if (!style.typeface.isEmpty() && part->font().families() != numberFont().families())
      fonts_.emplace_back(part, part->font());
  }
  for (auto [widget, font] : fonts_) {
    font.setFamilies({style.typeface});
    widget->setFont(font);
  }
  resizeView(view_.size());
}

void FigurePage::resizeView(QSize size) {
  view_.resize(size);
  // Twice, as wrapped text finds its height only once it has its width.
  for (int pass = 0; pass < 2; ++pass) {
    for (const QWidget* part : view_.findChildren<QWidget*>() << &view_) {
      if (part->layout() != nullptr) part->layout()->activate();
    }
  }
}

/// Only what is drawn gets a key.
void FigurePage::listKeys(const Snapshot& snapshot) {
  using Style = Chart::Series::Style;
  std::vector<Chart::Series> drawn;
  bool namesRuns = false;
  for (const QWidget* part : view_.findChildren<QWidget*>() << &view_) {
    if (!part->isVisible()) continue;
    namesRuns = namesRuns || part->property("legend").toBool();
    if (const auto* chart = qobject_cast<const Chart*>(part)) drawn.append_range(chart->series());
  }
  std::erase_if(drawn,
                [](const Chart::Series& series) { return series.style == Style::Bars || series.curve.values.empty(); });
  for (int run = 0; run < std::ssize(snapshot.runs) && !namesRuns; ++run) {
    if (std::ranges::contains(drawn, runColour(run), &Chart::Series::colour))
      keys_.push_back({runLetter(run) + ": " + qt(snapshot.describeRun(run)), runColour(run)});
  }
  if (std::ranges::any_of(drawn, &Chart::Series::isTruth)) keys_.push_back({QObject::tr("true value"), lineColour()});
  for (const Special special : specialsIn(view_))
    keys_.push_back({qt(specialNames[special]), specialColour(special), special});
}

int FigurePage::placeAround(int width) {
  titlePlace_ =
      QFontMetrics(titleFont()).boundingRect(QRect(margin, margin, width - 2 * margin, 0), Qt::TextWordWrap, title_);
  titlePlace_.setSize({width - 2 * margin, title_.isEmpty() ? 0 : titlePlace_.height()});
  const int indent = margin + px(6);
  QPoint next(indent, 0);
  for (Key& key : keys_) {
    const int length = px(32) + QFontMetrics(plainFont()).horizontalAdvance(key.text);
    if (next.x() + length > width && next.x() > indent) next = {indent, next.y() + px(18)};
    key.place = QRect(std::exchange(next, next + QPoint(length, 0)), QSize(length, px(18)));
  }
  return titlePlace_.bottom() + (keys_.empty() ? 0 : next.y() + px(18) + margin / 2);
}

void FigurePage::paintParts(QPainter& painter, QWidget& widget) const {
  if (!widget.isVisible()) return;
  const QPoint corner = widget.mapTo(&view_, QPoint());
  if (const auto* area = qobject_cast<QScrollArea*>(&widget)) return paintParts(painter, *area->widget());
  if (const auto* box = qobject_cast<QComboBox*>(&widget)) {
    painter.setFont(boldFont());
    painter.setPen(inkColour());
    painter.drawText(QRect(corner, widget.size()), Qt::AlignCenter, box->currentText());
  } else if (widget.layout() == nullptr || qobject_cast<QAbstractScrollArea*>(&widget) != nullptr) {
    painter.save();
    painter.translate(corner);
    widget.setProperty("in figure", true);
    widget.render(&painter, {}, {}, QWidget::DrawChildren);
    widget.setProperty("in figure", false);
    painter.restore();
  } else {
    for (QWidget* child : widget.findChildren<QWidget*>(Qt::FindDirectChildrenOnly)) paintParts(painter, *child);
  }
}

void FigurePage::paint(QPaintDevice& device, double scale) const {
  QPainter painter(&device);
  painter.scale(scale, scale);
  painter.fillRect(QRectF({}, size_), QApplication::palette().base());
  if (isBare_) return view_.render(&painter);
  painter.setFont(titleFont());
  painter.setPen(inkColour());
  painter.drawText(titlePlace_, Qt::TextWordWrap | Qt::TextDontClip, title_);
  painter.translate(0, titlePlace_.bottom());
  paintParts(painter, view_);
  painter.translate(0, view_.height());
  for (const Key& key : keys_) {
    const QRectF swatch(key.place.left(), key.place.center().y() - px(key.special ? 6 : 1), px(13),
                        px(key.special ? 13 : 4));
    painter.fillRect(swatch, key.colour);
    if (key.special) drawMark(painter, *key.special, swatch);
    painter.setFont(plainFont());
    painter.setPen(inkColour());
    painter.drawText(key.place.adjusted(px(18), 0, 0, 0), Qt::AlignVCenter, key.text);
  }
}

}  // namespace ulp::ui
