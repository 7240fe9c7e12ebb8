#pragma once

#include "engine/hunt/hunt_case.hpp"

namespace ulp {

using Fails = std::function<bool(const HuntCase&)>;

/// The mildest case near `failing` that still fails: first in shape, and then in values.
HuntCase shrunk(HuntCase failing, const Fails& fails);

/// Where such a case begins to fail: "once the length passes 1,024". Empty if it is as mild as a case can be.
std::string edgeOf(const Quarry& quarry, const HuntCase& smallest, const Fails& fails);

/// Whether `other` has all that makes `smallest` fail, so that its failure would be no news.
bool isAsHard(const HuntCase& other, const HuntCase& smallest);

}  // namespace ulp
