#pragma once

#include <QCheckBox>
#include <QSlider>

#include "ui/views/controls.hpp"
#include "ui/views/live_view.hpp"

namespace ulp::ui {

/// The legend of special values, the two axes on screen, and a slider for each of the others.
class ViewBar : public LiveView {
  Q_OBJECT

 public:
  explicit ViewBar(Session& session);

 protected:
  void present(const Snapshot& snapshot, const Focus& focus) override;

 private:
  struct Depth {
    QWidget* holder;
    QLabel* label;
    QSlider* slider;
  };

  QComboBox* axisChoice(const QString& name, int Focus::* own, int Focus::* other);

  QComboBox* rows_;
  QComboBox* columns_;
  QWidget* axisChoices_;
  QCheckBox* logColours_;
  std::vector<Depth> depths_;
};

}  // namespace ulp::ui
