#pragma once

#include <QWidget>

#include "engine/diagnose/subexpressions.hpp"

namespace ulp::ui {

/// Subexpressions as boxes and arrows, each coloured by the error that it makes. It shrinks or grows to fit.
class ExpressionGraph : public QWidget {
  Q_OBJECT

 public:
  ExpressionGraph();

  void present(std::vector<Subexpression> parts);
  [[nodiscard]] const std::vector<Subexpression>& parts() const { return parts_; }
  [[nodiscard]] QPoint centreOf(size_t part) const;

 protected:
  bool event(QEvent* event) override;
  void paintEvent(QPaintEvent* event) override;

 private:
  void arrange();
  void drawArrow(QPainter& painter, size_t from, size_t to) const;
  void drawBox(QPainter& painter, size_t part) const;
  void drawKey(QPainter& painter) const;

  std::vector<Subexpression> parts_;
  std::vector<QRectF> boxes_;
  QTransform toScreen_;
};

}  // namespace ulp::ui
