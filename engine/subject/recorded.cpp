#include "engine/subject/recorded.hpp"

namespace ulp {
namespace {

class RecordedSubject : public Subject {
 public:
  RecordedSubject(Recorded recorded, const Arithmetic& declared)
      : recorded_(std::move(recorded)), declared_(declared) {}

  Answer run(const Problem& problem, const Reference& reference, const std::stop_token& /*stop*/) override {
    const auto& outputs = reference.outputs();
    Answer answer{std::vector<Tensor>(outputs.size()), settle(declared_, {}, reference.storage())};
    for (const auto& [name, spec] : recorded_.outputs) {
      const auto output = std::ranges::find(outputs, name, &Reference::Output::name);
      if (output == outputs.end()) {
        throw Error("there is no output '{}'; there is {}{}", excerpt(name),
                    joined(outputs, ", ", [](const auto& other) { return other.name; }),
                    problem.inputs.contains(seedName) ? "" : ", and a gradient needs the input dy");
      }
      const bool hasOwnDtype = spec.hasOwnDtype && isFloat(std::get<Tensor>(spec.source).dtype());
      const Tensor got = realise(spec, hasOwnDtype ? spec.ownDtype() : output->storage, output->shape);
      answer.take(output - outputs.begin(), got, output->shape);
    }
    return answer;
  }

  [[nodiscard]] bool followsInputs() const override { return false; }

 private:
  Recorded recorded_;
  Arithmetic declared_;
};

}  // namespace

std::unique_ptr<Subject> makeSubject(const Recorded& recorded, const Run& run) {
  return std::make_unique<RecordedSubject>(recorded, run.arithmetic);
}

}  // namespace ulp
