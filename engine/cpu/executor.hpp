#pragma once

#include "engine/graph/executable.hpp"

namespace ulp {

std::unique_ptr<Executable> prepareOnCpu(const std::vector<Wanted>& wanted, const Arithmetic& arithmetic = {});

/// Plans and runs on the CPU, once.
std::vector<Tensor> evaluate(const std::vector<Wanted>& wanted, const std::stop_token& stop = {});

/// `tensor` rounded to `dtype`: itself if it has that dtype, else a row-major copy.
Tensor converted(const Tensor& tensor, DType dtype);

/// Calls `body` with ranges [begin, end) that cover [0, count), on several threads.
void parallelFor(int64_t count, int64_t grain, const std::function<void(int64_t, int64_t)>& body);

int threadCount();

/// Limits the threads of all later work; zero lifts the limit.
void limitThreads(int count);

}  // namespace ulp
