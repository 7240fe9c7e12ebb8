#pragma once

#include <QStackedWidget>

#include "ui/views/controls.hpp"
#include "ui/views/live_text.hpp"
#include "ui/views/live_view.hpp"

namespace ulp::ui {

/// One input's gradient, judged like an output, or its Jacobian.
class GradientTab : public LiveView {
  Q_OBJECT

 public:
  explicit GradientTab(Session& session);

  void showJacobian(bool shown);

 protected:
  void present(const Snapshot& snapshot, const Focus& focus) override;

 private:
  QComboBox* output_;
  QComboBox* mode_;
  LiveText* verdicts_;
  QStackedWidget* pages_;
};

}  // namespace ulp::ui
