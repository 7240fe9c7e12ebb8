#pragma once

#include "engine/judge/result.hpp"

namespace ulp {

/// For a run whose steps are unknown, or that computes a rival: sets its matches and signs, and gives the sentences
/// that follow its symptom.
std::string diagnose(RunResult& result, const std::stop_token& stop);

}  // namespace ulp
