#pragma once

#include "engine/analysis/sweep.hpp"

namespace ulp {

/// A parsed command line, of either program.
struct Command {
  enum class Verb : uint8_t { Run, Sweep, Edges, Show, List, Devices, Help };
  Verb verb = Verb::Help;
  std::string subject;  ///< a source to show, an op to list, or the help text
  Experiment experiment;
  std::string outputFolder;
  int repeat = 0;
  int threads = 0;
  bool json = false;
  bool steps = false;
  Knob knob = Knob::Scale;
};

/// Throws an Error for bad usage.
Command parseCommand(std::vector<std::string> arguments);

}  // namespace ulp
