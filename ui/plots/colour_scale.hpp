#pragma once

#include <QColor>
#include <QRectF>

#include "engine/display/statistics.hpp"

class QPainter;

namespace ulp::ui {

/// From finite values to colours: diverging about 0 if they have both signs, else sequential.
class ColourScale {
 public:
  ColourScale() = default;
  ColourScale(const Summary& range, bool logarithmic);

  [[nodiscard]] QRgb colourOf(double value) const { return colourAt(fractionOf(value)); }
  [[nodiscard]] double fractionOf(double value) const;
  [[nodiscard]] QRgb colourAt(double fraction) const;
  [[nodiscard]] double valueAt(double fraction) const;
  bool operator==(const ColourScale&) const = default;

 private:
  [[nodiscard]] double warped(double value) const;

  double reach_ = 1;  ///< values are divided by this first, so that nothing overflows
  double low_ = 0;
  double high_ = 1;
  bool diverging_ = false;
  bool logarithmic_ = false;
};

/// Cells that stay out of the colour range. Each has a mark too, so that colour is never the only sign.
enum class Special : uint8_t { Nan, PositiveInfinity, NegativeInfinity, Masked };
inline constexpr Names<Special, 4> specialNames{"special value", {"NaN", "+inf", "-inf", "masked"}};

std::optional<Special> specialOf(double value, bool masked = false);
QColor specialColour(Special special);
void drawMark(QPainter& painter, Special special, const QRectF& cell);

}  // namespace ulp::ui
