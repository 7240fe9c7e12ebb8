#pragma once

#include "engine/graph/executable.hpp"

// Attention's scores are far larger than its inputs and results. Such a graph is run in pieces, each a box of its
// results, so that memory follows the inputs.

namespace ulp {

/// Whether a matrix product reads or gives more than `largestStep` elements, and more than any input or result has.
bool needsPieces(const std::vector<Wanted>& wanted, int64_t largestStep);

/// `prepare` gets each piece when its turn comes.
std::unique_ptr<Executable> prepareInPieces(const std::vector<Wanted>& wanted, int64_t largestStep,
                                            const GraphPreparer& prepare);

}  // namespace ulp
