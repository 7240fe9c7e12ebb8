#pragma once

#include <QTableWidget>

#include "ui/plots/chart.hpp"
#include "ui/plots/heat_map.hpp"
#include "ui/views/controls.hpp"
#include "ui/views/live_view.hpp"

namespace ulp::ui {

/// Any two of the runs and the reference, and where they differ.
class CompareTab : public LiveView {
  Q_OBJECT

 public:
  explicit CompareTab(Session& session);

  /// Swaps the two maps, so that the eye catches what moves.
  void setFlipped(bool flipped);

 protected:
  void present(const Snapshot& snapshot, const Focus& focus) override;

 private:
  struct Side {
    HeatMap::Content content;
    QString name;
    QString time;
    bool isReference = false;
    DType storage = DType::F64;  ///< whose ULPs count
  };

  void listChoices(const Snapshot& snapshot);
  [[nodiscard]] Side sideOf(const Snapshot& snapshot, int item, int partner) const;
  void explainParting(int64_t element);
  void presentComparison(const Comparison& comparison, const Summary& range, const Side& first, const Side& second);

  QComboBox* first_;
  QComboBox* second_;
  QComboBox* output_;
  QComboBox* metric_;
  std::array<HeatMap*, 3> maps_;
  QLabel* figures_;
  QLabel* times_;
  QLabel* parting_;
  Chart* histogram_;
  QTableWidget* worst_;
  std::vector<Coordinates> worstPlaces_;
  std::tuple<Tensor, Tensor, int, bool> compared_;
  std::pair<int, int> usualPair_;
  bool flipped_ = false;
  LatestJob job_;
  LatestJob partingJob_;
};

}  // namespace ulp::ui
