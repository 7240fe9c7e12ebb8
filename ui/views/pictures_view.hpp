#pragma once

#include "engine/diagnose/step_pictures.hpp"
#include "ui/plots/heat_map.hpp"
#include "ui/views/live_view.hpp"

namespace ulp::ui {

/// Maps of the steps that a recipe singles out, such as attention's scores and weights on the selected head.
class PicturesView : public LiveView, public Viewpoint {
  Q_OBJECT

 public:
  explicit PicturesView(Session& session);

  [[nodiscard]] const Focus& focus() const override { return own_; }
  /// Choosing a row here chooses that row of y.
  void look(const std::function<void(Focus&)>& change) override;

 protected:
  void present(const Snapshot& snapshot, const Focus& focus) override;

 private:
  void presentMaps();

  Focus own_{.element = {0, 0}, .rowAxis = 0, .columnAxis = 1};
  std::vector<StepPicture> pictures_;
  std::vector<HeatMap*> maps_;
  LatestJob job_;
};

}  // namespace ulp::ui
