#include "ui/plots/colour_scale.hpp"

#include <QPainter>
#include <cmath>

namespace ulp::ui {
namespace {

using Stops = std::array<QRgb, 9>;
using Table = std::array<QRgb, 256>;

// Samples of viridis (van der Walt and Smith) and of ColorBrewer's RdBu.
constexpr Stops sequentialStops{0x440154, 0x472d7b, 0x3b528b, 0x2c728e, 0x21918c,
                                0x28ae80, 0x5ec962, 0xaddc30, 0xfde725};
constexpr Stops divergingStops{0x2166ac, 0x4393c3, 0x92c5de, 0xd1e5f0, 0xf7f7f7,
                               0xfddbc7, 0xf4a582, 0xd6604d, 0xb2182b};

constexpr double linearPart = 1e-5;  // of a logarithmic scale's reach

constexpr double outlyingShare = 0.1;  // of the range
constexpr double leastSpan = 0.5;      // of its values' size, or mere rounding would leave a narrow range

constexpr auto bitsOfOne = std::bit_cast<int64_t>(1.0);

constexpr Table tableOf(const Stops& stops) {
  Table table{};
  for (size_t index = 0; index < table.size(); ++index) {
    const size_t stop = index / 32;
    const auto part = static_cast<int>(index % 32);
    const auto mixed = [&](int (*channel)(QRgb)) {
      return (channel(stops[stop]) * (32 - part) + channel(stops[stop + 1]) * part) / 32;
    };
    table[index] = qRgb(mixed(qRed), mixed(qGreen), mixed(qBlue));
  }
  return table;
}

}  // namespace

ColourScale::ColourScale(Summary range, bool logarithmic, int exposure)
    : diverging_(range.lowest < 0 && range.highest > 0), logarithmic_(logarithmic) {
  if (range.lowest > range.highest || (range.lowest == 0 && range.highest == 0)) return;
  const double anchor = std::clamp(0.0, range.lowest, range.highest);
  for (double* end : {&range.lowest, &range.highest}) *end = anchor + std::ldexp(*end - anchor, -exposure);
  reach_ = std::max(std::abs(range.lowest), std::abs(range.highest));
  const bool constant = range.lowest == range.highest;
  low_ = warped(diverging_ ? -reach_ : (constant ? std::min(range.lowest, 0.0) : range.lowest));
  high_ = warped(diverging_ ? reach_ : (constant ? std::max(range.highest, 0.0) : range.highest));
}

double ColourScale::warped(double value) const {
  if (!logarithmic_) return value / reach_;
  // A double's bits rise as its logarithm does, near enough for colours, and are much quicker to come by.
  return std::copysign(
      static_cast<double>(std::bit_cast<int64_t>(1 + std::abs(value) / reach_ / linearPart) - bitsOfOne), value);
}

double ColourScale::fractionOf(double value) const {
  return std::min(1.0, std::max(0.0, (warped(value) - low_) / (high_ - low_)));
}

bool ColourScale::isOutlier(double value) const {
  const double margin = outlyingShare * std::max(high_ - low_, leastSpan * warped(reach_));
  return marksOutliers_ && std::isfinite(value) && (warped(value) > high_ + margin || warped(value) < low_ - margin);
}

QRgb ColourScale::colourOf(double value) const {
  const double fraction = fractionOf(value);
  return (fraction == 0 || fraction == 1) && isOutlier(value) ? outlierColour() : colourAt(fraction);
}

double ColourScale::valueAt(double fraction) const {
  const double place = low_ + fraction * (high_ - low_);
  return (logarithmic_
              ? std::copysign(std::bit_cast<double>(static_cast<int64_t>(std::abs(place)) + bitsOfOne) - 1, place) *
                    linearPart
              : place) *
         reach_;
}

QRgb ColourScale::colourAt(double fraction) const {
  static constexpr Table sequential = tableOf(sequentialStops);
  static constexpr Table diverging = tableOf(divergingStops);
  return (diverging_ ? diverging : sequential)[std::min(static_cast<int>(fraction * 256), 255)];
}

std::optional<Special> specialOf(double value, bool masked) {
  if (masked) return Special::Masked;
  if (std::isfinite(value)) return std::nullopt;
  if (std::isnan(value)) return Special::Nan;
  return value > 0 ? Special::PositiveInfinity : Special::NegativeInfinity;
}

QColor specialColour(Special special) {
  constexpr std::array<QRgb, 4> colours{0xff2ec4, 0xff9a1f, 0x1fe0f0, 0x8d939e};
  return colours.at(static_cast<size_t>(special));
}

void drawMark(QPainter& painter, Special special, const QRectF& cell) {
  const double radius = std::min({cell.width() * 0.28, cell.height() * 0.28, 5.0});
  const auto at = [&](double x, double y) { return cell.center() + QPointF(x, y) * radius; };
  painter.save();
  painter.setRenderHint(QPainter::Antialiasing);
  painter.setPen(QPen(QColor(0, 0, 0, 200), 1.2));
  if (special == Special::Nan || special == Special::Masked) painter.drawLine(at(-1, 1), at(1, -1));
  if (special == Special::Nan) painter.drawLine(at(-1, -1), at(1, 1));
  if (special == Special::PositiveInfinity) painter.drawPolyline(QPolygonF({at(-1, 0.6), at(0, -0.6), at(1, 0.6)}));
  if (special == Special::NegativeInfinity) painter.drawPolyline(QPolygonF({at(-1, -0.6), at(0, 0.6), at(1, -0.6)}));
  painter.restore();
}

}  // namespace ulp::ui
