#pragma once

#include <QObject>
#include <QThreadPool>
#include <functional>
#include <stop_token>

namespace ulp::ui {

/// Runs work off the GUI thread, one piece at a time. A new request stops the last, whose result is then dropped.
class LatestJob {
 public:
  /// Work returns what is to be done with its result, on the GUI thread.
  using Delivery = std::function<void()>;
  using Work = std::function<Delivery(const std::stop_token&)>;
  using Failure = std::function<void(const std::exception&)>;

  LatestJob() { pool_.setMaxThreadCount(1); }
  LatestJob(const LatestJob&) = delete;
  LatestJob& operator=(const LatestJob&) = delete;
  ~LatestJob() { cancel(); }

  void start(const Work& work, const Failure& failed = {});

  /// Does the work at once if it covers so few `elements` that a thread would only add a frame's delay.
  void startSized(int64_t elements, const Work& work, const Failure& failed);
  void cancel();

  /// Whether any job anywhere has yet to deliver, so that the picture is not final.
  static bool anyPending();

  /// For work that is not worth starting while a slider moves. Throws `Cancelled` if a newer request comes.
  static void awaitRest(const std::stop_token& stop);

 private:
  QObject receiver_;
  std::stop_source stop_;
  QThreadPool pool_;  // last, so that it waits for its thread before the rest goes
};

}  // namespace ulp::ui
