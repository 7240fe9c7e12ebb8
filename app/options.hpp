#pragma once

#include "engine/hunt/hunt.hpp"
#include "engine/search/sweep.hpp"

namespace ulp {

// The command lines of both programs. Bad usage throws an Error.

struct Command {
  enum class Verb : uint8_t { Run, Check, Hunt, Sweep, Edges, Show, List, Devices, Serve, Help };

  Verb verb = Verb::Help;
  std::string subject;  ///< a source to show, an op to list, or the help text
  Experiment experiment;
  std::string outputFolder;
  std::string outputFile;  ///< an experiment to save, or a tensor to export
  std::string reproducerFolder;
  std::string starterFolder;
  int repeat = 0;
  int threads = 0;
  bool json = false;
  bool steps = false;
  bool opensCalls = false;
  bool glsl = false;
  bool report = false;
  bool selfTest = false;
  Verdict required = Verdict::Imprecise;  ///< the worst with which `check` succeeds
  Knob knob = Knob::Scale;
  HuntOptions hunt;
  bool trusts = false;  ///< the code that a saved experiment names
};

/// `handed` are tensors in memory, by the words that stand for them where a source is due.
Command parseCommand(const std::vector<std::string>& arguments, const std::map<std::string, InputSpec>& handed = {});

struct WindowCommand {
  std::string help;
  std::optional<Experiment> experiment;  ///< if an op was named
  std::vector<std::string> files;
  std::string figure;
  std::string tab;
  std::string page = "screen";
  std::optional<std::string> title;
  bool wholeWindow = false;
  Shape size;
  std::optional<bool> dark;
  bool largeType = false;
};

WindowCommand parseWindowCommand(const std::vector<std::string>& arguments);

}  // namespace ulp
