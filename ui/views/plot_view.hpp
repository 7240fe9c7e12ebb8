#pragma once

#include "engine/search/function_plot.hpp"
#include "ui/plots/chart.hpp"
#include "ui/views/controls.hpp"
#include "ui/views/live_text.hpp"
#include "ui/views/live_view.hpp"

namespace ulp::ui {

/// A function of one variable: every run's values above, and their errors below, on fresh samples at each zoom.
class PlotView : public LiveView {
  Q_OBJECT

 public:
  explicit PlotView(Session& session);

  void moveTo(const Stretch& stretch);

 protected:
  void present(const Snapshot& snapshot, const Focus& focus) override;

 private:
  void takeTypedRange();
  void useAsInput();
  void presentPlot(const FunctionPlot& plot, const Snapshot& snapshot, ErrorScale scale);

  QLineEdit* low_;
  QLineEdit* high_;
  QComboBox* axis_;
  QComboBox* scale_;
  QLabel* fault_;
  Chart* values_;
  Chart* errors_;
  LiveText* findings_;
  std::string variable_;
  Stretch stretch_;
  std::optional<Stretch> named_;    ///< by the two fields, which keep their words until it moves
  std::optional<InputSpec> input_;  ///< the plot goes to its range whenever this changes
  LatestJob job_;
};

}  // namespace ulp::ui
