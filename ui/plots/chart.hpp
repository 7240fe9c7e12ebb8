#pragma once

#include <QWidget>

#include "engine/analysis/statistics.hpp"

class QCustomPlot;

namespace ulp::ui {

/// Curves or a histogram, in the window's theme. The only place that includes QCustomPlot.
class Chart : public QWidget {
  Q_OBJECT

 public:
  struct Series {
    enum class Style : uint8_t { Line, Backdrop, Dashed, Dots };
    Curve curve;
    QColor colour;
    Style style = Style::Line;
  };

  explicit Chart(const QString& name);

  /// Values that are not finite appear at the edge, in their own colours.
  void showCurves(const std::vector<Series>& series, const QString& across, const QString& up, bool logarithmic,
                  double marked);
  void showHistogram(const Histogram& histogram, const QColor& colour);

 signals:
  void picked(double position);

 private:
  void reset(const QString& across, const QString& up, bool logarithmic);
  void markSpecials(const Curve& curve);

  QCustomPlot* plot_;
};

}  // namespace ulp::ui
