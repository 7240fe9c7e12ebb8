#pragma once

#include "ui/models/session.hpp"
#include "ui/views/controls.hpp"

namespace ulp::ui {

/// The controls for one run. Rare settings fold away.
class RunEditor : public QWidget {
  Q_OBJECT

 public:
  RunEditor(Session& session, int index);

 private:
  QComboBox* setting(const QString& what, const QString& tip, const QStringList& items,
                     const std::function<void(RunSettings&, int)>& apply);
  QComboBox* dtypeSetting(const QString& what, const QString& tip, std::optional<DType> Arithmetic::* target);
  void refresh();

  Session& session_;
  int index_;
  QLabel* letter_;
  QComboBox* recipe_;
  QComboBox* backend_;
  QComboBox* storage_;
  QComboBox* compute_;
  QComboBox* accumulate_;
  QComboBox* order_;
  QComboBox* math_;
  QComboBox* subnormals_;
  QComboBox* rounding_;
  QComboBox* core_;
  QToolButton* remove_;
  QLabel* files_;
  QToolButton* editCode_;

  QLabel* fault_;
  QLineEdit* name_;
};

}  // namespace ulp::ui
