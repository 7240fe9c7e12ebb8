// A libFuzzer target for each parser that we wrote, which the environment's PARSER names. Only an Error may come of bad
// input.

#include <unistd.h>

#include <fstream>

#include "engine/cpu/executor.hpp"
#include "engine/experiment/experiment_file.hpp"
#include "engine/io/literal.hpp"
#include "engine/io/plain_text.hpp"
#include "engine/io/table.hpp"
#include "engine/io/tensor_file.hpp"
#include "engine/subject/computed.hpp"

using namespace ulp;

namespace {

std::filesystem::path fileOf(std::string_view bytes, std::string_view extension) {
  auto path = std::filesystem::temp_directory_path() / fmt::format("ulpscope-fuzz-{}.{}", getpid(), extension);
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

void runFormula(std::string_view text) {
  const Tensor values(DType::F32, {2, 3}, {1, 2, 3, 4, 5, 6});
  const Problem problem{"custom", {{"x", values}, {"dy", Tensor(DType::F32, {}, {1})}}, {-1}};
  const Recipe recipe = recipeOf(*problem.op, {Formula{std::string(text)}});
  const Program program = compile(problem, recipe, settle({}, recipe, DType::F32));
  const Plan plan = makePlan(wantedOf(program), program.arithmetic);
  const auto isQuick = [](const Stage& stage) { return stage.slices() * stage.length() < 10'000; };
  const auto isSmall = [](const Buffer& buffer) { return buffer.size < 10'000; };
  if (std::ranges::all_of(plan.stages, isQuick) && std::ranges::all_of(plan.buffers, isSmall))
    prepareOnCpu(wantedOf(program), program.arithmetic)->run({});
}

void parse(std::string_view parser, std::string_view bytes) {
  if (parser == "formula") {
    runFormula(bytes);
  } else if (parser == "literal") {
    parseText(bytes);
  } else if (parser == "table") {
    parseTable(plainText(bytes));
  } else if (parser == "ulpscope") {
    openExperiment(fileOf(bytes, parser));
  } else {
    const std::filesystem::path path = fileOf(bytes, parser);
    for (const TensorEntry& entry : listTensors(path)) readTensor(path, entry.name);
    readTensor(path);
  }
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    parse(std::getenv("PARSER"), {reinterpret_cast<const char*>(data), size});
  } catch (const Error&) {
    return 0;
  }
  return 0;
}
