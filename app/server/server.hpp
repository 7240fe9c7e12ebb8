#pragma once

namespace ulp {

/// Answers the Python package until it goes away. Standard input is a socket, over which each request arrives as a
/// socket of its own. So requests may overlap, and hanging up on one stops its work and disturbs no other.
[[noreturn]] void serve();

}  // namespace ulp
