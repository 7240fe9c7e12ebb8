#pragma once

#include <QWidget>

#include "engine/trace/trace.hpp"

namespace ulp::ui {

/// A trace from left to right: its modules, and under them each node's drift and largest value.
class Timeline : public QWidget {
  Q_OBJECT

 public:
  explicit Timeline(std::shared_ptr<const Trace> trace);

  /// Brings it into view too.
  void mark(size_t node);
  [[nodiscard]] QPoint placeOf(size_t node) const;

 signals:
  void picked(size_t node);

 protected:
  void paintEvent(QPaintEvent* event) override;
  bool event(QEvent* event) override;
  void mousePressEvent(QMouseEvent* event) override;
  void keyPressEvent(QKeyEvent* event) override;
  void wheelEvent(QWheelEvent* event) override;

 private:
  /// One plot, whose vertical axis counts decades.
  struct Lane {
    QRectF area;
    double low;
    double high;
    [[nodiscard]] double heightOf(double value) const;
  };

  [[nodiscard]] double xOf(double node) const;
  [[nodiscard]] size_t nodeAt(double x) const;
  [[nodiscard]] QRectF columnOf(size_t node, double top, double bottom) const;
  void showNodes(double first, double count);
  void drawSpans(QPainter& painter) const;
  void drawAxis(QPainter& painter, const Lane& lane, const QString& title,
                const std::vector<std::pair<double, QString>>& levels) const;
  void drawBars(QPainter& painter, const Lane& lane, const std::function<double(const Trace::Node&)>& valueOf) const;
  void drawMarks(QPainter& painter, double top) const;

  std::shared_ptr<const Trace> trace_;
  std::vector<Span> spans_;
  int depths_ = 0;
  double first_ = 0;
  double count_;
  std::optional<size_t> marked_;
};

}  // namespace ulp::ui
