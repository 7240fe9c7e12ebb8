#pragma once

#include "engine/diagnose/sensitivity.hpp"
#include "ui/plots/chart.hpp"
#include "ui/plots/heat_map.hpp"
#include "ui/views/controls.hpp"
#include "ui/views/live_view.hpp"

namespace ulp::ui {

/// The selected slice's Jacobian, by the run and in truth, and finite differences at the selected element.
class JacobianView : public LiveView, public Viewpoint {
  Q_OBJECT

 public:
  explicit JacobianView(Session& session);

  [[nodiscard]] const Focus& focus() const override { return own_; }
  void look(const std::function<void(Focus&)>& change) override;

 protected:
  void present(const Snapshot& snapshot, const Focus& focus) override;

 private:
  void presentMaps();
  void presentDifferences(const FiniteDifferences& check, DType storage);

  Focus own_{.element = {0, 0}, .rowAxis = 0, .columnAxis = 1};
  Jacobian jacobian_;
  QString source_;
  HeatMap* got_;
  HeatMap* truth_;
  QLabel* entry_;
  QLabel* finding_;
  Chart* differences_;
  LatestJob mapsJob_;
  LatestJob differencesJob_;
};

}  // namespace ulp::ui
