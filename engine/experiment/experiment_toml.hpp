#pragma once

#include "engine/experiment/experiment.hpp"
#include "engine/recipe/toml.hpp"

namespace ulp {

// An experiment as TOML, for saved files and for lessons. docs/files.md lists the keys.

/// Sets what `table` names and leaves the rest. `tensorNamed` supplies values that are kept outside the text.
void applySettings(Experiment& experiment, const toml::table& table,
                   const std::function<Tensor(const std::string&)>& tensorNamed = {});

/// Everything about the experiment. Its tensors go into `tensors`.
toml::table settingsOf(const Experiment& experiment, std::map<std::string, Tensor>& tensors);

}  // namespace ulp
