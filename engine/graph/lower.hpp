#pragma once

#include "engine/graph/arithmetic.hpp"
#include "engine/graph/node.hpp"

namespace ulp {

/// Longer slices are reduced in segments, which threads or workgroups can share.
inline constexpr int64_t longestSlice = 16384;

/// What suits a backend. On the CPU, none of it changes a bit of the results.
struct Tactics {
  int64_t longestRow = longestSlice;  ///< in place of `longestSlice`, for slices along the last axes
  int64_t segmentLanes = 1;
  int64_t largestStep = int64_t{1} << 24;  ///< in elements; a graph with a larger one is run in pieces
  int64_t leastJobs = 1;                   ///< slices that are not rows are cut into segments until there are so many
  bool hopeful = false;                    ///< leaves out the branch that a `likely` test does not take
};

/// A larger alarm is reduced to one element.
inline constexpr int64_t largestAlarm = 1024;

struct Lowered {
  Exprs roots;
  Exprs alarms;  ///< small f32 tensors: the roots are right if these are 0 everywhere
};

/// Spells out in primitives what executors would otherwise each implement: accumulator dtypes, summation orders,
/// rounding modes, tensor cores, flush-to-zero and long reductions. Also drops markers, merges equal nodes, and copies
/// where a view cannot serve.
Lowered lower(const Exprs& roots, const Arithmetic& arithmetic, const Tactics& tactics);

/// The tensor that a chain of views and broadcasts makes of an input; nothing if `node` computes anything.
std::optional<Tensor> asView(const Expr& node);

}  // namespace ulp
