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
using GraphPreparer = std::function<std::unique_ptr<Executable>(const std::vector<Wanted>&)>;

/// Makes a graph ready on the backend whose plans `prepare` makes ready. A large graph runs in pieces. Each runs a plan
/// that takes every `likely` test to hold, and the whole plan only if one does not.
std::unique_ptr<Executable> prepareGraph(const std::vector<Wanted>& wanted, const Arithmetic& arithmetic,
                                         const Tactics& tactics, const Preparer& prepare);

}  // namespace ulp
