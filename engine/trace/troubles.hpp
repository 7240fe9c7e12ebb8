#pragma once

#include "engine/trace/trace.hpp"

namespace ulp {

/// What is known of a node beyond its own figures.
struct Surroundings {
  std::vector<size_t> makers;         ///< the nodes that its inputs come from
  Summary inputs;                     ///< with the numbers among its arguments
  bool takesOutsideSpecials = false;  ///< NaN or +inf, in an input that no node made
  int64_t size = 0;
  int inputCount = 0;
  int64_t leastInputSize = 0;
  DType dtype = DType::F32;
  Summary shadow;
};

/// Decides which nodes are problems. Some are only suspects until later nodes show whether they did harm.
class Troubles {
 public:
  explicit Troubles(Trace& trace) : trace_(trace) {}

  /// Looks at the trace's newest node. Returns whether it is a problem, or may turn out to be one.
  bool add(const Surroundings& around);
  void conclude();

 private:
  struct Suspect {
    size_t node;
    Trace::Trouble trouble;
    std::string explanation;
    int64_t spread = 0;       ///< the size of tensor that lost digits must reach
    double level = 0;         ///< the drift under which they count as healed
    bool countsAtEnd = true;  ///< if its mark reaches a result of the model
  };
  struct Wake {
    double upstream = 0;           ///< the largest drift of the node and all that it comes from
    std::vector<size_t> suspects;  ///< whose marks its values still bear
    bool isEnd = true;             ///< no node reads it
  };

  void suspect(Suspect one);
  void follow(size_t number, const Surroundings& around, bool amplifies);
  void convict(const Suspect& one);

  Trace& trace_;
  std::vector<Wake> wakes_;
  std::vector<Suspect> suspects_;
};

}  // namespace ulp
