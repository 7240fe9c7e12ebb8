#include "ui/plots/range_plot.hpp"

#include <QPainter>
#include <numbers>

#include "ui/models/strings.hpp"
#include "ui/plots/theme.hpp"

namespace ulp::ui {
namespace {

constexpr int nameWidth = 78;
constexpr int shareWidth = 66;
constexpr int tallestRow = 34;

}  // namespace

QString percentText(double share) {
  if (share == 0) return "0";
  return share < 0.001 ? "<0.1%" : QString::number(100 * share, 'f', share < 0.1 || share > 0.99 ? 1 : 0) + "%";
}

void RangePlot::present(const RangeSurvey& survey, const QString& tensorName) {
  survey_ = survey;
  tensorName_ = tensorName;
  QStringList lines;
  for (const FormatFit& fit : survey.fits)
    lines << tr("%1: %2 overflow, %3 flush to 0")
                 .arg(qt(nameOf(fit.dtype)), percentText(fit.overflowShare), percentText(fit.flushShare));
  setAccessibleDescription(lines.join('\n'));
  update();
}

double RangePlot::across(double octave) const {
  const double place = (octave - survey_.firstOctave) / static_cast<double>(survey_.counts.size());
  return px(nameWidth) + std::clamp(place, 0.0, 1.0) * (width() - px(nameWidth + 2 * shareWidth + 12));
}

void RangePlot::paintEvent(QPaintEvent* /*event*/) {
  if (survey_.fits.empty()) return;
  QPainter painter(this);
  const auto rows = static_cast<double>(survey_.fits.size());
  const double bottom = height() - px(38);
  const double rowHeight = std::min<double>(px(tallestRow), bottom * 0.75 / rows);
  const double top = bottom - rows * rowHeight;
  drawAxis(painter, px(6), bottom);
  drawHistogram(painter, px(6), top - px(6));
  painter.setFont(smallFont());
  drawShares(painter, {0, top - px(22), 1.0 * width(), 1.0 * px(20)}, {tr("flush to 0"), tr("overflow")},
             {faintColour(), faintColour()});
  for (size_t row = 0; row < survey_.fits.size(); ++row)
    drawFormat(painter, survey_.fits[row], top + static_cast<double>(row) * rowHeight, rowHeight);
}

void RangePlot::drawAxis(QPainter& painter, double top, double bottom) const {
  constexpr double octavesInDecade = std::numbers::ln10 / std::numbers::ln2;
  const double end = survey_.firstOctave + static_cast<double>(survey_.counts.size());
  const int step =
      qCeil(px(48) * (end - survey_.firstOctave) / octavesInDecade / std::max(across(end) - px(nameWidth), 1.0));
  painter.setFont(smallFont());
  for (int decade = qCeil(survey_.firstOctave / octavesInDecade / step) * step; decade * octavesInDecade < end;
       decade += step) {
    const double x = across(decade * octavesInDecade);
    painter.setPen(faded(lineColour(), 0.6F));
    painter.drawLine(QLineF(x, top, x, bottom));
    painter.setPen(faintColour());
    painter.drawText(QRectF(x - px(30), bottom + 2, px(60), px(16)), Qt::AlignCenter,
                     decade == 0 ? "1" : QString("1e%1").arg(decade));
  }
  painter.drawText(QRectF(QPointF(px(nameWidth), bottom + px(19)), QPointF(across(end), height())),
                   Qt::AlignCenter | Qt::TextDontClip, tr("magnitude; the pale part of a range is subnormal"));
}

void RangePlot::drawHistogram(QPainter& painter, double top, double bottom) const {
  const auto most = static_cast<double>(std::max<int64_t>(std::ranges::max(survey_.counts), 1));
  for (size_t bin = 0; bin < survey_.counts.size(); ++bin) {
    if (survey_.counts[bin] == 0) continue;
    const double octave = survey_.firstOctave + static_cast<double>(bin);
    const double wide = across(octave + 1) - across(octave);
    // A lone outlier must show.
    const double tall = std::max(3.0, (bottom - top) * static_cast<double>(survey_.counts[bin]) / most);
    painter.fillRect(QRectF(across(octave), bottom - tall, std::max(wide - 1, 1.0), tall), faintColour());
    painter.fillRect(QRectF(across(octave), bottom, wide, height() - px(38) - bottom), faded(faintColour(), 0.1F));
  }
  painter.setFont(boldFont());
  painter.setPen(inkColour());
  painter.drawText(QRectF(0, bottom - px(20), px(nameWidth - 10), px(20)), Qt::AlignRight | Qt::AlignVCenter,
                   "|" + tensorName_ + "|");
}

void RangePlot::drawFormat(QPainter& painter, const FormatFit& fit, double top, double rowHeight) const {
  const auto bar = [&](double from, double to) {
    return QRectF(QPointF(across(from), top + rowHeight * 0.27), QPointF(across(to), top + rowHeight * 0.73));
  };
  painter.fillRect(bar(fit.lowest, fit.normal), faded(runColour(1), 0.35F));
  painter.fillRect(bar(fit.normal, fit.highest), runColour(1));
  painter.setFont(numberFont());
  painter.setPen(inkColour());
  painter.drawText(QRectF(0, top, px(nameWidth - 10), rowHeight), Qt::AlignRight | Qt::AlignVCenter,
                   qt(nameOf(fit.dtype)));
  drawShares(painter, {0, top, 1.0 * width(), rowHeight}, {percentText(fit.flushShare), percentText(fit.overflowShare)},
             {fit.flushShare > 0 ? verdictColour(Verdict::Imprecise) : faintColour(),
              fit.overflowShare > 0 ? verdictColour(Verdict::Wrong) : faintColour()});
}

void RangePlot::drawShares(QPainter& painter, const QRectF& line, const std::array<QString, 2>& texts,
                           const std::array<QColor, 2>& colours) const {
  for (const int column : {0, 1}) {
    painter.setPen(colours[column]);
    painter.drawText(line.adjusted(0, 0, -px(column == 0 ? shareWidth + 6 : 6), 0), Qt::AlignRight | Qt::AlignVCenter,
                     texts[column]);
  }
}

}  // namespace ulp::ui
