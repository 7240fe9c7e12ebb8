#pragma once

#include <QPushButton>

#include "ui/views/controls.hpp"
#include "ui/views/live_text.hpp"
#include "ui/views/live_view.hpp"

namespace ulp::ui {

/// Each run's verdict, and the chosen run's explanation.
class VerdictBanner : public LiveView {
  Q_OBJECT

 public:
  explicit VerdictBanner(Session& session);

 signals:
  /// `blamed` says that one step is at fault.
  void revealed(int output, bool blamed);

 protected:
  void present(const Snapshot& snapshot, const Focus& focus) override;

 private:
  void reveal();

  QHBoxLayout* chipRow_;
  std::vector<QPushButton*> chips_;
  LiveText* sentence_;
  QPushButton* showMe_;
  QPushButton* agree_;
};

}  // namespace ulp::ui
