#pragma once

#include <QDialog>
#include <QTimer>

#include "ui/plots/figure.hpp"

class QCheckBox;
class QComboBox;
class QDoubleSpinBox;
class QLabel;
class QLineEdit;

namespace ulp::ui {

/// A figure as it will come out, with its size, title, legend and type.
class FigureDialog : public QDialog {
  Q_OBJECT

 public:
  /// `name` is offered for the file.
  FigureDialog(QWidget* parent, Figure figure, QString name);

  /// Empty unless a file was written.
  [[nodiscard]] const QString& path() const { return path_; }

 protected:
  void resizeEvent(QResizeEvent* event) override;

 private:
  [[nodiscard]] FigureStyle chosenStyle() const;
  void preview();
  void save(const QStringList& filters);

  Figure figure_;
  QString name_;
  QString path_;
  QLabel* picture_;
  QLineEdit* title_;
  QComboBox* page_;
  QComboBox* typeface_;
  QDoubleSpinBox* points_;
  QCheckBox* legend_;
  QLabel* fault_;
  QTimer changed_;
};

}  // namespace ulp::ui
