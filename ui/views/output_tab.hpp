#pragma once

#include "ui/plots/chart.hpp"
#include "ui/plots/heat_map.hpp"
#include "ui/views/controls.hpp"
#include "ui/views/live_text.hpp"
#include "ui/views/live_view.hpp"

namespace ulp::ui {

/// The Values and Gradient tabs: one output beside its input and its reference, and the selected slice of every run.
class OutputTab : public LiveView {
  Q_OBJECT

 public:
  OutputTab(Session& session, const QString& name, bool gradients);

 protected:
  void present(const Snapshot& snapshot, const Focus& focus) override;
  void resizeEvent(QResizeEvent* event) override;

 private:
  void chooseOutput(const Snapshot& snapshot, const Focus& focus);
  void presentSlice(const Snapshot& snapshot, const Focus& focus);
  void fitCharts();
  void paintMask(const Coordinates& element, bool first);

  bool gradients_;
  size_t output_ = 0;
  bool isSliced_ = false;
  bool hasMaps_ = true;

  QComboBox* result_;
  QWidget* paintHint_;
  HeatMap* source_;
  HeatMap* got_;
  HeatMap* truth_;
  LiveText* sums_;
  Chart* values_;
  Chart* errors_;
  QLabel* readout_;
  QWidget* running_;
  QWidget* pictures_;
  Axes sliceAxes_;
  double brush_ = 0;
  LatestJob job_;
  LatestJob budgetJob_;
};

}  // namespace ulp::ui
