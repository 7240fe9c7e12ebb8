#include "engine/subject/computed.hpp"

#include "engine/cpu/executor.hpp"
#include "engine/tensor/stopwatch.hpp"

namespace ulp {
namespace {

class RecipeSubject : public Subject {
 public:
  explicit RecipeSubject(Run run) : run_(std::move(run)) {}

  Answer run(const Problem& problem, const Reference& reference, const std::stop_token& stop) override {
    if (!executable_ || problem_ != problem) build(problem, reference);
    const Executable::Result computed = executable_->run(stop);
    Answer answer{{}, program_->arithmetic, program_, device_, {}, computed.computeMs, computed.transferMs};
    auto next = computed.outputs.begin();
    for (const Program::Output& output : program_->outputs)
      answer.outputs.push_back(output.value ? (next++)->reshaped(output.shape) : Tensor());
    return answer;
  }

 private:
  void build(const Problem& problem, const Reference& reference) {
    executable_.reset();
    problem_ = problem;
    const Recipe recipe = recipeOf(*problem.op, run_);
    program_ =
        std::make_shared<const Program>(compile(problem, recipe, settle(run_.arithmetic, recipe, reference.storage())));
    for (int index = 0; index < problem.op->firstGradient(); ++index) {
      const Program::Output& output = program_->outputs[index];
      const Shape& needed = reference.outputs()[index].shape;
      if (output.value && output.shape != needed)
        throw Error("the formula gives {} the shape {}, but the op's is {}", output.name, describe(output.shape),
                    describe(needed));
    }
    const Computed& where = *run_.computed();
    executable_ = prepare(wantedOf(*program_), program_->arithmetic, where);
    if (where.backend == Backend::Vulkan) device_ = vulkanDevice(where.vulkan).label();
  }

  Run run_;
  Problem problem_;
  std::shared_ptr<const Program> program_;
  std::unique_ptr<Executable> executable_;
  std::string device_;
};

class ReferenceSubject : public Subject {
 public:
  Answer run(const Problem& /*problem*/, const Reference& reference, const std::stop_token& stop) override {
    const Stopwatch stopwatch;
    auto [values, uncertified] = reference.sharpValues(stop);
    return {std::move(values), settle({}, {}, reference.storage()), {}, {}, uncertified, stopwatch.ms()};
  }
};

}  // namespace

std::unique_ptr<Subject> makeSubject(const Computed& computed, const Run& run) {
  if (computed.backend == Backend::Reference) return std::make_unique<ReferenceSubject>();
  return std::make_unique<RecipeSubject>(run);
}

std::unique_ptr<Executable> prepare(const std::vector<Wanted>& wanted, const Arithmetic& arithmetic,
                                    const Computed& where) {
  return where.backend == Backend::Vulkan ? prepareOnVulkan(wanted, arithmetic, where.vulkan)
                                          : prepareOnCpu(wanted, arithmetic);
}

std::vector<Wanted> wantedOf(const Program& program) {
  std::vector<Wanted> wanted;
  for (const Program::Output& output : program.outputs) {
    if (output.value) wanted.push_back({output.value, output.storage, true});
  }
  return wanted;
}

std::string shaderTextOf(const Program& program, const Computed& where) {
  return shaderText(makePlan(wantedOf(program), program.arithmetic), where.vulkan.math);
}

}  // namespace ulp
