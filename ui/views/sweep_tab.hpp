#pragma once

#include "engine/search/sweep.hpp"
#include "engine/search/value_sweep.hpp"
#include "ui/models/task.hpp"
#include "ui/plots/chart.hpp"
#include "ui/views/controls.hpp"
#include "ui/views/live_view.hpp"

namespace ulp::ui {

/// Each run's largest error as one setting of the input grows, and where it breaks; or, for an elementwise op, its
/// value and error against x.
class SweepTab : public LiveView {
  Q_OBJECT

 public:
  explicit SweepTab(Session& session);

 protected:
  void present(const Snapshot& snapshot, const Focus& focus) override;

 private:
  struct Request {
    Experiment experiment;
    Knob knob;
    int derivative;
    double reach;
    bool operator==(const Request&) const = default;
  };

  void start();
  void presentSettings();
  void presentValues();
  void presentFindings(const std::vector<std::string>& findings);

  QComboBox* knob_;
  QComboBox* derivative_;
  QComboBox* reach_;
  QWidget* hint_;
  QLabel* breaks_;
  Chart* values_;
  Chart* errors_;
  Request request_{};
  std::vector<std::vector<SweepPoint>> curves_;
  std::vector<ValueSweep> valueSweeps_;
  Task task_{session(), tr("Sweeping")};
};

}  // namespace ulp::ui
