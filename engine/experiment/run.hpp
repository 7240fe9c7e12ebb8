#pragma once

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

/// One subject on an experiment's problem. engine/subject makes it answer.
struct Run {
  /// A listed recipe's name, or a formula. For an open op they also say what the true value is.
  std::variant<std::string, Formula> steps = "stable";
  Arithmetic arithmetic;  ///< of recorded outputs, the one that their maker declares
  std::variant<Computed, Recorded> subject;
  std::string name;  ///< the user's, for legends

  /// Each is null if the run is of another kind.
  [[nodiscard]] const Formula* formula() const { return std::get_if<Formula>(&steps); }
  [[nodiscard]] const Computed* computed() const { return std::get_if<Computed>(&subject); }
  [[nodiscard]] const Recorded* recorded() const { return std::get_if<Recorded>(&subject); }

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
  Recorded recorded;  ///< with any outputs here, nothing is computed
  std::string name;

  static RunSettings of(const Run& run);
  [[nodiscard]] Run run() const;
};

Recipe recipeOf(const Op& op, const Run& run);

}  // namespace ulp
