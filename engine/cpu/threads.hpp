#pragma once

#include <cstdint>
#include <functional>

namespace ulp {

/// Calls `body` with ranges [begin, end) that cover [0, count), on several threads.
void parallelFor(int64_t count, int64_t grain, const std::function<void(int64_t, int64_t)>& body);

int threadCount();

/// Limits the threads of all later work; zero lifts the limit.
void limitThreads(int count);

}  // namespace ulp
