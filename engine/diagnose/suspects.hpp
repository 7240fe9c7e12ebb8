#pragma once

#include "engine/experiment/experiment.hpp"
#include "engine/judge/verdict.hpp"

namespace ulp {

/// One way in which a kernel may have computed the op.
struct Suspect {
  std::string name;
  std::string detail;
  Run run;
  std::string base;        ///< the recipe that a fault was planted in; empty if this is a listed recipe
  bool isLogic = false;    ///< it is another function, however exactly it is computed
  bool noisy = false;      ///< its errors hang on the order of roundings, so another kernel's would only resemble them
  bool unwritten = false;  ///< its NaNs stand for whatever the output's memory held
  bool makesSpecials = false;         ///< it is known for making NaN or infinity
  bool misreads = false;              ///< it reads one input wrongly
  bool onlyWhenWrong = false;         ///< it is no rival, and no name for an output that is merely imprecise
  std::pair<size_t, size_t> variant;  ///< the fault's number and its variant's, which are alike in every base
  std::function<Suspect(double multiple)> resized;  ///< if the fault's size is to be fitted
};

/// A run of the recipe `base`, with no fault planted in it.
Run plainRun(const Problem& problem, const std::string& base, DType storage);

/// The op's recipes, and each fault of resources/faults.toml in each usual recipe. Many will not fit the problem, and
/// say so when they are compiled. Likelier ones come first.

std::vector<Suspect> suspectsFor(const Problem& problem, DType storage);

/// The suspects whose fault is one of logic, each by its number among `suspectsFor`.
std::vector<Rival> rivalsOf(const Setting& setting, size_t output);

}  // namespace ulp
