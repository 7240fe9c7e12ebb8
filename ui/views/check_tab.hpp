#pragma once

#include "engine/diagnose/places.hpp"
#include "engine/judge/closeness.hpp"
#include "ui/plots/chart.hpp"
#include "ui/views/controls.hpp"
#include "ui/views/live_view.hpp"

namespace ulp::ui {

/// For kernel authors: what assert_close would say of the chosen run, which faults reproduce it, and its errors along
/// each axis.
class CheckTab : public LiveView {
  Q_OBJECT

 public:
  explicit CheckTab(Session& session);

 protected:
  void present(const Snapshot& snapshot, const Focus& focus) override;

 private:
  void presentMatches(const RunResult& result);
  void presentPlaces(const ErrorField& field, const std::vector<Place>& places);
  void presentProfile();
  void exportReproducer();

  QLabel* closeness_;
  QLabel* matchesTitle_;
  QTableWidget* matches_;
  QComboBox* axis_;
  QComboBox* modulus_;
  QLabel* pattern_;
  Chart* lanes_;
  QPushButton* reproducer_;
  QLabel* exported_;
  std::optional<ErrorField> field_;
  Tensor checked_;
  std::weak_ptr<const Snapshot> shown_;
  LatestJob job_;
  LatestJob profileJob_;
  LatestJob exportJob_;
};

}  // namespace ulp::ui
