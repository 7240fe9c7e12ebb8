#pragma once

#include <QImage>
#include <QWidget>

#include "ui/models/focus.hpp"
#include "ui/models/latest_job.hpp"
#include "ui/plots/colour_scale.hpp"

namespace ulp::ui {

/// Two axes of a tensor, with a title and a colour bar. Maps with one viewpoint share selection and zoom.
class HeatMap : public QWidget {
  Q_OBJECT

 public:
  struct Content {
    QString title;
    QColor titleColour;
    Tensor tensor;
    Tensor mask;
    Summary range;
    QString absence;  ///< shown if there is no tensor
    bool alwaysLinear = false;
    QStringList axisNames;  ///< in place of their numbers
    Coordinates origin;     ///< of a tensor that is part of a larger one
    bool isResult = false;  ///< so the user's range applies, and `range` is the true values', which it may leave
  };

  HeatMap(Viewpoint& viewpoint, const QString& name);

  void present(Content content);
  [[nodiscard]] const Content& content() const { return content_; }
  [[nodiscard]] QPoint centreOf(int64_t row, int64_t column) const;

  /// The cells on screen, and where they begin.
  [[nodiscard]] std::pair<Tensor, QPoint> visiblePart() const {
    return {hasCells() ? std::get<0>(rendered_) : Tensor(), picture_.cells.topLeft()};
  }

  [[nodiscard]] bool isRendering() const { return rendering_; }
  /// Dragging then emits `painted` in place of panning.
  void setPainting(bool painting) { painting_ = painting; }

 signals:
  void painted(const ulp::Coordinates& element, bool first);

 protected:
  void paintEvent(QPaintEvent* event) override;
  void resizeEvent(QResizeEvent* event) override;
  void mousePressEvent(QMouseEvent* event) override;
  void mouseMoveEvent(QMouseEvent* event) override;
  void mouseDoubleClickEvent(QMouseEvent* event) override;
  void wheelEvent(QWheelEvent* event) override;
  void keyPressEvent(QKeyEvent* event) override;

 private:
  /// The visible cells, shrunk to the screen.
  struct Picture {
    QRect cells;
    Raster raster;
    QImage image;
    bool hasOutliers = false;
  };

  [[nodiscard]] QRectF plotArea() const;
  [[nodiscard]] QSize extents() const;
  [[nodiscard]] QRectF onScreen(const QRectF& cells) const;
  [[nodiscard]] Coordinates elementAt(QPointF point) const;

  /// A map that was hidden during an edit may still hold a tensor of another rank.
  [[nodiscard]] bool hasCells() const {
    return content_.tensor && content_.tensor.size() > 0 &&
           content_.tensor.rank() == rankOf(viewpoint_.focus().element);
  }
  void render();
  void zoomBy(double factor, QPointF about);
  void drawCells(QPainter& painter) const;
  void drawSelection(QPainter& painter) const;
  void drawAxes(QPainter& painter) const;
  void drawColourBar(QPainter& painter) const;

  Viewpoint& viewpoint_;
  Content content_;
  ColourScale scale_;
  Picture picture_;
  std::tuple<Tensor, Tensor, QSizeF, ColourScale> rendered_;
  QPointF grip_;
  bool painting_ = false;
  bool rendering_ = false;
  LatestJob job_;
};

}  // namespace ulp::ui
