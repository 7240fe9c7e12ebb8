#include "engine/search/trial.hpp"

namespace ulp {

Trial tryOn(const RunResult& result, std::map<std::string, Tensor> inputs, const std::stop_token& stop) {
  Problem problem = result.setting->problem;
  problem.inputs = std::move(inputs);
  problem.axes = {-1};
  problem.keepDims = false;
  const Reference reference(problem, result.setting->reference.storage());
  const auto answerOf = [&](const Run& run) { return subjectOf(run)->run(problem, reference, stop).outputs[0]; };
  return {answerOf(result.run), answerOf({result.run.steps, {reference.storage()}, Computed{Backend::Reference}})};
}

}  // namespace ulp
