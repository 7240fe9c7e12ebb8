#include "engine/cpu/threads.hpp"

#include <tbb/global_control.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <mutex>
#include <optional>

namespace ulp {

void parallelFor(int64_t count, int64_t grain, const std::function<void(int64_t, int64_t)>& body) {
  if (count <= grain) return body(0, count);
  tbb::parallel_for(tbb::blocked_range<int64_t>(0, count, grain),
                    [&](const tbb::blocked_range<int64_t>& range) { body(range.begin(), range.end()); });
}

int threadCount() {
  return std::min(tbb::this_task_arena::max_concurrency(),
                  static_cast<int>(tbb::global_control::active_value(tbb::global_control::max_allowed_parallelism)));
}

void limitThreads(int count) {
  static std::optional<tbb::global_control> limit;
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  limit.reset();
  if (count > 0) limit.emplace(tbb::global_control::max_allowed_parallelism, count);
}

}  // namespace ulp
