#pragma once

#include <QTableWidget>

#include "engine/analysis/edges.hpp"
#include "ui/views/controls.hpp"
#include "ui/views/live_view.hpp"

namespace ulp::ui {

/// Every recipe of the op against every edge case, in the chosen run's arithmetic and on its backend.
class EdgesTab : public LiveView {
  Q_OBJECT

 public:
  explicit EdgesTab(Session& session);

 signals:
  void loaded();

 protected:
  void present(const Snapshot& snapshot, const Focus& focus) override;

 private:
  void presentCases();

  QLabel* title_;
  QTableWidget* table_;
  std::vector<EdgeCase> cases_;
  std::pair<std::string, Run> tried_;
  LatestJob job_;
};

}  // namespace ulp::ui
