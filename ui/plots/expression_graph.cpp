#include "ui/plots/expression_graph.hpp"

#include <QHelpEvent>
#include <QPainter>
#include <QPainterPath>
#include <QToolTip>

#include "ui/models/strings.hpp"
#include "ui/plots/graph_layout.hpp"
#include "ui/plots/theme.hpp"

namespace ulp::ui {
namespace {

constexpr double largestScale = 1.7;
constexpr double soundUlps = 4;
constexpr double ruinousUlps = 100;

QColor colourOf(std::optional<double> ulps) {
  if (!ulps) return faintColour();
  return verdictColour(ulps <= soundUlps ? Verdict::Rounding
                                         : (ulps <= ruinousUlps ? Verdict::Imprecise : Verdict::Wrong));
}

QString ulpsText(double ulps) { return std::isfinite(ulps) ? qt(formatUlps(ulps)) + " ULP" : ""; }

QString errorText(const Subexpression& part) {
  const double ulps = part.localUlps.value_or(0);
  if (!part.event.empty()) return (qt(part.event) + "  " + (ulps > soundUlps ? ulpsText(ulps) : "")).trimmed();
  if (!std::isfinite(ulps)) return QObject::tr("all digits lost");
  return ulps == 0 ? QObject::tr("exact") : ulpsText(ulps);
}

QString tipOf(const Subexpression& part) {
  QString tip = QObject::tr("<pre><b>%1</b>\n%2</pre>It gives %3, where %4 is true.")
                    .arg(qt(excerpt(part.text)).toHtmlEscaped(), qt(part.operandValues).toHtmlEscaped(), qt(part.value),
                         qt(part.truth));
  if (std::isfinite(part.totalUlps)) tip += QObject::tr(" That is %1 off.").arg(ulpsText(part.totalUlps));
  if (!part.place.empty()) tip += QObject::tr(" This is its element %1.").arg(qt(describe(part.place)));
  return tip;
}

}  // namespace

ExpressionGraph::ExpressionGraph() { setMinimumHeight(px(110)); }

void ExpressionGraph::present(std::vector<Subexpression> parts) {
  parts_ = std::move(parts);
  setAccessibleDescription(qt(joined(
      parts_, "; ", [](const Subexpression& part) { return part.label + ": " + errorText(part).toStdString(); })));
  arrange();
}

void ExpressionGraph::arrange() {
  update();
  if (parts_.empty()) return boxes_.clear();
  const QFontMetricsF numbers(numberFont());
  std::vector<GraphNode> nodes;
  for (const Subexpression& part : parts_) {
    const double width = std::max({numbers.horizontalAdvance(qt(part.label)), numbers.horizontalAdvance(qt(part.value)),
                                   QFontMetricsF(smallFont()).horizontalAdvance(errorText(part))});
    nodes.push_back({{width + px(16), 3 * numbers.height() + px(6)}, part.operands});
  }
  const QRectF room = QRectF(rect()).adjusted(0, 0, 0, -px(22));
  boxes_ = layOut(nodes, room.size());
  const QRectF bounds = boundsOf(boxes_);
  const double scale = std::min({room.width() / bounds.width(), room.height() / bounds.height(), largestScale});
  toScreen_ = QTransform()
                  .translate(room.center().x(), room.center().y())
                  .scale(scale, scale)
                  .translate(-bounds.center().x(), -bounds.center().y());
}

QPoint ExpressionGraph::centreOf(size_t part) const { return toScreen_.map(boxes_.at(part).center()).toPoint(); }

bool ExpressionGraph::event(QEvent* event) {
  if (event->type() == QEvent::Resize) arrange();
  if (event->type() != QEvent::ToolTip) return QWidget::event(event);
  const auto& help = dynamic_cast<QHelpEvent&>(*event);
  const auto box =
      std::ranges::find_if(boxes_, [&](const QRectF& place) { return toScreen_.mapRect(place).contains(help.pos()); });
  if (box == boxes_.end()) return QWidget::event(event);
  QToolTip::showText(help.globalPos(), tipOf(parts_[box - boxes_.begin()]), this, toScreen_.mapRect(*box).toRect());
  return true;
}

void ExpressionGraph::paintEvent(QPaintEvent* /*event*/) {
  QPainter painter(this);
  painter.setRenderHint(QPainter::Antialiasing);
  drawKey(painter);
  painter.setTransform(toScreen_, true);
  for (size_t part = 0; part < parts_.size(); ++part) {
    for (const size_t operand : parts_[part].operands) drawArrow(painter, operand, part);
  }
  for (size_t part = 0; part < parts_.size(); ++part) drawBox(painter, part);
}

/// It takes the least bend that keeps it clear of other boxes.
void ExpressionGraph::drawArrow(QPainter& painter, size_t from, size_t to) const {
  constexpr int samples = 96;
  const QLineF chord(boxes_[from].center(), boxes_[to].center());
  const QLineF normal = chord.normalVector().unitVector();
  QPolygonF best;
  qsizetype fewest = std::numeric_limits<qsizetype>::max();
  for (const double bend : {0.0, 1.5, -1.5, 2.0, -2.0, 3.0, -3.0}) {
    QPainterPath path(chord.p1());
    path.quadTo(chord.center() + (normal.p2() - normal.p1()) * bend * boxes_[to].height(), chord.p2());
    QPolygonF line;
    qsizetype hidden = 0;
    for (int sample = 0; sample <= samples && fewest > 0; ++sample) {
      const QPointF point = path.pointAtPercent(static_cast<double>(sample) / samples);
      if (boxes_[from].adjusted(2, 2, -2, -2).contains(point)) continue;
      if (boxes_[to].adjusted(-1, -1, 1, 1).contains(point)) break;
      line << point;
      const bool isLost = !toScreen_.inverted().mapRect(QRectF(rect())).contains(point);
      if (isLost ||
          std::ranges::any_of(boxes_, [&](const QRectF& box) { return box != boxes_[from] && box.contains(point); }))
        ++hidden;
    }
    if (hidden >= fewest || line.size() < 2) continue;
    best = line;
    fewest = hidden;
  }
  if (best.empty()) return;
  painter.setPen(QPen(faintColour(), 1));
  painter.setBrush(faintColour());
  painter.drawPolyline(best);
  const double back = QLineF(best.last(), best.end()[-2]).angle();
  painter.drawPolygon(QPolygonF({best.last(), best.last() + QLineF::fromPolar(px(6), back + 22).p2(),
                                 best.last() + QLineF::fromPolar(px(6), back - 22).p2()}));
}

void ExpressionGraph::drawBox(QPainter& painter, size_t part) const {
  const Subexpression& own = parts_[part];
  const QColor colour = colourOf(own.localUlps);
  QColor tint = colour;
  tint.setAlpha(own.localUlps <= soundUlps ? 14 : 48);
  painter.setPen(QPen(colour, own.localUlps > ruinousUlps ? 2 : 1));
  for (const QColor& fill : {palette().base().color(), tint}) {
    painter.setBrush(fill);
    painter.drawRoundedRect(boxes_[part], px(5), px(5));
  }
  const QRectF inside = boxes_[part].adjusted(0, px(3), 0, -px(3));
  for (const auto& [text, font, ink, height] : {std::tuple(qt(own.label), numberFont(), inkColour(), Qt::AlignTop),
                                                {qt(own.value), numberFont(), faintColour(), Qt::AlignVCenter},
                                                {errorText(own), smallFont(), colour, Qt::AlignBottom}}) {
    painter.setFont(font);
    painter.setPen(ink);
    painter.drawText(inside, static_cast<int>(Qt::AlignHCenter | height), text);
  }
}

void ExpressionGraph::drawKey(QPainter& painter) const {
  painter.setFont(smallFont());
  QRect place(px(4), height() - px(18), width(), px(18));
  for (const auto& [text, colour] : {std::pair(tr("Error made on well-rounded operands:"), faintColour()),
                                     {tr("■ up to %1 ULP").arg(soundUlps), colourOf(soundUlps)},
                                     {tr("■ up to %1").arg(ruinousUlps), colourOf(ruinousUlps)},
                                     {tr("■ more"), colourOf(infinity)}}) {
    painter.setPen(colour);
    painter.drawText(place, Qt::AlignVCenter, text);
    place.translate(painter.fontMetrics().horizontalAdvance(text) + px(10), 0);
  }
}

}  // namespace ulp::ui
