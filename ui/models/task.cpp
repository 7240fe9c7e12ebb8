#include "ui/models/task.hpp"

namespace ulp::ui {

Task::Task(Session& session, QString name) : session_(session), name_(std::move(name)) {
  connect(&session, &Session::cancelled, this, [this] {
    if (!session_.setUnderWay(this, false)) return;
    job_.cancel();
    failed_(Error("Stopped"));
  });
}

Task::~Task() { session_.setUnderWay(this, false); }

void Task::start(const Work& work, const LatestJob::Failure& failed) {
  share_ = std::make_shared<std::atomic<double>>(0);
  failed_ = [this, failed](const std::exception& error) {
    session_.setUnderWay(this, false);
    failed(error);
  };
  session_.setUnderWay(this, true);
  job_.start(
      [this, work, share = share_](const std::stop_token& stop) {
        return [this, deliver = work(stop, [&](double done) { *share = done; })] {
          session_.setUnderWay(this, false);
          deliver();
        };
      },
      failed_);
}

}  // namespace ulp::ui
