#include "engine/subject/foreign.hpp"

#include "engine/tensor/stopwatch.hpp"

namespace ulp {
namespace {

class UntrustedSubject : public Subject {
 public:
  explicit UntrustedSubject(std::string label) : label_(std::move(label)) {}

  Answer run(const Problem& /*problem*/, const Reference& /*reference*/, const std::stop_token& /*stop*/) override {
    throw Error("this experiment would run {}, which is not done until you agree", label_);
  }

 private:
  std::string label_;
};

class FunctionSubject : public Subject {
 public:
  FunctionSubject(Foreign::Function function, const Arithmetic& declared)
      : function_(std::move(function)), declared_(declared) {}

  Answer run(const Problem& problem, const Reference& reference, const std::stop_token& /*stop*/) override {
    Answer answer = blankAnswer(reference, declared_);
    const Stopwatch stopwatch;
    (*function_)(problem, reference, answer);
    answer.computeMs = stopwatch.ms();

    return answer;
  }

  [[nodiscard]] Remit remit() const override { return {.takesThreads = false}; }

 private:
  Foreign::Function function_;
  Arithmetic declared_;
};

}  // namespace

std::unique_ptr<Subject> makeSubject(const Foreign& foreign, const Run& run) {
  if (!foreign.isTrusted) return std::make_unique<UntrustedSubject>(foreign.label());
  return std::visit([&](const auto& code) { return makeSubject(code, run); }, foreign.code);
}

std::unique_ptr<Subject> makeSubject(const Foreign::Function& function, const Run& run) {
  return std::make_unique<FunctionSubject>(function, run.arithmetic);
}

Answer blankAnswer(const Reference& reference, const Arithmetic& declared) {
  return {std::vector<Tensor>(reference.outputs().size()), settle(declared, {}, reference.storage())};
}

}  // namespace ulp
