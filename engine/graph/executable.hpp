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

    void addTimesOf(const Result& other) {
      computeMs += other.computeMs;
      transferMs += other.transferMs;
    }
  };

  /// Computes everything afresh.
  virtual Result run(const std::stop_token& stop) = 0;
};

/// Removes the last `count` outputs, which are alarms, and tells whether any holds other than 0.
bool takeAlarms(Executable::Result& result, size_t count);

using Preparer = std::function<std::unique_ptr<Executable>(Plan)>;
using GraphPreparer = std::function<std::unique_ptr<Executable>(const std::vector<Wanted>&)>;

/// Makes a graph ready on the backend whose plans `prepare` makes ready. A large graph runs in pieces. Each runs a plan
/// that takes every `likely` test to hold, and the whole plan only if one does not. Rescued values are
/// computed again if they overflow.
std::unique_ptr<Executable> prepareGraph(const std::vector<Wanted>& wanted, const Arithmetic& arithmetic,
                                         const Tactics& tactics, const Preparer& prepare);

}  // namespace ulp
