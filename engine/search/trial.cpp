#include "engine/search/trial.hpp"

namespace ulp {

Trial Trials::tryOn(const RunResult& result, std::map<std::string, Tensor> inputs, const std::stop_token& stop) {
  Problem problem = result.setting->problem;
  problem.inputs = std::move(inputs);
  problem.axes = {-1};
  problem.keepDims = false;
  const Reference reference(problem, result.setting->reference.storage());
  const auto answerOf = [&](const Run& run) { return subjectOf(run)->run(problem, reference, stop).outputs[0]; };
  Tensor& truth = truths_[result.setting.get()];
  if (!truth) {
    Run exact = result.run;
    exact.arithmetic = {reference.storage()};
    exact.subject = Computed{Backend::Reference};
    truth = answerOf(exact);
  }
  return {answerOf(result.run), truth};
}

}  // namespace ulp
