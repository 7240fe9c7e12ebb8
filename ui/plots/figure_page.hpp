#pragma once

#include <QPointer>

#include "ui/plots/colour_scale.hpp"
#include "ui/plots/figure.hpp"

namespace ulp::ui {

/// While it lives, the view has the page's size and typeface, and none of its controls. No event may be handled
/// meanwhile, or the user would see that.
class FigurePage {
 public:
  FigurePage(QWidget& view, const Snapshot* snapshot, QString title, const FigureStyle& style);
  FigurePage(const FigurePage&) = delete;
  FigurePage& operator=(const FigurePage&) = delete;
  ~FigurePage();

  /// In the view's pixels, and on paper.
  [[nodiscard]] QSizeF size() const { return size_; }
  [[nodiscard]] QSizeF inches() const { return inches_; }

  void paint(QPaintDevice& device, double scale) const;

 private:
  struct Key {
    QString text;
    QColor colour;
    std::optional<Special> special;
    QRect place;
  };

  void strip(const FigureStyle& style);
  void listKeys(const Snapshot& snapshot);
  /// Returns the height that the title and the legend take.
  int placeAround(int width);
  void resizeView(QSize size);
  void paintParts(QPainter& painter, QWidget& widget) const;

  QWidget& view_;
  bool isBare_;
  QString title_;
  QRect titlePlace_;
  std::vector<Key> keys_;
  QSizeF size_;
  QSizeF inches_;
  QRect ownGeometry_;
  QPointer<QWidget> focused_;
  std::vector<QWidget*> hidden_;
  std::vector<std::pair<QWidget*, QFont>> fonts_;
};

}  // namespace ulp::ui
