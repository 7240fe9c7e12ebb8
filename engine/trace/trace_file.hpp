#pragma once

#include "engine/trace/trace.hpp"

namespace ulp {

/// One file with the figures of every node and the experiments that were kept. A failure leaves the old file whole.
void saveTrace(const std::filesystem::path& path, const Trace& trace);

/// Whether `saveTrace` wrote it.
bool isTraceFile(const std::filesystem::path& path);

/// A saved trace, or the figures of each tensor in a file of several.
Trace openTrace(const std::filesystem::path& path, const std::stop_token& stop = {});

}  // namespace ulp
