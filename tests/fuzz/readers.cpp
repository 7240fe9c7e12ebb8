// A libFuzzer target for each parser that we wrote. The first byte chooses one; only an Error may come of bad input.

#include <unistd.h>

#include <fstream>

#include "engine/analysis/experiment_file.hpp"
#include "engine/io/literal.hpp"
#include "engine/io/tensor_file.hpp"

using namespace ulp;

namespace {

std::filesystem::path fileOf(std::string_view bytes, std::string_view extension) {
  auto path = std::filesystem::temp_directory_path() / fmt::format("ulpscope-fuzz-{}{}", getpid(), extension);
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

void compileFormula(std::string_view text) {
  const Tensor values(DType::F32, {2, 3}, {1, 2, 3, 4, 5, 6});
  const Problem problem{&opNamed("custom"), {{"x", values}, {"dy", Tensor(DType::F32, {}, {1})}}};
  const Recipe recipe = recipeOf(*problem.op, {.formula = std::string(text)});
  const Program program = compile(problem, recipe, settle({}, recipe, DType::F32));
  makePlan(wantedOf(program), program.arithmetic);
}

void readEveryTensor(const std::filesystem::path& path) {
  for (const TensorEntry& entry : listTensors(path)) readTensor(path, entry.name);
  readTensor(path);
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size == 0) return 0;
  const std::string_view bytes(reinterpret_cast<const char*>(data) + 1, size - 1);
  try {
    switch (data[0]) {
      case 'f': compileFormula(bytes); break;
      case 't': parseText(bytes); break;
      case 'n': readEveryTensor(fileOf(bytes, ".npy")); break;
      case 's': readEveryTensor(fileOf(bytes, ".safetensors")); break;
      case 'j': readEveryTensor(fileOf(bytes, ".json")); break;
      case 'e': openExperiment(fileOf(bytes, ".ulpscope")); break;
      default: return -1;
    }
  } catch (const Error&) {
    return 0;
  }
  return 0;
}
