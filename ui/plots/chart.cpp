#include "ui/plots/chart.hpp"

#include <qcustomplot.h>

#include <ranges>

#include "ui/plots/colour_scale.hpp"
#include "ui/plots/figure.hpp"
#include "ui/plots/theme.hpp"

namespace ulp::ui {
namespace {

constexpr double zoomOfNotch = 1.6;
constexpr double mostPlotted = 1e249;  // QCustomPlot refuses wider ranges

class OctaveTicker : public QCPAxisTickerFixed {
  QString getTickLabel(double tick, const QLocale& /*locale*/, QChar /*format*/, int /*precision*/) override {
    if (std::abs(tick) > 17) return QString("2^%1").arg(tick);
    return (tick < 0 ? "1/" : "") + QString::number(std::exp2(std::abs(tick)));
  }
};

/// A logarithmic axis has no place for 0, so it gets one of its own below the rest.
class ZeroTicker : public QCPAxisTickerLog {
 public:
  ZeroTicker(double zero, double least) : zero_(zero), least_(least) {}

 private:
  QVector<double> createTickVector(double step, const QCPRange& range) override {
    QVector<double> ticks = QCPAxisTickerLog::createTickVector(step, range);
    ticks.removeIf([this](double tick) { return tick < 0.99 * least_; });
    ticks.prepend(zero_);
    return ticks;
  }
  QString getTickLabel(double tick, const QLocale& locale, QChar format, int precision) override {
    return tick == zero_ ? "0" : QCPAxisTickerLog::getTickLabel(tick, locale, format, precision);
  }

