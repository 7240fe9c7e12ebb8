#pragma once

#include "app/options.hpp"
#include "app/server/wire.hpp"

namespace ulp {

/// The command line that a Python call stands for. A keyword is an input if the op has one of that name, else a
/// parameter, else an option.
Command commandOf(const std::string& verb, const Message& request);

}  // namespace ulp
