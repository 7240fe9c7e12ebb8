#pragma once

#include "engine/experiment/experiment.hpp"

namespace ulp::ui {

/// Tensors from files on their way into an experiment.
struct Opening {
  struct Source {
    std::string path;
    std::string part;
    std::string label;  ///< "model.safetensors: scores, f32 [2, 3]"
  };

  /// An input, or an output made elsewhere.
  struct Place {
    std::string name;
    bool isOutput = false;
    std::optional<size_t> source;
  };

  OpHandle op;
  std::vector<Source> sources;
  std::vector<Place> places;
  bool wholeFiles = true;  ///< no file holds several sources
  bool certain = true;     ///< every source has a place, and none by mere order
};

/// Places tensors by their names, going over to the op that alone takes such a name. `files` are FILE or FILE:PART.
Opening planOpening(const Experiment& experiment, const std::vector<std::string>& files);

/// Whether the file holds several tensors, most of whose names mean nothing to any op.
bool isDump(const Experiment& experiment, const std::string& file);

/// Places the same sources anew, for `op`.
void placeSources(Opening& opening, const OpHandle& op);

/// For one input or output only.
Opening planOpening(const Experiment& experiment, const std::string& file, const Opening::Place& place);

void applyOpening(Experiment& experiment, const Opening& opening);

}  // namespace ulp::ui
