// Takes the arguments of `ulpscope-cli run`, and prints its ms.compute without spending time on the inspection.

#include "app/options.hpp"
#include "engine/subject/computed.hpp"
#include "engine/tensor/stopwatch.hpp"

using namespace ulp;

int main(int argc, char** argv) {
  const Experiment experiment = parseCommand({argv + 1, argv + argc}).experiment;
  const Run& run = experiment.runs[0];
  const Recipe recipe = recipeOf(*experiment.op, run);
  const Arithmetic arithmetic = settle(run.arithmetic, recipe, defaultStorage(experiment));
  Problem problem = makeProblem(experiment, *arithmetic.storage);
  addSeed(problem, experiment, *arithmetic.storage);
  const auto executable = prepare(wantedOf(compile(problem, recipe, arithmetic)), arithmetic, *run.computed());
  executable->run({});
  std::vector<double> times;
  for (const Stopwatch total; times.size() < 3 || total.ms() < 40;) times.push_back(executable->run({}).computeMs);
  std::ranges::sort(times);
  fmt::print("{}\n", times[times.size() / 2]);
}
