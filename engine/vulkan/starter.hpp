#pragma once

#include <map>

#include "engine/graph/plan.hpp"

namespace ulp {

inline constexpr const char* notByRows = "a shader to start from can be written only for steps that work row by row";

/// A plan for a matrix, with the names of its buffers.
struct RowPlan {
  Plan plan;
  int64_t columns;
  std::map<int, std::string> names;
};

struct Starter {
  std::string shader;
  std::string library;                ///< which the shader includes
  std::vector<std::string> bindings;  ///< the tensors' names, in order
};

/// A shader for people to read and change, which takes rows of any length. The plans are of one recipe on two shapes,
/// and so show which constants are the length. Throws an Error unless the recipe works row by row.
Starter starterFor(const RowPlan& first, const RowPlan& second, const std::string& title,
                   const std::string& libraryName);

}  // namespace ulp
