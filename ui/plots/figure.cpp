#include "ui/plots/figure.hpp"

#include <QAbstractButton>
#include <QAbstractScrollArea>
#include <QApplication>
#include <QBuffer>
#include <QPdfWriter>
#include <QSvgGenerator>

#include "engine/tensor/file.hpp"
#include "ui/models/strings.hpp"
#include "ui/plots/chart.hpp"
#include "ui/plots/heat_map.hpp"
#include "ui/plots/theme.hpp"

namespace ulp::ui {
namespace {

constexpr int figureMargin = 12;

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

std::optional<QString> ownCaptionOf(const QWidget& view) {
  for (const QWidget* part : view.window()->findChildren<QWidget*>()) {
    const bool isRelated = part == &view || part->isAncestorOf(&view) || view.isAncestorOf(part);
    if (isRelated && part->isVisible() && part->property("caption").isValid())
      return part->property("caption").toString();
  }
  return std::nullopt;
}

}  // namespace

Figure::Figure(QWidget& view, const Snapshot* snapshot, std::optional<int> run)
    : view_(view), bare_(snapshot == nullptr), size_(view.size()) {
  if (bare_) return;
  size_.setWidth(std::max(size_.width(), px(320)));
  const RunResult& result = snapshot->runs[run.value_or(0)].result;
  caption_ = QString("%1, run %2: %3")
                 .arg(qt(snapshot->experiment.op->name), runLetter(run.value_or(0)),
                      qt(result.ran() ? fmt::format("{}. {}", verdictNames[result.verdict], result.explanation)
                                      : result.failure))
                 .remove('`');
  if (!run) caption_ = qt(snapshot->experiment.op->name);
  const std::optional<QString> ownCaption = ownCaptionOf(view);
  caption_ = ownCaption.value_or(caption_);
  captionPlace_ = QFontMetrics(QApplication::font())
                      .boundingRect(QRect(figureMargin, figureMargin, size_.width() - 2 * figureMargin, 0),
                                    Qt::TextWordWrap, caption_);
  captionPlace_.setWidth(size_.width() - 2 * figureMargin);

  const bool namesRuns = ownCaption && view.layout() != nullptr;
  for (int index = 0; index < std::ssize(snapshot->runs) && !namesRuns; ++index)
    keys_.push_back({runLetter(index) + ": " + qt(snapshot->describeRun(index)), runColour(index)});
  keys_.push_back({QObject::tr("reference"), lineColour()});
  for (const Special special : specialsIn(view))
    keys_.push_back({qt(specialNames[special]), specialColour(special), static_cast<int>(special)});
  if (!run) keys_.clear();
  QPoint next(figureMargin, captionPlace_.bottom() + 4 + view.height());
  for (Key& key : keys_) {
    const int width = px(18) + QFontMetrics(smallFont()).horizontalAdvance(key.text) + px(14);
    if (next.x() + width > size_.width()) next = {figureMargin, next.y() + px(18)};
    key.place = QRect(std::exchange(next, next + QPoint(width, 0)), QSize(width, px(18)));
  }
  size_.setHeight(next.y() + px(18) + figureMargin);
}

QWidget* Figure::asHint(QWidget* widget) {
  widget->setProperty("hint", true);
  return widget;
}

void Figure::setCaption(QWidget& view, const QString& caption) { view.setProperty("caption", caption); }

void Figure::paintParts(QPainter& painter, QWidget& widget) const {
  if (!widget.isVisible() || widget.property("hint").toBool() || qobject_cast<QAbstractButton*>(&widget) != nullptr)
    return;
  const QPoint corner = widget.mapTo(&view_, QPoint()) + QPoint(0, captionPlace_.bottom() + 2);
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

void Figure::paint(QPaintDevice& device) const {
  QPainter painter(&device);
  painter.fillRect(QRect({}, size_), QApplication::palette().base());
  if (bare_) return view_.render(&painter);
  painter.setFont(QApplication::font());
  painter.setPen(inkColour());
  painter.drawText(captionPlace_, Qt::TextWordWrap | Qt::TextDontClip, caption_);
  for (const Key& key : keys_) {
    const QRectF swatch(key.place.left(), key.place.center().y() - px(key.special ? 6 : 1), px(13),
                        px(key.special ? 13 : 3));
    painter.fillRect(swatch, key.colour);
    if (key.special) drawMark(painter, static_cast<Special>(*key.special), swatch);
    painter.setFont(smallFont());
    painter.drawText(key.place.adjusted(px(18), 0, 0, 0), Qt::AlignVCenter, key.text);
  }
  paintParts(painter, view_);
}

QImage Figure::image() const {
  QImage picture(size_ * 2, QImage::Format_RGB32);
  picture.setDevicePixelRatio(2);
  paint(picture);
  return picture;
}

void Figure::save(const std::string& path) const {
  const std::string extension = lowerCase(std::filesystem::path(path).extension().string());
  QBuffer bytes;
  bytes.open(QIODevice::WriteOnly);
  if (extension == ".png") {
    image().save(&bytes, "PNG");
  } else if (extension == ".svg") {
    QSvgGenerator svg;
    svg.setOutputDevice(&bytes);
    svg.setResolution(view_.logicalDpiX());
    svg.setSize(size_);
    svg.setViewBox(QRect({}, size_));
    svg.setTitle("Ulpscope");
    paint(svg);
  } else if (extension == ".pdf") {
    QPdfWriter pdf(&bytes);
    pdf.setResolution(view_.logicalDpiX());
    pdf.setPageSize(QPageSize(QSizeF(size_) / view_.logicalDpiX(), QPageSize::Inch, {}, QPageSize::ExactMatch));
    pdf.setPageMargins({});
    pdf.setCreator("Ulpscope");
    paint(pdf);
  } else {
    throw Error("cannot write {}: end the name in .png, .svg or .pdf", path);
  }
  writeFile(path, {bytes.data().constData(), static_cast<size_t>(bytes.size())});
}

}  // namespace ulp::ui
