#pragma once

#include "engine/experiment/experiment.hpp"

// Changes that touch several parts of an experiment at once.

namespace ulp::ui {

/// What the window opens on: naive softmax overflowing in f16, beside the stable one on both backends.
Experiment startingExperiment();

/// Keeps every input, parameter and recipe that the new op has too, and supplies what it lacks.
void switchOp(Experiment& experiment, const std::string& name);

/// Goes over to the op `custom`, and gives every run this formula.
void setFunction(Experiment& experiment, const std::string& formula);

/// Under an open op the first run's steps are the function, so the runs that have the same steps follow it.

void setSteps(Experiment& experiment, size_t run, const std::variant<std::string, Formula>& steps);

/// Adds or removes the mask, going over to the op's masked or plain form.
void useMask(Experiment& experiment, const std::optional<InputSpec>& mask);
bool canMask(const Experiment& experiment);

/// Painting starts from a mask that keeps everything.
bool isPainted(const Experiment& experiment);

/// Replaces an input. Runs go over to the dtype of a first input from a file, so that it is seen as it is.
void setInput(Experiment& experiment, const std::string& name, const InputSpec& spec);

/// Makes `spec` the output `name` of the outside run, which comes first and is added if there is none.
void setOutsideOutput(Experiment& experiment, const std::string& name, const InputSpec& spec);

/// Makes the user's own code the first run, unless it is a run already.
void addOwnCode(Experiment& experiment, const Foreign& code);

/// The user has agreed to run this code, wherever the experiment names it.
void trustCode(Experiment& experiment, const Foreign& code);

/// Without the name of the run that it was copied from. Throws if there is no room for it.
void addRun(Experiment& experiment, const Run& run);

}  // namespace ulp::ui
