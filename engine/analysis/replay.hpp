#pragma once

#include "engine/analysis/experiment.hpp"
#include "engine/graph/cone.hpp"

namespace ulp {

/// Every intermediate value behind one part of a result.
struct Replay {
  NodeMap<ConePart> cone;
  NodeMap<Tensor> values;  ///< each node's part of the cone
};

/// Runs that part again on the run's own backend, keeping every node.
Replay replayPart(const Program& program, const Run& run, const Expr& root, const Box& part,
                  const std::stop_token& stop);

}  // namespace ulp
