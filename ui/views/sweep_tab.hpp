#pragma once

#include "engine/analysis/sweep.hpp"
#include "ui/plots/chart.hpp"
#include "ui/views/controls.hpp"
#include "ui/views/live_view.hpp"

namespace ulp::ui {

/// Each run's largest error as one setting of the input grows, and where it breaks.
class SweepTab : public LiveView {
  Q_OBJECT

 public:
  explicit SweepTab(Session& session);

 protected:
  void present(const Snapshot& snapshot, const Focus& focus) override;

 private:
  [[nodiscard]] Knob knob() const { return static_cast<Knob>(knob_->currentIndex()); }
  void presentCurves(const Snapshot& snapshot);

  QComboBox* knob_;
  QLabel* breaks_;
  Chart* chart_;
  std::vector<std::vector<SweepPoint>> curves_;
  std::pair<Experiment, Knob> swept_;
  LatestJob job_;
};

}  // namespace ulp::ui
