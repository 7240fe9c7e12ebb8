#include "ui/plots/timeline.hpp"

#include <QToolTip>
#include <QWheelEvent>

#include "ui/models/strings.hpp"
#include "ui/plots/colour_scale.hpp"
#include "ui/plots/theme.hpp"

namespace ulp::ui {
namespace {

constexpr int mostDepths = 2;
constexpr double fewestNodes = 12;
constexpr double zoomPerNotch = 1.4;

int gutter() { return px(92); }
int bandHeight() { return px(16); }

QColor colourOf(const Trace::Node& node) {
  if (node.trouble) return verdictColour(Verdict::Wrong);
  if (node.verdict > Verdict::Rounding) return verdictColour(*node.verdict);
  const bool isUnjudgedOp = !node.verdict && !std::holds_alternative<Trace::Source>(node.contents);
  return isUnjudgedOp ? faded(faintColour(), 0.5F) : faded(runColour(1), 0.8F);
}

}  // namespace

Timeline::Timeline(std::shared_ptr<const Trace> trace)
    : trace_(std::move(trace)),
      spans_(spansOf(*trace_, mostDepths)),
      count_(std::max<double>(std::ssize(trace_->nodes), fewestNodes)) {
  for (const Span& span : spans_) depths_ = std::max(depths_, span.depth + 1);
  setObjectName("timeline");
  setAccessibleName(objectName());
  setFocusPolicy(Qt::StrongFocus);
  setMinimumHeight(isLargeType() ? 150 : 130);
}

double Timeline::Lane::heightOf(double value) const {
  return area.bottom() - area.height() * std::clamp((std::log10(value) - low) / (high - low), 0.0, 1.0);
}

double Timeline::xOf(double node) const { return gutter() + (node - first_) / count_ * (width() - gutter() - px(8)); }

size_t Timeline::nodeAt(double x) const {
  const double node = first_ + (x - xOf(first_)) / (xOf(1) - xOf(0));
  return static_cast<size_t>(std::max(0.0, std::min<double>(node, std::ssize(trace_->nodes) - 1)));
}

QPoint Timeline::placeOf(size_t node) const { return {qRound(xOf(static_cast<double>(node) + 0.5)), height() / 2}; }

QRectF Timeline::columnOf(size_t node, double top, double bottom) const {
  const double step = xOf(1) - xOf(0);
  const double wide = std::max(1.0, step > 3 ? std::min(step - 1, 0.8 * step + 1) : step);
  return {xOf(static_cast<double>(node) + 0.5) - wide / 2, top, wide, bottom - top};
}

void Timeline::showNodes(double first, double count) {
  const double all = std::max<double>(std::ssize(trace_->nodes), fewestNodes);
  count_ = std::clamp(count, fewestNodes, all);
  first_ = std::clamp(first, 0.0, all - count_);
  update();
}

void Timeline::mark(size_t node) {
  marked_ = node;
  const auto place = static_cast<double>(node);
  showNodes(std::clamp(first_, place + 1 - count_, place), count_);
}

void Timeline::drawSpans(QPainter& painter) const {
  for (const Span& span : spans_) {
    const QRectF band =
        QRectF(QPointF(xOf(static_cast<double>(span.first)), span.depth * bandHeight()),
               QPointF(xOf(static_cast<double>(span.first + span.count)) - 1, (span.depth + 1) * bandHeight() - 1)) &
        QRectF(gutter(), 0, width() - gutter() - px(8), height());
    if (band.isEmpty()) continue;
    const bool isBackward = trace_->nodes[span.first].isBackward;
    painter.fillRect(band, faded(runColour(isBackward ? 3 : 5), span.depth == 0 ? 0.38F : 0.22F));
    painter.setPen(inkColour());
    const QString name = qt(span.name);
    const QString both = tr("%1 backward").arg(name);
    const auto fits = [&](const QString& text) {
      return painter.fontMetrics().horizontalAdvance(text) + 2 <= band.width();
    };
    if (fits(name)) painter.drawText(band, Qt::AlignCenter, isBackward && span.depth == 0 && fits(both) ? both : name);
  }
}

void Timeline::drawAxis(QPainter& painter, const Lane& lane, const QString& title,
                        const std::vector<std::pair<double, QString>>& levels) const {
  const int line = painter.fontMetrics().height();
  painter.setPen(inkColour());
  painter.drawText(QRectF(px(8), lane.area.top(), gutter(), lane.area.height()), Qt::AlignVCenter, title);
  double taken = -infinity;
  for (const auto& [value, label] : levels) {
    const double y = std::round(lane.heightOf(value)) + 0.5;
    painter.setPen(lineColour());
    painter.drawLine(QLineF(lane.area.left(), y, lane.area.right(), y));
    // A label keeps near its line, and clear of the one above.
    const double top = std::max(y - line / 2.0, taken);
    if (top > y) continue;
    painter.setPen(faintColour());
    painter.drawText(QRectF(0, top, gutter() - px(5), line), Qt::AlignRight | Qt::AlignVCenter, label);
    taken = top + 0.8 * line;
  }
}

void Timeline::drawBars(QPainter& painter, const Lane& lane,
                        const std::function<double(const Trace::Node&)>& valueOf) const {
  for (size_t node = nodeAt(0); node <= nodeAt(width()) && node < trace_->nodes.size(); ++node) {
    const double top = std::min(lane.heightOf(valueOf(trace_->nodes[node])), lane.area.bottom() - 1);
    painter.fillRect(columnOf(node, top, lane.area.bottom()) & lane.area, colourOf(trace_->nodes[node]));
  }
}

void Timeline::drawMarks(QPainter& painter, double top) const {
  for (size_t index = nodeAt(0); index <= nodeAt(width()) && index < trace_->nodes.size(); ++index) {
    const Summary& range = trace_->nodes[index].range;
    if (specialCounts(range).empty()) continue;
    const Special special =
        range.nans > 0 ? Special::Nan
                       : (range.positiveInfinities > 0 ? Special::PositiveInfinity : Special::NegativeInfinity);
    painter.fillRect(columnOf(index, top, top + px(4)) & QRectF(gutter(), 0, width(), height()),
                     specialColour(special));
  }
  const std::optional<size_t> first = trace_->firstProblem();
  const double x = first ? xOf(static_cast<double>(*first) + 0.5) : 0;
  if (x < gutter()) return;
  painter.setPen(Qt::NoPen);
  painter.setBrush(verdictColour(Verdict::Wrong));
  painter.drawPolygon(QPolygonF({{x - px(5), top - 1}, {x + px(5), top - 1}, {x, top + px(7)}}));
}

void Timeline::paintEvent(QPaintEvent* /*event*/) {
  QPainter painter(this);
  painter.setRenderHint(QPainter::Antialiasing);
  painter.setFont(smallFont());
  drawSpans(painter);
  const double top = depths_ * bandHeight() + px(2);
  if (marked_ && xOf(static_cast<double>(*marked_) + 1) > gutter())
    painter.fillRect(columnOf(*marked_, top, height()).adjusted(-2, 0, 2, 0),
                     faded(palette().highlight().color(), 0.3F));
  const bool hasDrift = trace_->origin == Trace::Origin::Model;
  const QRectF plots(QPointF(gutter(), top + px(8)), QPointF(width() - px(8), height() - px(4)));
  const double each = hasDrift ? (plots.height() - px(8)) / 2 : plots.height();
  if (hasDrift) {
    const Lane drift{{plots.topLeft(), QSizeF(plots.width(), each)}, -9, 0};
    drawAxis(painter, drift, tr("drift"), {{1, "1"}, {1e-3, "1e-3"}, {1e-6, "1e-6"}});
    drawBars(painter, drift, [](const Trace::Node& node) { return node.drift.value_or(0); });
  }
  const Lane range{{plots.left(), plots.bottom() - each, plots.width(), each}, -2, 6};
  drawAxis(painter, range, tr("largest"),
           {{formatOf(DType::F16).largest, "f16"}, {formatOf(DType::E4M3).largest, "e4m3"}, {1, "1"}});
  drawBars(painter, range, [](const Trace::Node& node) { return node.largest; });
  drawMarks(painter, top);
}

bool Timeline::event(QEvent* event) {
  const auto* help = dynamic_cast<QHelpEvent*>(event);
  if (help == nullptr || event->type() != QEvent::ToolTip || trace_->nodes.empty()) return QWidget::event(event);
  const Trace::Node& node = trace_->nodes[nodeAt(help->x())];
  QToolTip::showText(
      help->globalPos(),
      QString("<p><b>%1</b><br>%2</p>").arg(qt(node.label()).toHtmlEscaped(), qt(node.rangeText()).toHtmlEscaped()),
      this);
  return true;
}

void Timeline::mousePressEvent(QMouseEvent* event) {
  if (event->button() == Qt::LeftButton && event->position().x() >= gutter() && !trace_->nodes.empty())
    emit picked(nodeAt(event->position().x()));
}

void Timeline::keyPressEvent(QKeyEvent* event) {
  if (event->key() != Qt::Key_Left && event->key() != Qt::Key_Right) return QWidget::keyPressEvent(event);
  const size_t next = marked_ ? *marked_ + (event->key() == Qt::Key_Right ? 1 : -1) : 0;
  if (next < trace_->nodes.size()) emit picked(next);
}

void Timeline::wheelEvent(QWheelEvent* event) {
  const double share = (event->position().x() - xOf(first_)) / (xOf(first_ + count_) - xOf(first_));
  const double held = first_ + share * count_ - event->angleDelta().x() / 1200.0 * count_;
  showNodes(0, count_ / std::pow(zoomPerNotch, event->angleDelta().y() / 120.0));
  showNodes(held - share * count_, count_);
}

}  // namespace ulp::ui
