#pragma once

#include <filesystem>

#include "engine/experiment/run.hpp"
#include "engine/recipe/program.hpp"

namespace ulp {

/// What the window edits and the command line describes.
struct Experiment {
  OpHandle op;
  std::map<std::string, InputSpec> inputs;
  std::string axes = "-1";  ///< numbers, `all` or `none`
  bool keepDims = false;
  std::map<std::string, std::string> parameters;
  std::vector<Run> runs;
  bool operator==(const Experiment&) const = default;
};

/// An Error that one entry of an experiment causes: an input's name, or "axis".
class EntryError : public Error {
 public:
  EntryError(std::string name, const Error& cause)
      : Error("{}{}", std::string_view(cause.what()).starts_with(name + " ") ? "" : name + ": ", cause.what()),
        entry(std::move(name)) {}
  std::string entry;
};

inline constexpr int mostRuns = 6;

inline std::string letterOfRun(size_t run) { return {static_cast<char>('A' + run)}; }

/// Visits each input and outside output that came from a file.
template <class AnyExperiment, class Visit>
void forEachFile(AnyExperiment& experiment, Visit visit) {
  const auto visitAll = [&](auto& specs) {
    for (auto& [name, spec] : specs) {
      if (!spec.path.empty()) visit(spec);
    }
  };
  visitAll(experiment.inputs);
  for (auto& run : experiment.runs) {
    if (auto* recorded = std::get_if<Recorded>(&run.subject)) visitAll(recorded->outputs);
  }
}

template <class AnyExperiment, class Visit>
void forEachShader(AnyExperiment& experiment, Visit visit) {
  for (auto& run : experiment.runs) {
    auto* foreign = std::get_if<Foreign>(&run.subject);
    if (auto* shader = foreign == nullptr ? nullptr : std::get_if<Foreign::Shader>(&foreign->code)) visit(*shader);
  }
}

/// Where the tensor `name` is written in `folder`. Throws if the experiment was read from that very file.
std::filesystem::path placeToWrite(const Experiment& experiment, const std::filesystem::path& folder,
                                   const std::string& name);

/// The op's inputs. An open op also takes any other that the experiment has, and leads with the first that it has.
std::vector<InputInfo> inputsOf(const Experiment& experiment);
inline std::string firstInputOf(const Experiment& experiment) { return inputsOf(experiment)[0].name; }

/// Throws unless an open op could take one more input of this name.
void checkInputName(const Experiment& experiment, const std::string& name);

/// The generators that suit an input; the first is its default.
std::vector<Pattern> patternsFor(const InputInfo& input);

/// Gives each input that the op needs, and the experiment lacks, its default generator.
void supplyInputs(Experiment& experiment);

DType defaultStorage(const Experiment& experiment);

/// The experiment's inputs other than dy, made and rounded to `storage`.
Problem makeProblem(const Experiment& experiment, DType storage);

/// The same experiment with no input quantised.
Experiment withoutSchemes(Experiment experiment);

/// An experiment without runs, on a problem's tensors as they are.
Experiment experimentOf(const Problem& problem);

/// Adds dy, if the experiment has it. Its shape follows from the problem's definition.
void addSeed(Problem& problem, const Experiment& experiment, DType storage);

/// The op's axes within a first input of this rank, as they were asked for.
std::vector<int64_t> axesOf(const Experiment& experiment, int rank);

}  // namespace ulp
