#pragma once

#include "engine/experiment/experiment.hpp"

namespace ulp {

inline constexpr std::string_view experimentExtension = ".ulpscope";

inline bool isExperimentPath(std::string_view path) { return lowerCase(path).ends_with(experimentExtension); }

class Archive;

/// Experiments as the contents of a safetensors file, each under a prefix of its own.
struct PackedExperiments {
  std::map<std::string, Tensor> tensors;
  std::map<std::string, std::string> metadata;

  void add(const Experiment& experiment, const std::string& prefix = "");
};

Experiment unpackExperiment(Archive& archive, const std::string& prefix = "");

/// One file with every tensor in it, and the op too if that is the user's own. A failure leaves the old file whole.
void saveExperiment(const std::filesystem::path& path, const Experiment& experiment, const std::string& view = "");

Experiment openExperiment(const std::filesystem::path& path);

/// What the window saved of how it showed the experiment, in its own words; empty if it saved nothing.
std::string viewSavedIn(const std::filesystem::path& path);

}  // namespace ulp