  double zero_;
  double least_;
};

QSharedPointer<QCPAxisTicker> tickerFor(const Chart::Frame& frame, double reach, int width) {
  const Chart::Scale scale = frame.scale;
  if (scale == Chart::Scale::Listed) {
    auto ticker = QSharedPointer<QCPAxisTickerText>::create();
    const int64_t step = divideUp(std::ssize(frame.list), std::clamp(width / px(70), 3, 14));
    // From both ends alike, so that a list of both signs is labelled evenly.
    for (int64_t low = 0, high = std::ssize(frame.list) - 1; high - low >= step || high == low;
         low += step, high -= step) {
      for (const int64_t place : {low, high}) ticker->addTick(static_cast<double>(place), frame.list[place].second);
    }
    return ticker;
  }
  if (scale == Chart::Scale::Linear) return QSharedPointer<QCPAxisTicker>::create();
  if (scale == Chart::Scale::Asinh) {
    auto ticker = QSharedPointer<QCPAxisTickerText>::create();
    ticker->addTick(0, "0");
    const int decades = static_cast<int>(reach / std::numbers::ln10) / 5 + 1;
    for (int decade = decades; decade < 309; decade += decades) {
      for (const double sign : {-1, 1})
        ticker->addTick(std::asinh(sign * std::pow(10, decade)), QString::number(sign * std::pow(10, decade)));
    }
    return ticker;
  }
  const QSharedPointer<QCPAxisTickerFixed> ticker(scale == Chart::Scale::Octaves ? new OctaveTicker
                                                                                 : new QCPAxisTickerFixed);
  ticker->setScaleStrategy(QCPAxisTickerFixed::ssMultiples);
  ticker->setTickCount(scale == Chart::Scale::Octaves ? std::clamp(width / px(80), 3, 9) : 5);
  return ticker;
}

}  // namespace

Chart::Chart(const QString& name) : plot_(new QCustomPlot(this)) {
  setObjectName(name);
  setAccessibleName(name);
  setMinimumHeight(px(64));
  plot_->hide();
  plot_->setPlottingHint(QCP::phFastPolylines);
  plot_->axisRect()->setMinimumMargins({px(62), 6, px(14), 0});
  plot_->setAutoAddPlottableToLegend(false);
  plot_->legend->setBorderPen(Qt::NoPen);
  plot_->legend->setRowSpacing(-3);
  plot_->axisRect()->insetLayout()->setInsetAlignment(0, Qt::AlignLeft | Qt::AlignTop);
  plot_->legend->setFillOrder(QCPLayoutGrid::foColumnsFirst);
  plot_->legend->setMargins({});
  plot_->axisRect()->insetLayout()->setMargins({8, 0, 0, 0});
  reset({}, {}, false);
}

void Chart::paintEvent(QPaintEvent* /*event*/) {
  QCPPainter painter(this);
  // Otherwise thin lines are one device pixel wide, which is quick, but faint on a dense screen or in a figure.
  if (painter.deviceTransform().m11() > 1) painter.setModes(QCPPainter::pmVectorized | QCPPainter::pmNonCosmetic);
  plot_->toPainter(&painter, width(), height());
  painter.setClipRect(plot_->axisRect()->rect());
  for (const Dots& dots : dots_) {
    for (const QPointF& place : dots.places) {
      const QPointF centre(plot_->xAxis->coordToPixel(place.x()), plot_->yAxis->coordToPixel(place.y()));
      if (!rect().toRectF().contains(centre)) continue;
      painter.fillRect(QRect(centre.toPoint() - QPoint(dots.size / 2, dots.size / 2), QSize(dots.size, dots.size)),
                       dots.colour);
    }
  }
  if (!frame_.marked || Figure::holds(*this)) return;
  const double across = plot_->xAxis->coordToPixel(*frame_.marked);
  painter.setPen(QPen(faintColour(), 0, Qt::DashLine));
  painter.drawLine(QLineF(across, 0, across, height()));
}

double Chart::shareAt(const QPointF& pixel) const {
  return (pixel.x() - plot_->axisRect()->left()) / std::max(plot_->axisRect()->width(), 1);
}

void Chart::mousePressEvent(QMouseEvent* event) {
  heldShare_ = shareAt(event->position());
  emit picked(plot_->xAxis->pixelToCoord(event->position().x()));
}

void Chart::mouseMoveEvent(QMouseEvent* event) {
  if (!stretch_ || !event->buttons().testFlag(Qt::LeftButton)) return;
  const double shift = std::exchange(heldShare_, shareAt(event->position())) - shareAt(event->position());
  emit moved(stretch_->between(shift, 1 + shift));
}

void Chart::wheelEvent(QWheelEvent* event) {
  if (!stretch_) return event->ignore();
  const double share = shareAt(event->position());
  const double factor = std::pow(zoomOfNotch, -event->angleDelta().y() / 120.0);
  emit moved(stretch_->between(share - factor * share, share + factor * (1 - share)));
}

void Chart::showStretch(const Stretch& stretch) {
  stretch_ = stretch;
  const bool hasDecades = stretch.logarithmic && stretch.high > 100 * stretch.low;
  plot_->xAxis->setScaleType(stretch.logarithmic ? QCPAxis::stLogarithmic : QCPAxis::stLinear);
  plot_->xAxis->setTicker(QSharedPointer<QCPAxisTicker>(hasDecades ? new QCPAxisTickerLog : new QCPAxisTicker));
  plot_->xAxis->ticker()->setTickCount(std::clamp(width() / px(50 + 12 * stretch.digits()), 2, 8));
  plot_->xAxis->setNumberPrecision(std::max(stretch.digits(), 4));
  plot_->xAxis->setRange(stretch.low, stretch.high);
  plot_->axisRect()->setMinimumMargins({px(86), 6, px(30), 0});  // so that charts above each other line up
  setCursor(Qt::OpenHandCursor);
  update();
}

void Chart::reset(const QString& across, const QString& up, bool logarithmic) {
  plot_->clearPlottables();
  plot_->clearItems();
  dots_.clear();

  specials_.clear();
  plot_->setBackground(QApplication::palette().base());
  for (QCPAxis* axis : {plot_->xAxis, plot_->yAxis}) {
    axis->setLabel(axis == plot_->xAxis ? across : up);
    axis->setLabelFont(smallFont());
    axis->setTickLabelFont(smallFont());
    axis->setLabelColor(faintColour());
    axis->setTickLabelColor(faintColour());
    axis->setLabelPadding(1);
    axis->setPadding(2);
    axis->setTickLabelPadding(3);
    axis->setBasePen(lineColour());
    axis->setTickPen(lineColour());
    axis->setSubTicks(false);
    axis->grid()->setPen(QPen(lineColour(), 0, Qt::DotLine));
    axis->grid()->setZeroLinePen(lineColour());
  }
  plot_->yAxis->setScaleType(logarithmic ? QCPAxis::stLogarithmic : QCPAxis::stLinear);
  plot_->yAxis->setTicker(QSharedPointer<QCPAxisTicker>(logarithmic ? new QCPAxisTickerLog : new QCPAxisTicker));
  plot_->yAxis->ticker()->setTickCount(height() > 300 ? 8 : (height() > px(100) ? 3 : 2));
  plot_->yAxis->setNumberPrecision(4);
  plot_->legend->setVisible(false);
  plot_->legend->setFont(smallFont());
  plot_->legend->setTextColor(inkColour());
  plot_->legend->setBrush(Qt::NoBrush);
  update();
}

void Chart::showCurves(const std::vector<Series>& series, const Frame& frame) {
  series_ = series;
  frame_ = frame;
  draw();
}

/// Ticks and marks suit the size.
bool Chart::event(QEvent* event) {
  if (event->type() == QEvent::Resize || event->type() == QEvent::FontChange) draw();
  return QWidget::event(event);
}

double Chart::readingAt(double position) const {
  if (frame_.scale == Scale::Listed && !frame_.list.empty())
    return frame_.list[std::clamp<int64_t>(std::lround(position), 0, std::ssize(frame_.list) - 1)].first;
  return frame_.scale == Scale::Octaves ? std::exp2(position)
                                        : (frame_.scale == Scale::Asinh ? std::sinh(position) : position);
}

void Chart::draw() {
  const std::vector<Series>& series = series_;
  const Frame& frame = frame_;
  if (!series.empty() && series[0].style == Series::Style::Bars) return drawBars();
  reset(frame.across, frame.up, frame.leastLogarithmic.has_value());
  const Heights heights = fitHeights(series, frame);
  QCPRange span(0, 0);
  for (auto entry = series.begin(); entry != series.end(); ++entry) {
    const auto coincides = [&](const Series& other) {
      return other.style == entry->style && overlap(other.curve, entry->curve, heights);
    };
    addCurve(*entry, heights, static_cast<int>(std::count_if(series.begin(), entry, coincides)),
             static_cast<int>(std::count_if(entry + 1, series.end(), coincides)));
    for (const double position : entry->curve.positions) span.expand(position);
  }
  plot_->xAxis->setTicker(tickerFor(frame, span.upper, width()));
  plot_->xAxis->setNumberPrecision(9);
  const double room = frame.scale == Scale::Linear && span.size() > 0 ? 0.01 * span.size() : 0.5;
  plot_->xAxis->setRange(span.lower - room, span.upper + room);
  for (const Series& entry : series) markSpecials(entry.curve);
  if (stretch_) showStretch(*stretch_);
}

Chart::Heights Chart::fitHeights(const std::vector<Series>& series, const Frame& frame) {
  const bool logarithmic = frame.leastLogarithmic.has_value();
  Heights heights{frame.leastLogarithmic.value_or(-mostPlotted)};
  QCPRange range(logarithmic ? heights.least : 0, logarithmic ? 100 * heights.least : 0);
  bool hasZero = false;
  for (const Series& entry : series) {
    for (const double value : entry.curve.values) {
      if (std::isfinite(value)) range.expand(heights.of(value));
      hasZero = hasZero || value == 0;
    }
  }
  if (frame.heights) range = {heights.of(frame.heights->first), heights.of(frame.heights->second)};
  if (range.size() == 0) range.upper = range.lower + std::max(1.0, std::abs(range.lower));
  if (!logarithmic) {
    if (frame.heights) plot_->yAxis->setNumberPrecision(Stretch{range.lower, range.upper}.digits());
    plot_->yAxis->setRange(range.lower - 0.07 * range.size(), range.upper + 0.07 * range.size());
    return heights;
  }
  const auto part = [&](double share) { return std::pow(range.upper, share) / std::pow(range.lower, share); };
  if (hasZero) {
    range.lower = heights.zero = heights.least / part(height() > px(200) ? 0.12 : 0.35);
    const int ticks = plot_->yAxis->ticker()->tickCount();
    plot_->yAxis->setTicker(QSharedPointer<ZeroTicker>::create(heights.zero, heights.least));
    plot_->yAxis->ticker()->setTickCount(ticks);
  }
  const bool hasLegend = std::ranges::any_of(series, [](const Series& entry) { return !entry.name.isEmpty(); });
  plot_->yAxis->setRange(range.lower / part(0.07), range.upper * part(hasLegend ? (isLarge() ? 0.18 : 0.6) : 0.07));
  return heights;
}

/// Whether one would hide much of the other.
bool Chart::overlap(const Curve& first, const Curve& second, const Heights& heights) const {
  constexpr double hair = 0.004;  // of the axis
  const QCPRange range = plot_->yAxis->range();
  const auto isNear = [&](const auto& pair) {
    const auto [a, b] = pair;
    return plot_->yAxis->scaleType() == QCPAxis::stLogarithmic
               ? std::abs(std::log(heights.of(a) / heights.of(b))) <
                     hair * (std::log(range.upper) - std::log(range.lower))
               : std::abs(a - b) < hair * range.size();
  };
  return first.values.size() == second.values.size() &&
         2 * std::ranges::count_if(std::views::zip(first.values, second.values), isNear) > std::ssize(first.values);
}

double Chart::Heights::of(double value) const {
  return value == 0 && zero > 0 ? zero : std::clamp(value, least, mostPlotted);
}

/// Of curves that coincide, a later one leaves gaps and an earlier one has larger marks, so that all can be seen.
void Chart::addCurve(const Series& entry, const Heights& heights, int twinsBefore, int twinsAfter) {
  using Style = Series::Style;
  // Lines break at values that are not finite. Marks get a graph of their own, as such a value would draw one at 0.
  QCPGraph* line = plot_->addGraph();
  QCPGraph* marks = plot_->addGraph();
  const bool joins = entry.style < Style::Dots;
  const bool few = entry.curve.values.size() <= 48 && entry.style != Style::Dashed;
  Dots& dots = dots_.emplace_back(
      Dots{{}, entry.colour, (isLarge() && twinsBefore + twinsAfter < 2 ? 3 : 2) + 2 * std::min(twinsAfter, 2)});
  for (const auto [position, value] : std::views::zip(entry.curve.positions, entry.curve.values)) {
    if (joins) line->addData(position, std::isfinite(value) ? heights.of(value) : notANumber);
    if (!std::isfinite(value)) continue;
    if (few || entry.style == Style::Rings) marks->addData(position, heights.of(value));
    if (!few && entry.style == Style::Dots) dots.places.emplace_back(position, heights.of(value));
  }
  // Wide pens are slow on long curves, so there a backdrop is an area.
  if (entry.style == Style::Backdrop && !few) line->setBrush(entry.colour);
  line->setAntialiasedFill(false);
  const bool isBand = entry.style == Style::Band || (entry.style == Style::Backdrop && few);
  QPen pen(entry.colour, isBand ? 6 : (isLarge() && entry.style == Style::Line ? 2 : 1),
           entry.style == Style::Dashed ? Qt::DashLine : Qt::SolidLine, Qt::RoundCap);
  if (twinsBefore > 0) pen.setDashPattern({3.0 / twinsBefore, 8 - 3.0 / twinsBefore});
  line->setPen(pen);
  marks->setPen(entry.colour);
  marks->setLineStyle(QCPGraph::lsNone);
  marks->setScatterStyle(entry.style == Style::Rings ? QCPScatterStyle(QCPScatterStyle::ssCircle, 9)
                                                     : QCPScatterStyle(QCPScatterStyle::ssDisc, 4 + 3 * twinsAfter));
  if (entry.name.isEmpty()) return;
  (joins ? line : marks)->setName(entry.name);
  (joins ? line : marks)->addToLegend();
  plot_->legend->setVisible(true);
}

bool Chart::isLarge() const { return height() > px(150); }

void Chart::markSpecials(const Curve& curve) {
  constexpr std::array shapes{QCPScatterStyle::ssCross, QCPScatterStyle::ssTriangle,
                              QCPScatterStyle::ssTriangleInverted};
  constexpr std::array heights{0.96, 0.91, 0.04};
  std::array<QCPGraph*, 3> graphs{};
  QCPAxis* axis = plot_->yAxis2;  // hidden, and always from 0 to 1
  axis->setRange(0, 1);
  for (size_t point = 0; point < curve.values.size(); ++point) {
    const auto special = specialOf(curve.values[point]);
    if (!special) continue;
    QCPGraph*& graph = graphs.at(static_cast<size_t>(*special));
    if (graph == nullptr) {
      specials_.insert(*special);
      graph = plot_->addGraph(plot_->xAxis, axis);
      graph->setLineStyle(QCPGraph::lsNone);
      graph->setScatterStyle(
          {shapes.at(static_cast<size_t>(*special)), QPen(specialColour(*special), 1.6), specialColour(*special), 7});
    }
    graph->addData(curve.positions[point], heights.at(static_cast<size_t>(*special)));
  }
}

void Chart::showHistogram(const Histogram& histogram, const QColor& colour) {
  Curve counts;
  for (const auto [bin, count] : std::views::enumerate(histogram)) {
    counts.positions.push_back(static_cast<double>(bin - 1));
    counts.values.push_back(static_cast<double>(count));
  }
  showCurves({{counts, colour, Series::Style::Bars}},
             {.across = tr("difference in ULP, up to"), .up = tr("elements"), .scale = Scale::Octaves});
}

void Chart::drawBars() {
  const std::vector<double>& histogram = series_[0].curve.values;
  reset(frame_.across, frame_.up, true);
  auto* bars = new QCPBars(plot_->xAxis, plot_->yAxis);
  auto ticker = QSharedPointer<QCPAxisTickerText>::create();
  int last = 5;
  for (int bin = 0; bin < std::ssize(histogram); ++bin) {
    if (histogram[bin] == 0) continue;
    bars->addData(bin, histogram[bin]);
    last = std::max(last, bin);
  }
  const int labels = std::clamp((width() - px(76)) / px(last > 11 ? 36 : 20), 3, 8);
  for (int bin = 0; bin <= last; bin += last / labels + 1) {
    const QString limit = bin > 11 ? QString("2^%1").arg(bin - 1) : QString::number(std::ldexp(0.5, bin));
    ticker->addTick(bin, bin + 1 == std::ssize(histogram) ? tr("more") : limit);
  }
  bars->setBaseValue(0.5);
  bars->setPen(Qt::NoPen);
  bars->setBrush(series_[0].colour);
  plot_->xAxis->setTicker(ticker);
  plot_->xAxis->setRange(-0.6, last + 0.6);
  plot_->yAxis->setRange(0.5, 2 * std::max(std::ranges::max(histogram), 5.0));
}

}  // namespace ulp::ui
