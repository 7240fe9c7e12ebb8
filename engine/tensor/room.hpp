#pragma once

#include <filesystem>

namespace ulp {

/// How many more bytes this process may fill: the least that the machine, its control groups and its own limit on
/// address space leave it. `root` holds proc and sys.
size_t bytesAtHand(const std::filesystem::path& root = "/");

}  // namespace ulp
