#pragma once

#include "engine/judge/report.hpp"
#include "engine/trace/trace.hpp"

namespace ulp {

/// Scripts read these keys, and saved traces hold them.
Json jsonOf(const Trace::Node& node);
Trace::Node nodeFrom(const Json& entry);

/// A line for each node, and then the first problem and the modules that must stay wide.
Report describeTrace(const Trace& trace);

}  // namespace ulp
