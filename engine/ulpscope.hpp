#pragma once

// The one header that a C++ user needs.

#include "engine/hunt/hunt.hpp"
#include "engine/subject/kernel_call.hpp"

namespace ulp {

/// Judges `outputs`, such as y or dx, as what the op gave for `inputs`. Throws an Error if they do not fit the op.
RunResult check(const std::string& op, const std::map<std::string, Tensor>& inputs,
                const std::map<std::string, Tensor>& outputs);

/// Searches for the smallest input on which `kernel` gets the op wrong.
Hunt hunt(const std::string& op, std::function<void(KernelCall&)> kernel, DType storage = DType::F32,
          const HuntOptions& options = {});

}  // namespace ulp
