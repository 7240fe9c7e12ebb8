#pragma once

#include <QCheckBox>
#include <QSlider>

#include "ui/views/controls.hpp"
#include "ui/views/live_view.hpp"

namespace ulp::ui {

/// The legend of special values, the colours, the two axes on screen, and a slider for each of the others.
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

  QWidget* makeColourControls();
  void presentColours(const Summary& range, const Focus& focus);

  QComboBox* rows_;
  QComboBox* columns_;
  QWidget* axisChoices_;
  QCheckBox* logColours_;
  QLineEdit* low_;
  QLineEdit* high_;
  QLabel* fault_;
  QSlider* exposure_;
  std::optional<Stretch> typed_;
  std::vector<Depth> depths_;
};

}  // namespace ulp::ui
