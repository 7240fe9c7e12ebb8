#include "ui/models/session.hpp"

namespace ulp::ui {

class Session::Step : public QUndoCommand {
 public:
  Step(Session& session, const QString& name, Experiment after)
      : QUndoCommand(name), session_(session), before_(session.experiment_), after_(std::move(after)) {
    age_.start();
  }

  void undo() override { session_.adopt(before_); }
  void redo() override { session_.adopt(after_); }
  [[nodiscard]] int id() const override { return 0; }

  bool mergeWith(const QUndoCommand* other) override {
    if (other->text() != text() || age_.restart() > 700) return false;
    after_ = dynamic_cast<const Step&>(*other).after_;
    return true;
  }

  void amend(const std::function<void(Experiment&)>& change) const {
    change(before_);
    change(after_);
  }

 private:
  Session& session_;
  mutable Experiment before_;  // the stack lends its commands only as constants
  mutable Experiment after_;
  QElapsedTimer age_;
};

Session::Session(Experiment experiment) : experiment_(std::move(experiment)) {
  history_.setUndoLimit(200);
  recompute();
}

void Session::edit(const QString& name, const std::function<void(Experiment&)>& change, const std::string& entry) {
  Experiment changed = experiment_;
  try {
    change(changed);
  } catch (const Error& error) {
    return complain(error.what(), entry);
  }
  if (changed != experiment_) {
    history_.push(new Step(*this, name, std::move(changed)));
  } else if (!fault_.message.empty()) {
    adopt(changed);
  }
}

void Session::amend(const std::function<void(Experiment&)>& change) {
  history_.resetClean();
  amendUnsaved(change);
}

void Session::amendUnsaved(const std::function<void(Experiment&)>& change) {
  for (int step = 0; step < history_.count(); ++step) dynamic_cast<const Step&>(*history_.command(step)).amend(change);
  change(experiment_);
  adopt(experiment_);
}

void Session::complain(const std::string& message, const std::string& entry) {
  complaint_ = fault_ = {entry, message};
  emit edited();
  emit statusChanged();
}

void Session::replace(const Experiment& experiment) {
  history_.clear();
  emit restarted();
  adopt(experiment);
  lookAtCulprit(0);
}

void Session::refreshOps() {
  edit(tr("reloading of ops"),
       [](Experiment& experiment) { experiment.op = {experiment.op->name, experiment.op.catalog().refreshed()}; });
  emit edited();  // a new op that a carried one hides changes no experiment, but is to be shown
}

void Session::lookAtCulprit(int run, const Coordinates& instead) {
  elementWanted_ = instead;
  culpritWanted_ = run;
  if (busy_ || !snapshot_) return;
  findCulprit();
  emit refocused();
}

void Session::findCulprit() {
  if (!culpritWanted_ || outdated_) return;
  focus_.run = std::min(*std::exchange(culpritWanted_, std::nullopt), static_cast<int>(snapshot_->runs.size()) - 1);
  focus_.element = elementWanted_.empty() ? snapshot_->focusOf(focus_.run) : elementWanted_;
  focus_.zoom = Focus().zoom;
  fit(focus_);
}

void Session::adopt(const Experiment& experiment) {
  experiment_ = experiment;
  complaint_ = {};
  emit edited();
  // Stopping quick work for each step of a slider would leave the picture still until the slider rests.
  outdated_ = busy_ && lastMs_ < 200 && working_.elapsed() < 200;
  if (!outdated_) recompute();
  emit adopted();
}

void Session::recompute() {
  busy_ = true;
  outdated_ = false;
  working_.start();
  emit statusChanged();
  job_.start(
      [this, experiment = experiment_](const std::stop_token& stop) {
        return [this, snapshot = std::make_shared<const Snapshot>(takeSnapshot(experiment, stop))] {
          if (!snapshot_ || snapshot_->shape.size() != snapshot->shape.size())
            focus_ = {.run = focus_.run,
                      .output = focus_.output,
                      .logColours = focus_.logColours,
                      .exposure = focus_.exposure};
          if (snapshot_ && snapshot_->axes != snapshot->axes && !focus_.shows(snapshot->axes)) focus_.columnAxis = -1;
          snapshot_ = snapshot;
          lastMs_ = static_cast<double>(working_.elapsed());
          fit(focus_);
          findCulprit();
          settle(complaint_);
          emit inspected();
        };
      },
      [this](const std::exception& error) {
        const auto* atEntry = dynamic_cast<const EntryError*>(&error);
        settle({atEntry != nullptr ? atEntry->entry : "", messageOf(error)});
      });
}

void Session::settle(Fault fault) {
  fault_ = std::move(fault);
  busy_ = false;
  outdated_ ? recompute() : emit statusChanged();
}

bool Session::setUnderWay(const Task* task, bool underWay) {
  const bool was = std::erase(tasks_, task) > 0;
  if (underWay) tasks_.push_back(task);
  if (was != underWay) emit tasksChanged();
  return was;
}

void Session::cancel() {
  emit cancelled();
  if (!busy_) return;
  job_.cancel();
  outdated_ = false;
  settle({"", "Cancelled. Any edit starts the work again"});
}

void Session::fit(Focus& focus) const {
  if (!snapshot_) return;
  const int rank = rankOf(snapshot_->shape);
  focus.element = clampedTo(focus.element, snapshot_->shape);
  focus.run = std::min(focus.run, static_cast<int>(snapshot_->runs.size()) - 1);
  const bool hasRows =
      focus.rowAxis >= (rank > 1 ? 0 : -1) && focus.rowAxis < rank && focus.rowAxis != focus.columnAxis;
  if (focus.columnAxis < 0 || focus.columnAxis >= rank || !hasRows) {
    focus.columnAxis = rank - 1;
    focus.rowAxis = std::max(rank - 2, -1);
    if (focus.shows(snapshot_->axes)) return;
    focus.rowAxis = snapshot_->axes.back();
    focus.zoom = Focus().zoom;
  }
}

void Session::look(const std::function<void(Focus&)>& change) {
  Focus changed = focus_;
  change(changed);
  fit(changed);
  if (std::exchange(focus_, changed) != changed) emit refocused();
}

}  // namespace ulp::ui
