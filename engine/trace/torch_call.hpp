#pragma once

#include "engine/experiment/experiment.hpp"

namespace ulp {

/// One call of one of PyTorch's operators.
struct TorchCall {
  struct Operand {
    InputSpec spec;
    std::optional<size_t> maker;  ///< the node that last wrote to it
    [[nodiscard]] const Tensor& tensor() const { return std::get<Tensor>(spec.source); }
  };
  struct Result {
    Tensor got;     ///< null if it holds no floats
    Tensor shadow;  ///< what the model has here in f64, if that is known
  };

  std::string name;
  std::string module;
  bool isBackward = false;
  std::map<std::string, Operand> operands;
  std::map<std::string, std::string> words;  ///< the other arguments, as they would be typed
  std::vector<Result> results;
};

struct Translation {
  Experiment experiment;
  std::vector<size_t> results;  ///< those that it judges
};

/// The call as a recorded run of the first op that has a form for it.
std::optional<Translation> translate(const TorchCall& call, const Catalog& catalog);

}  // namespace ulp
