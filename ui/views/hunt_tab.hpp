#pragma once

#include <QTimer>

#include "ui/models/task.hpp"
#include "ui/plots/hunt_map.hpp"
#include "ui/views/controls.hpp"
#include "ui/views/live_view.hpp"

namespace ulp::ui {

/// A hunt for inputs that break the chosen run: a map of where it holds, and its failures.
class HuntTab : public LiveView {
  Q_OBJECT

 public:
  explicit HuntTab(Session& session);

 signals:
  void loaded();

 protected:
  void present(const Snapshot& snapshot, const Focus& focus) override;

 private:
  struct Request {
    Experiment experiment;  ///< with one run, and no inputs
    Reach reach;
    bool gradients;
    int seconds;
    bool operator==(const Request&) const = default;
  };
  struct News;

  void start();
  void presentHunt(const Hunt& hunt);

  QComboBox* reach_;
  QComboBox* seconds_;
  QLabel* count_;
  HuntMap* map_;
  QLabel* finding_;
  QTableWidget* failures_;
  Request request_{};
  Hunt hunt_;
  std::shared_ptr<News> news_;
  QTimer clock_;
  Task task_{session(), tr("Hunting")};
};

}  // namespace ulp::ui
