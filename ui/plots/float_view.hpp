#pragma once

#include <QWidget>

#include "engine/display/anatomy.hpp"

namespace ulp::ui {

/// One float's bits, and a number line with its neighbours and the true value.
class FloatView : public QWidget {
 public:
  void present(DType dtype, double value, long double truth, const QColor& colour);

 protected:
  void paintEvent(QPaintEvent* event) override;

 private:
  /// Returns where its last line ends.
  int drawBits(QPainter& painter) const;
  void drawNumberLine(QPainter& painter, int top) const;

  DType dtype_ = DType::F32;
  Anatomy anatomy_{};
  long double truth_ = 0;
  QColor colour_;
};

}  // namespace ulp::ui
