#pragma once

#include <QImage>
#include <QWidget>

#include "ui/models/snapshot.hpp"

namespace ulp::ui {

/// A view without its controls, with a caption above and a legend below.
class Figure {
 public:
  /// With no snapshot, the view is drawn just as it is. With no run, it is about the op and gets no legend.
  Figure(QWidget& view, const Snapshot* snapshot, std::optional<int> run);

  /// At twice the screen's resolution.
  [[nodiscard]] QImage image() const;

  /// As PNG, SVG or PDF, by the extension.
  void save(const std::string& path) const;

  /// Whether `plot` is being drawn for a figure, which has no use for the selection.
  static bool holds(const QWidget& plot) { return plot.property("in figure").toBool(); }

  /// Keeps a label that only tells what to click out of figures.
  static QWidget* asHint(QWidget* widget);

  /// For a view that the run's verdict is not about, and that names the runs itself.
  static void setCaption(QWidget& view, const QString& caption);

 private:
  struct Key {
    QString text;
    QColor colour;
    std::optional<int> special;
    QRect place;
  };

  void paint(QPaintDevice& device) const;
  void paintParts(QPainter& painter, QWidget& widget) const;

  QWidget& view_;
  bool bare_;
  QString caption_;
  QRect captionPlace_;
  std::vector<Key> keys_;
  QSize size_;
};

}  // namespace ulp::ui
