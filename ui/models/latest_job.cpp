#include "ui/models/latest_job.hpp"

namespace ulp::ui {

void LatestJob::start(const Work& work, const Failure& failed) {
  cancel();
  pool_.start([this, work, failed, stop = stop_.get_token()] {
    Delivery delivery;
    try {
      delivery = work(stop);
    } catch (const std::exception&) {
      delivery = [failed, error = std::current_exception()] {
        try {
          std::rethrow_exception(error);
        } catch (const std::exception& cause) {
          failed ? failed(cause) : qWarning("%s", cause.what());
        }
      };
    }
    const auto deliver = [delivery, stop] {
      if (!stop.stop_requested()) delivery();
    };
    QMetaObject::invokeMethod(&receiver_, deliver, Qt::QueuedConnection);
  });
}

void LatestJob::startSized(int64_t elements, const Work& work) {
  if (elements > 100'000) return start(work);
  cancel();
  work({})();
}

void LatestJob::cancel() {
  stop_.request_stop();
  stop_ = {};
  pool_.clear();
}

}  // namespace ulp::ui
