#pragma once

#include <functional>

#include "engine/experiment/input.hpp"
#include "engine/recipe/op.hpp"
#include "engine/vulkan/executor.hpp"

namespace ulp {

enum class Backend : uint8_t { Cpu, Vulkan, Reference };
inline constexpr Names<Backend, 3> backendNames{"backend", {"cpu", "vulkan", "reference"}};

/// The user's own steps.
struct Formula {
  std::string text;
  std::string origin = "stable";  ///< the listed recipe that they were written over
  bool operator==(const Formula&) const = default;
};

/// Outputs that we compute, from the run's steps.
struct Computed {
  Backend backend = Backend::Cpu;
  VulkanOptions vulkan;
  bool operator==(const Computed&) const = default;
};

/// Outputs that were made elsewhere, by name.
struct Recorded {
  std::map<std::string, InputSpec> outputs;
  bool operator==(const Recorded&) const = default;
};

struct Answer;
struct Problem;
class Reference;

/// The user's own code, which can be run on any input.
struct Foreign {
  struct Shader {
    std::string path;  ///< of its description
    int version = 0;   ///< raised when its files change, so that the run is no longer the same
    bool operator==(const Shader&) const = default;
  };
  struct Command {
    std::string line;
    bool operator==(const Command&) const = default;
  };
  /// It runs in this process and fills in the answer. It cannot be saved.
  using Function = std::shared_ptr<const std::function<void(const Problem&, const Reference&, Answer&)>>;

  std::variant<Shader, Command, Function> code;
  std::optional<int> device;
  bool isTrusted = true;  ///< false for what a saved experiment names, until the user agrees

  /// "the shader softmax.toml".
  [[nodiscard]] std::string label() const;
  bool operator==(const Foreign&) const = default;
};

/// One subject on an experiment's problem. engine/subject makes it answer.
struct Run {
  /// A listed recipe's name, or a formula. For an open op they also say what the true value is.
  std::variant<std::string, Formula> steps = "stable";
  Arithmetic arithmetic;  ///< of others' outputs, the one that their maker declares
  std::variant<Computed, Recorded, Foreign> subject;
  std::string name;  ///< the user's, for legends

  /// Each is null if the run is of another kind.
  [[nodiscard]] const Formula* formula() const { return std::get_if<Formula>(&steps); }
  [[nodiscard]] const Computed* computed() const { return std::get_if<Computed>(&subject); }
  [[nodiscard]] const Recorded* recorded() const { return std::get_if<Recorded>(&subject); }
  [[nodiscard]] const Foreign* foreign() const { return std::get_if<Foreign>(&subject); }

  /// The listed recipe that it runs, or that its formula was written over.
  [[nodiscard]] const std::string& listed() const {
    return formula() != nullptr ? formula()->origin : std::get<std::string>(steps);
  }
  [[nodiscard]] std::string stepsLabel() const { return formula() != nullptr ? "formula" : listed(); }
  [[nodiscard]] std::string formulaText() const { return formula() != nullptr ? formula()->text : ""; }
  bool operator==(const Run&) const = default;
};

/// A run as command lines and files spell it, with a place for every setting.
struct RunSettings {
  std::string recipe = "stable";
  std::optional<std::string> formula;
  Arithmetic arithmetic;
  Computed computed;
  Recorded recorded;               ///< with any outputs here, nothing is computed
  std::optional<Foreign> foreign;  ///< likewise
  std::string name;

  static RunSettings of(const Run& run);
  [[nodiscard]] Run run() const;
};

Recipe recipeOf(const Op& op, const Run& run);

/// The user has agreed to run the code that it names.
inline void trust(Run& run) {
  if (auto* foreign = std::get_if<Foreign>(&run.subject)) foreign->isTrusted = true;
}

}  // namespace ulp
