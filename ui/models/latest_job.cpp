#include "ui/models/latest_job.hpp"

#include <condition_variable>

#include "engine/tensor/error.hpp"

namespace ulp::ui {

namespace {

/// Every piece of work holds a copy until it is delivered or dropped.
const auto pendingToken = std::make_shared<int>();

LatestJob::Delivery attempt(const LatestJob::Work& work, const LatestJob::Failure& failed,
                            const std::stop_token& stop) {
  try {
    return work(stop);
  } catch (const std::exception&) {
    return [failed, error = std::current_exception()] {
      try {
        std::rethrow_exception(error);
      } catch (const std::exception& cause) {
        failed ? failed(cause) : qWarning("%s", cause.what());
      }
    };
  }
}

}  // namespace

bool LatestJob::anyPending() { return pendingToken.use_count() > 1; }

void LatestJob::awaitRest(const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, std::chrono::milliseconds(120), [] { return false; });
  throwIfStopped(stop);
}

void LatestJob::start(const Work& work, const Failure& failed) {
  cancel();
  pool_.start([this, work, failed, stop = stop_.get_token(), token = pendingToken] {
    const auto deliver = [delivery = attempt(work, failed, stop), stop, token] {
      if (!stop.stop_requested()) delivery();
    };
    QMetaObject::invokeMethod(&receiver_, deliver, Qt::QueuedConnection);
  });
}

void LatestJob::startSized(int64_t elements, const Work& work, const Failure& failed) {
  if (elements > 100'000) return start(work, failed);
  cancel();
  attempt(work, failed, {})();
}

void LatestJob::cancel() {
  stop_.request_stop();
  stop_ = {};
  pool_.clear();
}

}  // namespace ulp::ui
