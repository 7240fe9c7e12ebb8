#include "ui/plots/float_view.hpp"

#include <QPainter>
#include <cmath>

#include "engine/tensor/layout.hpp"
#include "ui/models/strings.hpp"
#include "ui/plots/theme.hpp"

namespace ulp::ui {

void FloatView::present(DType dtype, double value, long double truth, const QColor& colour) {
  dtype_ = dtype;
  anatomy_ = anatomyOf(dtype, value);
  truth_ = truth;
  colour_ = colour;
  setAccessibleDescription(qt(joined(anatomy_.bits, " ")));
  setMinimumHeight(px(dtype == DType::F64 ? 200 : 165));
  update();
}

void FloatView::paintEvent(QPaintEvent* /*event*/) {
  QPainter painter(this);
  painter.setRenderHint(QPainter::Antialiasing);
  const int top = drawBits(painter);
  if (std::isfinite(placeAmong(anatomy_, 0))) drawNumberLine(painter, top + 10);
}

int FloatView::drawBits(QPainter& painter) const {
  const QSize cell(px(11), px(17));
  const int indent = px(58);
  const std::array<QString, 3> names{tr("sign"), tr("exponent"), tr("mantissa")};
  const int perLine = std::max((width() - indent) / cell.width(), 1);
  int top = 0;
  for (size_t field = 0; field < names.size(); ++field) {
    const std::string& bits = anatomy_.bits[field];
    if (bits.empty()) continue;
    painter.setFont(smallFont());
    painter.setPen(faintColour());
    painter.drawText(QRect(0, top, indent, cell.height()), Qt::AlignVCenter, names[field]);
    painter.setFont(numberFont());
    for (int bit = 0; bit < std::ssize(bits); ++bit) {
      const QRect box(QPoint(indent + bit % perLine * cell.width(), top + bit / perLine * cell.height()),
                      cell - QSize(1, 1));
      painter.fillRect(box, bits[bit] == '1' ? colour_ : lineColour());
      painter.setPen(bits[bit] == '1' ? palette().base().color() : inkColour());
      painter.drawText(box, Qt::AlignCenter, QChar(bits[bit]));
    }
    top += static_cast<int>(divideUp(std::ssize(bits), perLine)) * cell.height() + 3;
  }
  return top;
}

void FloatView::drawNumberLine(QPainter& painter, int top) const {
  const double y = top + px(30);
  const auto across = [&](long double value) {
    return 10 + std::clamp(placeAmong(anatomy_, value), -0.03, 1.03) * (width() - 20);
  };
  painter.setPen(faintColour());
  painter.drawLine(QLineF(0, y, width(), y));
  for (const double neighbour : anatomy_.neighbours)
    painter.drawLine(QLineF(across(neighbour), y - 4, across(neighbour), y + 4));
  for (const auto& [name, index] : {std::pair(tr("next below"), 1), {tr("next above"), 3}}) {
    const QRectF line(0, y + px(index == 1 ? 10 : 26), width(), px(16));
    painter.setFont(smallFont());
    painter.drawText(line, Qt::AlignLeft, name);
    painter.setFont(numberFont());
    painter.drawText(line, Qt::AlignRight, qt(shortestDecimal(dtype_, anatomy_.neighbours[index])));
  }
  painter.setPen(Qt::NoPen);
  painter.setBrush(colour_);
  painter.drawEllipse(QPointF(across(anatomy_.neighbours[2]), y), 4.5, 4.5);
  if (!std::isfinite(truth_)) return;
  const double x = across(truth_);
  const double place = placeAmong(anatomy_, truth_);
  painter.setBrush(inkColour());
  painter.drawPolygon(QPolygonF({{x, y - 5}, {x - 4, y - 13}, {x + 4, y - 13}}));
  painter.setPen(inkColour());
  painter.setFont(smallFont());
  painter.drawText(QRectF(std::clamp<double>(x - px(45), 0, width() - px(90)), top, px(90), px(15)), Qt::AlignCenter,
                   place < 0 ? tr("← true value") : (place > 1 ? tr("true value →") : tr("true value")));
}

}  // namespace ulp::ui
