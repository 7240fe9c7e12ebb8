#pragma once

#include <nlohmann/json.hpp>

#include "engine/io/integer_type.hpp"
#include "engine/judge/result.hpp"

namespace ulp {

using Json = nlohmann::ordered_json;

/// An answer for people and for scripts. docs/cli.md lists the keys.
struct Report {
  std::string text;
  Json json;
  int exitCode = 0;
};

Report describeTensor(const std::string& name, const Tensor& tensor, std::optional<IntegerType> integers = {});

/// The keys `max_ulp` and `max_ulp_at_most`, which differ only if the reference could not settle the figure.
Json jsonOf(const LargestError& largest);

/// The verdict, its explanation and what was run.
Report headlineOf(const RunResult& result);

/// Adds each output's range and errors.
void addOutputs(Report& report, const RunResult& result);

}  // namespace ulp
