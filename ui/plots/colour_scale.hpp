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
  /// Each step of `exposure` halves the range, toward its end or its middle that is nearest to 0.
  ColourScale(Summary range, bool logarithmic, int exposure = 0);

  /// From now on, values that lie well outside the range stand out, where they would take the colour of its end.
  void markOutliers() { marksOutliers_ = true; }
  [[nodiscard]] bool isOutlier(double value) const;
  [[nodiscard]] QRgb outlierColour() const { return diverging_ ? 0xff101010 : 0xffff2a1f; }

  [[nodiscard]] QRgb colourOf(double value) const;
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
  bool marksOutliers_ = false;
};

/// Cells that stay out of the colour range. Each has a mark too, so that colour is never the only sign.
enum class Special : uint8_t { Nan, PositiveInfinity, NegativeInfinity, Masked };
inline constexpr Names<Special, 4> specialNames{"special value", {"NaN", "+inf", "-inf", "masked"}};

std::optional<Special> specialOf(double value, bool masked = false);
QColor specialColour(Special special);
void drawMark(QPainter& painter, Special special, const QRectF& cell);

}  // namespace ulp::ui
