#include "ui/plots/hunt_map.hpp"

#include <QHelpEvent>
#include <QPainter>
#include <QToolTip>

#include "ui/models/strings.hpp"
#include "ui/plots/theme.hpp"

namespace ulp::ui {
namespace {

constexpr int octaves = 17;
constexpr int usualDecades = 4;

QString lengthAt(int octave) { return qt(withThousands(int64_t{1} << octave)); }
QString sizeAt(int decade) {
  return std::abs(decade) > 3 ? QString("1e%1").arg(decade) : QString::number(std::pow(10, decade));
}

}  // namespace

HuntMap::HuntMap() {
  setObjectName("hunt map");
  setAccessibleName(objectName());
  setMinimumHeight(px(90));
  present({});
}

void HuntMap::present(const Cells& cells) {
  cells_ = cells;
  decades_ = {-usualDecades, usualDecades};
  for (const auto& [cell, count] : cells)
    decades_ = {std::min(decades_.first, cell.second), std::max(decades_.second, cell.second)};
  update();
}

QRectF HuntMap::placeOf(std::pair<int, int> cell) const {
  const QRectF area = rect().adjusted(px(62), px(4), -px(14), -px(36));
  const QSizeF size(area.width() / octaves, area.height() / (decades_.second - decades_.first + 1));
  return {area.topLeft() + QPointF(cell.first * size.width(), (decades_.second - cell.second) * size.height()), size};
}

void HuntMap::paintEvent(QPaintEvent* /*event*/) {
  QPainter painter(this);
  painter.setRenderHint(QPainter::Antialiasing);
  painter.setFont(smallFont());
  const int line = painter.fontMetrics().height();
  const QRectF whole = placeOf({0, decades_.first}) | placeOf({octaves - 1, decades_.second});
  for (int octave = 0; octave < octaves; ++octave) {
    for (int decade = decades_.first; decade <= decades_.second; ++decade) {
      const auto found = cells_.find({octave, decade});
      const Hunt::Count count = found == cells_.end() ? Hunt::Count() : found->second;
      const QRectF place = placeOf({octave, decade});
      QColor colour =
          count.tried == 0 ? lineColour() : verdictColour(count.failed > 0 ? Verdict::Wrong : Verdict::Rounding);
      colour.setAlphaF(count.failed == 0 ? 0.3F : (count.failed < count.tried ? 0.6F : 1));
      painter.fillRect(place.adjusted(0, 0, -1, place.height() > 5 ? -1 : 0), colour);
      // A sign beside the colour, for those who cannot tell the colours apart.
      painter.setPen(count.failed > 0 ? QColor(Qt::white) : verdictColour(Verdict::Rounding));
      if (count.tried > 0 && place.height() > 0.6 * line)
        painter.drawText(place, Qt::AlignCenter | Qt::TextDontClip, count.failed > 0 ? "×" : "·");
    }
  }
  painter.setPen(faintColour());
  for (int octave = 0; octave<octaves; octave += whole.width()> px(520) ? 2 : 4)
    painter.drawText(QRectF(placeOf({octave, 0}).center().x() - px(30), whole.bottom() + 2, px(60), line),
                     Qt::AlignCenter, lengthAt(octave));
  const auto step = static_cast<int>(std::ceil(line / placeOf({0, 0}).height()));
  for (int decade = decades_.first / step * step; decade <= decades_.second; decade += step)
    painter.drawText(QRectF(0, placeOf({0, decade}).center().y() - line / 2.0, whole.left() - 5, line),
                     Qt::AlignRight | Qt::AlignVCenter, sizeAt(decade));
  painter.drawText(rect(), Qt::AlignHCenter | Qt::AlignBottom, tr("length of a slice"));
  painter.rotate(-90);
  painter.drawText(QRectF(-whole.bottom(), 0, whole.height(), line), Qt::AlignCenter | Qt::TextDontClip,
                   tr("size of values"));
}

bool HuntMap::event(QEvent* event) {
  const auto* help = dynamic_cast<QHelpEvent*>(event);
  if (help == nullptr || event->type() != QEvent::ToolTip) return QWidget::event(event);
  QString tip;
  for (const auto& [cell, count] : cells_) {
    if (placeOf(cell).contains(help->pos()))
      tip = tr("Lengths from %1, values near %2: %3 of %4 failed")
                .arg(lengthAt(cell.first), sizeAt(cell.second), qt(withThousands(count.failed)),
                     qt(counted(count.tried, "case")));
  }
  QToolTip::showText(help->globalPos(), tip, this);
  return true;
}

}  // namespace ulp::ui
