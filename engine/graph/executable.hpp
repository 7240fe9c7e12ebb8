#pragma once

#include <stop_token>

#include "engine/graph/plan.hpp"

namespace ulp {

/// A plan made ready on a backend.
class Executable {
 public:
  Executable() = default;
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;
  virtual ~Executable() = default;

  struct Result {
    std::vector<Tensor> outputs;
    double computeMs = 0;
    double transferMs = 0;
  };

  /// Computes everything afresh.
  virtual Result run(const std::stop_token& stop) = 0;
};

using Preparer = std::function<std::unique_ptr<Executable>(Plan)>;

/// Runs a plan that takes every `likely` test to hold, and the whole plan only if one does not.
std::unique_ptr<Executable> prepareHopefully(const std::vector<Wanted>& wanted, const Arithmetic& arithmetic,
                                             Tactics tactics, const Preparer& prepare);

}  // namespace ulp
