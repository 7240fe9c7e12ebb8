#pragma once

#include "ui/plots/chart.hpp"
#include "ui/views/live_text.hpp"
#include "ui/views/live_view.hpp"

namespace ulp::ui {

/// A reduction's result and error on the selected slice, as the terms come in.
class RunningView : public LiveView {
  Q_OBJECT

 public:
  explicit RunningView(Session& session);

 protected:
  void present(const Snapshot& snapshot, const Focus& focus) override;

 private:
  Chart* values_;
  Chart* errors_;
  LiveText* findings_;
  LatestJob job_;
};

}  // namespace ulp::ui
