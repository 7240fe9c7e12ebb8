#pragma once

#include <QWidget>

#include "engine/search/format_survey.hpp"

namespace ulp::ui {

/// The ranges of number formats on a logarithmic axis, under the histogram of a tensor's magnitudes.
class RangePlot : public QWidget {
 public:
  void present(const RangeSurvey& survey, const QString& tensorName);

 protected:
  void paintEvent(QPaintEvent* event) override;

 private:
  [[nodiscard]] double across(double octave) const;
  void drawAxis(QPainter& painter, double top, double bottom) const;
  void drawHistogram(QPainter& painter, double top, double bottom) const;
  void drawFormat(QPainter& painter, const FormatFit& fit, double top, double rowHeight) const;
  void drawShares(QPainter& painter, const QRectF& line, const std::array<QString, 2>& texts,
                  const std::array<QColor, 2>& colours) const;

  RangeSurvey survey_;
  QString tensorName_;
};

/// "0", "<0.1%", "12%".
QString percentText(double share);

}  // namespace ulp::ui
