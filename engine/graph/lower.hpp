#pragma once

#include "engine/graph/arithmetic.hpp"
#include "engine/graph/node.hpp"

namespace ulp {

/// Longer slices are reduced in segments, which threads or workgroups can share.
inline constexpr int64_t longestSlice = 16384;

/// Spells out in primitives what executors would otherwise each implement: accumulator dtypes, summation orders,
/// flush-to-zero and long reductions. Also drops markers, merges equal nodes, and copies where a view cannot serve.
Exprs lower(const Exprs& roots, const Arithmetic& arithmetic);

/// The tensor that a chain of views and broadcasts makes of an input; nothing if `node` computes anything.
std::optional<Tensor> asView(const Expr& node);

}  // namespace ulp
