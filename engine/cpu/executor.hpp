#pragma once

#include "engine/graph/executable.hpp"

namespace ulp {

std::unique_ptr<Executable> prepareOnCpu(const std::vector<Wanted>& wanted, const Arithmetic& arithmetic = {});

/// Plans and runs on the CPU, once.
std::vector<Tensor> evaluate(const std::vector<Wanted>& wanted, const std::stop_token& stop = {});

/// `tensor` rounded to `dtype`: itself if it has that dtype, else a row-major copy.
Tensor converted(const Tensor& tensor, DType dtype);

}  // namespace ulp
