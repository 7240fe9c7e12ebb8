#include "ui/plots/chart.hpp"

#include <qcustomplot.h>

#include "ui/plots/colour_scale.hpp"
#include "ui/plots/theme.hpp"

namespace ulp::ui {
namespace {

constexpr double leastUlps = 0.01;
constexpr double mostPlotted = 1e249;  // QCustomPlot refuses wider ranges

}  // namespace

Chart::Chart(const QString& name) : plot_(new QCustomPlot(this)) {
  setObjectName(name);
  setAccessibleName(name);
  setMinimumHeight(100);
  auto* layout = new QVBoxLayout(this);
  layout->setContentsMargins({});
  layout->addWidget(plot_);
  plot_->axisRect()->setMinimumMargins({62, 6, 10, 0});
  connect(plot_, &QCustomPlot::mousePress, this,
          [this](QMouseEvent* event) { emit picked(plot_->xAxis->pixelToCoord(event->position().x())); });
}

void Chart::reset(const QString& across, const QString& up, bool logarithmic) {
  plot_->clearPlottables();
  plot_->clearItems();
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
  plot_->yAxis->ticker()->setTickCount(height() > 300 ? 8 : 3);
  plot_->yAxis->setNumberPrecision(4);
  plot_->replot(QCustomPlot::rpQueuedReplot);
}

void Chart::showCurves(const std::vector<Series>& series, const QString& across, const QString& up, bool logarithmic,
                       double marked) {
  using Style = Series::Style;
  reset(across, up, logarithmic);
  QCPRange range(logarithmic ? leastUlps : 0, logarithmic ? 1 : 0);
  QCPRange span(0, 0);
  for (const Series& entry : series) {
    QCPGraph* graph = plot_->addGraph();
    for (size_t point = 0; point < entry.curve.values.size(); ++point) {
      const double value = entry.curve.values[point];
      const double shown = std::clamp(value, logarithmic ? leastUlps : -mostPlotted, mostPlotted);
      graph->addData(entry.curve.positions[point], std::isfinite(value) ? shown : notANumber);
      if (std::isfinite(value)) range.expand(shown);
      span.expand(entry.curve.positions[point]);
    }
    // Wide pens are slow on long curves.
    const bool few = entry.curve.values.size() <= 48;
    graph->setPen(QPen(entry.colour, entry.style == Style::Backdrop && entry.curve.values.size() <= 512 ? 4 : 1,
                       entry.style == Style::Dashed ? Qt::DashLine : Qt::SolidLine));
    if (entry.style == Style::Dots) graph->setLineStyle(QCPGraph::lsNone);
    if (entry.style == Style::Dots || few) graph->setScatterStyle({QCPScatterStyle::ssDisc, few ? 4.0 : 2.0});
  }
  if (range.size() == 0) range.upper = 1;
  const double margin = logarithmic ? std::pow(range.upper / range.lower, 0.07) : 0.07 * range.size();
  plot_->yAxis->setRange(logarithmic ? QCPRange(range.lower / margin, range.upper * margin)
                                     : QCPRange(range.lower - margin, range.upper + margin));
  auto ticker = QSharedPointer<QCPAxisTickerFixed>::create();
  ticker->setScaleStrategy(QCPAxisTickerFixed::ssMultiples);
  plot_->xAxis->setTicker(ticker);
  plot_->xAxis->setNumberPrecision(9);
  plot_->xAxis->setRange(span.lower - 0.5, span.upper + 0.5);
  for (const Series& entry : series) markSpecials(entry.curve);
  auto* cursor = new QCPItemStraightLine(plot_);
  cursor->point1->setCoords(marked, 1);
  cursor->point2->setCoords(marked, 2);
  cursor->setPen(QPen(faintColour(), 0, Qt::DashLine));
}

void Chart::markSpecials(const Curve& curve) {
  constexpr std::array shapes{QCPScatterStyle::ssCross, QCPScatterStyle::ssTriangle,
                              QCPScatterStyle::ssTriangleInverted};
  std::array<QCPGraph*, 3> graphs{};
  QCPAxis* axis = plot_->yAxis2;  // hidden, and always from 0 to 1
  axis->setRange(0, 1);
  for (size_t point = 0; point < curve.values.size(); ++point) {
    const auto special = specialOf(curve.values[point]);
    if (!special) continue;
    QCPGraph*& graph = graphs.at(static_cast<size_t>(*special));
    if (graph == nullptr) {
      graph = plot_->addGraph(plot_->xAxis, axis);
      graph->setLineStyle(QCPGraph::lsNone);
      graph->setScatterStyle(
          {shapes.at(static_cast<size_t>(*special)), QPen(specialColour(*special), 1.6), specialColour(*special), 7});
    }
    graph->addData(curve.positions[point], *special == Special::NegativeInfinity ? 0.05 : 0.95);
  }
}

void Chart::showHistogram(const Histogram& histogram, const QColor& colour) {
  reset(tr("difference in ULP, up to"), tr("elements"), true);
  auto* bars = new QCPBars(plot_->xAxis, plot_->yAxis);
  auto ticker = QSharedPointer<QCPAxisTickerText>::create();
  int last = 5;
  for (int bin = 0; bin < std::ssize(histogram); ++bin) {
    if (histogram[bin] == 0) continue;
    bars->addData(bin, static_cast<double>(histogram[bin]));
    last = std::max(last, bin);
  }
  for (int bin = 0; bin <= last; bin += last / 8 + 1) {
    const QString limit = bin > 11 ? QString("2^%1").arg(bin - 1) : QString::number(std::ldexp(0.5, bin));
    ticker->addTick(bin, bin + 1 == std::ssize(histogram) ? tr("more") : limit);
  }
  bars->setBaseValue(0.5);
  bars->setPen(Qt::NoPen);
  bars->setBrush(colour);
  plot_->xAxis->setTicker(ticker);
  plot_->xAxis->setRange(-0.6, last + 0.6);
  plot_->yAxis->setRange(0.5, 2 * static_cast<double>(std::max<int64_t>(*std::ranges::max_element(histogram), 5)));
}

}  // namespace ulp::ui
