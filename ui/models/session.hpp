#pragma once

#include <QElapsedTimer>
#include <QUndoStack>

#include "ui/models/focus.hpp"
#include "ui/models/latest_job.hpp"
#include "ui/models/snapshot.hpp"

namespace ulp::ui {

class Task;

/// The experiment being edited, its history, and the last good result.
class Session : public QObject, public Viewpoint {
  Q_OBJECT

 public:
  /// Why the picture is not that of the current experiment.
  struct Fault {
    std::string entry;
    std::string message;
  };

  explicit Session(Experiment experiment);

  [[nodiscard]] const Experiment& experiment() const { return experiment_; }
  [[nodiscard]] const Focus& focus() const override { return focus_; }
  [[nodiscard]] const Fault& fault() const { return fault_; }
  [[nodiscard]] bool busy() const { return busy_; }
  QUndoStack& history() { return history_; }

  /// Null until the first inspection ends.
  [[nodiscard]] std::shared_ptr<const Snapshot> snapshot() const { return snapshot_; }

  /// Edits with the same `name` in quick succession, as from a slider, undo as one.
  /// If `change` throws an Error, nothing changes and the cause is shown at `entry`.
  void edit(const QString& name, const std::function<void(Experiment&)>& change, const std::string& entry = {});
  /// For a change from outside, which no undo can take back: applies it now and to every state in the history.
  void amend(const std::function<void(Experiment&)>& change);
  /// Likewise, for a change that a saved file would not show.
  void amendUnsaved(const std::function<void(Experiment&)>& change);
  /// Starts afresh, with nothing to undo.
  void replace(const Experiment& experiment);
  void look(const std::function<void(Focus&)>& change) override;
  /// Goes to the element that a run's explanation is about, once the current experiment has been inspected.
  void lookAtCulprit(int run, const Coordinates& instead = {});
  /// Shows a fault that is no experiment's, such as that of a file, until the next edit.
  void complain(const std::string& message, const std::string& entry = {});
  /// Goes over to the user's ops as they were last read.
  void refreshOps();
  /// Stops the inspection and every task.
  void cancel();

  [[nodiscard]] const std::vector<const Task*>& tasks() const { return tasks_; }
  /// Returns whether it was under way before.
  bool setUnderWay(const Task* task, bool underWay);

 signals:
  /// The history is gone, and an unrelated experiment is about to be adopted.
  void restarted();
  /// An experiment has become the current one. Unlike `edited`, no complaint raises this.
  void adopted();
  void edited();
  void inspected();
  void refocused();
  void statusChanged();
  void tasksChanged();
  void cancelled();

 private:
  class Step;

  void adopt(const Experiment& experiment);
  void recompute();
  void settle(Fault fault);
  void fit(Focus& focus) const;
  void findCulprit();

  Experiment experiment_;
  std::shared_ptr<const Snapshot> snapshot_;
  Focus focus_;
  Fault fault_;
  Fault complaint_;  // outlasts the work that was under way when it came
  bool busy_ = false;
  bool outdated_ = false;
  std::optional<int> culpritWanted_ = 0;
  Coordinates elementWanted_;
  std::vector<const Task*> tasks_;
  QElapsedTimer working_;
  double lastMs_ = 0;
  QUndoStack history_;
  LatestJob job_;
};

}  // namespace ulp::ui
