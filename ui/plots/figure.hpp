#pragma once

#include <QImage>
#include <QWidget>

#include "ui/models/snapshot.hpp"

namespace ulp::ui {

struct FigureStyle {
  enum class Page : uint8_t { Screen, Slide, Column, Wide };
  static constexpr Names<Page, 4> pageNames{"page", {"screen", "slide", "column", "wide"}};

  Page page = Page::Screen;
  std::optional<double> points;  ///< the size of the type on that page, if not its usual one
  QString typeface;              ///< empty for the window's
  std::optional<QString> title;  ///< in place of the view's own caption
  bool hasLegend = true;

  [[nodiscard]] double pointsOrUsual() const;
};

/// A view without its controls, laid out anew for a page, with a title above and a legend below.
class Figure {
 public:
  /// With no snapshot, the view is drawn just as it is.
  Figure(QWidget& view, std::shared_ptr<const Snapshot> snapshot, int run);

  [[nodiscard]] const QString& caption() const { return caption_; }
  [[nodiscard]] QImage image(const FigureStyle& style = {}) const;

  /// As PNG, SVG or PDF, or its numbers as CSV, by the extension.
  void save(const std::string& path, const FigureStyle& style = {}) const;

  /// Whether `plot` is being drawn for a figure, which has no use for the selection.
  static bool holds(const QWidget& plot) { return plot.property("in figure").toBool(); }

  /// Keeps a control, or a label that only tells what to click, out of figures.
  static QWidget* asHint(QWidget* widget);
  /// For a label that names the runs, so that the figure need not.
  static QWidget* asLegend(QWidget* widget);

  /// Without this, the caption is the run's verdict.
  static void setCaption(QWidget& view, const QString& caption);

 private:
  QWidget& view_;
  std::shared_ptr<const Snapshot> snapshot_;
  QString caption_;
};

}  // namespace ulp::ui
