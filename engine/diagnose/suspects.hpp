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
  bool isFitted = false;
};

/// A run of the recipe `base`, with no fault planted in it.
Run plainRun(const Problem& problem, const std::string& base, DType storage);

/// The op's recipes, and each fault of resources/faults.toml in each usual recipe. Many will not fit the problem, and
/// say so when they are compiled. Likelier ones come first.
/// Faults whose size is fitted to an output have `multiple` times their usual one.
std::vector<Suspect> suspectsFor(const Problem& problem, DType storage, double multiple = 1);

/// The suspects whose fault is one of logic, each by its number among `suspectsFor`.
std::vector<Rival> rivalsOf(const Setting& setting, size_t output);

}  // namespace ulp
