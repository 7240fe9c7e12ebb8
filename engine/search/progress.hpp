#pragma once

#include <functional>

namespace ulp {

/// Hears what share of some long work is done, on the thread that does it.
using Progress = std::function<void(double share)>;

inline void ignoreProgress(double /*share*/) {}

}  // namespace ulp
