#pragma once

#include "app/server/wire.hpp"

namespace ulp {

/// Reads one request and sends its answer. Throws an Error for bad input.
void answerRequest(const Wire& wire, const std::stop_token& stop);

}  // namespace ulp
