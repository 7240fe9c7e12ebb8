#pragma once

#include <QWidget>
#include <set>

#include "engine/display/statistics.hpp"
#include "engine/display/stretch.hpp"
#include "ui/plots/colour_scale.hpp"

class QCustomPlot;

namespace ulp::ui {

/// Curves or a histogram, in the window's theme. The only place that includes QCustomPlot.
class Chart : public QWidget {
  Q_OBJECT

 public:
  struct Series {
    enum class Style : uint8_t { Line, Backdrop, Band, Dashed, Dots, Rings, Bars };
    Curve curve;
    QColor colour;
    Style style = Style::Line;
    QString name;  ///< for a legend, if any series has one

    [[nodiscard]] bool isTruth() const { return style == Style::Backdrop || style == Style::Band; }
  };

  /// How the horizontal axis is labelled. Positions are indices, or the values themselves, their log2 or their asinh,
  /// or places in a list.
  enum class Scale : uint8_t { Indices, Linear, Octaves, Asinh, Listed };

  struct Frame {
    QString across;
    QString up;
    std::optional<double> leastLogarithmic;  ///< makes the vertical axis logarithmic, from this value up
    std::optional<double> marked;
    Scale scale = Scale::Indices;
    std::optional<std::pair<double, double>> heights;  ///< by default those of all values, and 0
    std::vector<std::pair<double, QString>> list;      ///< of settings, with their labels
  };

  static constexpr double leastUlps = 0.01;

  explicit Chart(const QString& name);

  /// Values that are not finite appear at the edge, in their own colours.
  void showCurves(const std::vector<Series>& series, const Frame& frame);
  void showHistogram(const Histogram& histogram, const QColor& colour);
  /// Moves the horizontal axis, and lets the wheel and a drag ask for other stretches.
  void showStretch(const Stretch& stretch);

  [[nodiscard]] const std::vector<Series>& series() const { return series_; }
  [[nodiscard]] const Frame& frame() const { return frame_; }
  /// What the horizontal axis reads at a curve's position.
  [[nodiscard]] double readingAt(double position) const;
  [[nodiscard]] const std::set<Special>& specials() const { return specials_; }

 signals:
  void picked(double position);
  void moved(const Stretch& stretch);

 protected:
  void paintEvent(QPaintEvent* event) override;
  bool event(QEvent* event) override;
  void mousePressEvent(QMouseEvent* event) override;
  void mouseMoveEvent(QMouseEvent* event) override;
  void wheelEvent(QWheelEvent* event) override;

 private:
  /// Where values are drawn on the vertical axis.
  struct Heights {
    double least;
    double zero = 0;
    [[nodiscard]] double of(double value) const;
  };
  struct Dots {
    std::vector<QPointF> places;
    QColor colour;
    int size;
  };

  [[nodiscard]] bool isLarge() const;
  [[nodiscard]] double shareAt(const QPointF& pixel) const;
  [[nodiscard]] bool overlap(const Curve& first, const Curve& second, const Heights& heights) const;
  Heights fitHeights(const std::vector<Series>& series, const Frame& frame);
  void addCurve(const Series& entry, const Heights& heights, int twinsBefore, int twinsAfter);
  void reset(const QString& across, const QString& up, bool logarithmic);
  void draw();
  void drawBars();
  void markSpecials(const Curve& curve);

  std::set<Special> specials_;
  std::vector<Series> series_;
  Frame frame_;
  std::optional<Stretch> stretch_;
  double heldShare_ = 0;
  std::vector<Dots> dots_;  // drawn by hand, which is many times quicker
  QCustomPlot* plot_;       // hidden, and painted by this widget, so that figures get it as vectors
};

}  // namespace ulp::ui
