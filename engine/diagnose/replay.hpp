#pragma once

#include "engine/graph/cone.hpp"
#include "engine/subject/computed.hpp"

namespace ulp {

/// Every intermediate value behind one part of a result.
struct Replay {
  NodeMap<ConePart> cone;
  NodeMap<Tensor> values;  ///< each node's part of the cone

  /// That part of `node` in extended precision, with `given` in place of those nodes' values.
  [[nodiscard]] Expr exactly(const Expr& node, const NodeMap<Tensor>& given = {}) const;
};

/// The multiplications in the matrix products behind `value`.
double productsIn(const Expr& value);

/// The error of a step that gave `got` where exact arithmetic gives `exact`. An overflow counts as infinite.
double ulpsMade(double got, long double exact, DType dtype);

/// Runs `part` of `root` alone, and stores it as `storage`.
Tensor runPart(const Expr& root, const Box& part, DType storage, const Arithmetic& arithmetic, const Computed& where,
               const std::stop_token& stop);

/// The same for a graph that needs no run's arithmetic, in f64.
inline Tensor partInF64(const Expr& root, const Box& part, const std::stop_token& stop) {
  return runPart(retype({root}, DType::F64)[0], part, DType::F64, {}, {}, stop);
}

/// Runs that part again on the run's own backend, keeping every node.
Replay replayPart(const Program& program, const Computed& where, const Expr& root, const Box& part,
                  const std::stop_token& stop);

}  // namespace ulp
