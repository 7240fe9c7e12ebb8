#pragma once

#include <QTableWidget>

#include "engine/search/edges.hpp"
#include "ui/models/task.hpp"
#include "ui/views/controls.hpp"
#include "ui/views/live_view.hpp"

namespace ulp::ui {

/// Every recipe of the op against every edge case, on the CPU and on Vulkan.
class EdgesTab : public LiveView {
  Q_OBJECT

 public:
  explicit EdgesTab(Session& session);

 signals:
  void loaded();

 protected:
  void present(const Snapshot& snapshot, const Focus& focus) override;

 private:
  void tryOn(Backend backend);
  void presentCases();

  QComboBox* dtype_;
  QLabel* title_;
  QTableWidget* table_;
  std::array<std::vector<EdgeCase>, 2> cases_;  // by backend
  QString remark_;
  std::pair<OpHandle, Run> tried_;
  Task task_{session(), tr("Trying edge cases")};
};

}  // namespace ulp::ui
