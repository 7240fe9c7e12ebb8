#pragma once

#include "engine/trace/torch_call.hpp"
#include "engine/trace/troubles.hpp"

namespace ulp {

struct RunResult;

/// Builds a model's trace call by call. It keeps figures for every call, and tensors within a bound.
class Tracer {
 public:
  /// The tensors of these modules, and of those inside them, are kept whatever their size.
  explicit Tracer(std::vector<std::string> keptModules = {}) : keptModules_(std::move(keptModules)) {}

  /// Each call becomes the next node.
  void add(TorchCall call, const std::stop_token& stop = {});
  Trace conclude();

 private:
  void keep(const Experiment& whole, const RunResult* result, bool isNotable, const std::stop_token& stop);

  std::vector<std::string> keptModules_;
  Catalog catalog_ = Catalog::current();
  Trace trace_;
  Troubles troubles_{trace_};
  std::vector<std::map<std::string, std::string>> words_;  // of each call so far
  int64_t notableBytes_ = 0;
  int64_t ordinaryBytes_ = 0;
  bool hasKeptProblem_ = false;
};

}  // namespace ulp
