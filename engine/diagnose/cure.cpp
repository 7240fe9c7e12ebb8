#include "engine/diagnose/cure.hpp"

#include <bit>
#include <ranges>

#include "engine/diagnose/cut.hpp"
#include "engine/diagnose/fewest.hpp"
#include "engine/diagnose/polynomial.hpp"
#include "engine/diagnose/rewrites.hpp"

namespace ulp {
namespace {

constexpr size_t mostWidened = 7;          // 2^7 subsets
constexpr int64_t heldElements = 1 << 24;  // in the outputs of the runs that are tried together

constexpr int64_t smallInput = 1 << 15;

/// Those of `trials` whose verdict is acceptable, and better than `toBeat`.
std::vector<Cure> tried(Experiment experiment, std::vector<Cure> trials, const RunResult& toBeat,
                        const std::stop_token& stop) {
  const auto batch = static_cast<size_t>(heldElements / (toBeat.outputs[0].size() + 1) + 1);

  for (size_t first = 0; first < trials.size(); first += batch) {
    experiment.runs.clear();
    for (size_t index = first; index < std::min(first + batch, trials.size()); ++index)
      experiment.runs.push_back(trials[index].run);
    size_t index = first;
    for (const RunResult& result : inspect(experiment, {.explain = false}, stop))
      trials[index++].verdict = result.ran() ? result.verdict : Verdict::Wrong;
  }
  std::erase_if(
      trials, [&](const Cure& trial) { return trial.verdict > Verdict::Imprecise || trial.verdict >= toBeat.verdict; });
  return trials;
}

std::vector<Cure> bestOf(std::vector<Cure> cures) {
  const auto isRounding = [](const Cure& cure) { return cure.verdict == Verdict::Rounding; };
  if (std::ranges::any_of(cures, isRounding)) std::erase_if(cures, std::not_fn(isRounding));
  return cures;
}

/// The recipe with the steps in `chosen`, a bit for each of `plain`, computed in `wide`.
Cure widened(const Run& run, const Recipe& recipe, const std::vector<const Statement*>& plain, unsigned chosen,
             DType wide) {
  Cure cure{"", run};
  std::vector<std::string> names;
  const std::string text = joined(recipe.statements, "\n", [&](const Statement& step) {
    const auto place = std::ranges::find(plain, &step) - plain.begin();
    if (place == std::ssize(plain) || (chosen >> place & 1U) == 0) return step.source;
    names.push_back(joined(step.targets));
    return fmt::format("{}: {} {}", names.back(), nameOf(wide), step.source.substr(step.source.find('=')));
  });
  cure.run.steps = Formula{text, run.listed()};
  cure.description = fmt::format("{} in {}", joined(names), nameOf(wide));
  return cure;
}

/// Only for a run that was told to add in a way that loses much.
std::vector<Cure> otherSums(const Run& run) {
  std::vector<Cure> trials;
  for (const SumOrder order : {SumOrder::Pairwise, SumOrder::Kahan}) {
    if (run.arithmetic.order != SumOrder::Sequential) break;
    trials.emplace_back(fmt::format("{} sums", sumOrderNames[order]), run).run.arithmetic.order = order;
  }
  if (run.arithmetic.accumulate && isNarrow(*run.arithmetic.accumulate))
    trials.emplace_back("sums in f32", run).run.arithmetic.accumulate = DType::F32;
  return trials;
}

std::vector<Cure> rewritesOf(const Run& run, const Recipe& recipe) {
  std::vector<Cure> trials;
  for (const Rewrite& rewrite : rewrites()) {
    if (const auto text = rewritten(recipe.statements, rewrite))
      trials.emplace_back(rewrite.name, run).run.steps = Formula{*text, run.listed()};
  }
  return trials;
}

/// A polynomial cancels near a root, unless it is written in powers of the distance from there. The root may be
/// the mean of all, or a round number near `worst`, the input at which the run failed.
std::vector<Cure> shiftsOf(const Run& run, const Recipe& recipe, double worst) {
  std::vector<Cure> trials;
  for (const Statement& step : recipe.statements) {
    const auto polynomial =
        step.targets.size() == 1 && step.dtype.empty() ? Polynomial::read(step.value) : std::nullopt;
    if (!polynomial) continue;
    std::vector<double> centres{polynomial->centre()};
    for (const int digits : {1, 2, 3}) centres.push_back(*parseNumber(fmt::format("{:.{}g}", worst, digits)));
    for (const double centre : centres) {
      if (centre == 0 || !std::isfinite(centre)) continue;
      const auto textOf = [&](const Statement& other) {
        return &other == &step ? step.targets[0] + " = " + polynomial->shiftedTo(centre) : other.source;
      };
      trials.emplace_back("powers of " + polynomial->distanceFrom(centre), run).run.steps =
          Formula{joined(recipe.statements, "\n", textOf), run.listed()};
    }
  }
  return trials;
}

/// Under an open op a formula is its own reference. So its y must also pass as that of the formula that it replaces.
bool keepsFunction(Experiment experiment, const Cure& cure, const RunResult& original, const std::stop_token& stop) {
  if (cure.run.steps == original.run.steps) return true;
  experiment.runs = {cure.run};
  const InputSpec y{.source = inspect(experiment, {.explain = false}, stop)[0].outputs[0], .hasOwnDtype = true};
  experiment.runs = {{original.run.steps, original.arithmetic, Recorded{{{"y", y}}}}};
  const RunResult judged = inspect(experiment, {.explain = false}, stop)[0];
  return judged.ran() && judged.verdict <= Verdict::Imprecise;
}

}  // namespace

std::vector<Cure> findCures(const Experiment& experiment, const RunResult& result, const std::stop_token& stop) {
  if (!result.program || result.verdict == Verdict::Rounding) return {};
  // Most trials fail, and do so on the worst slice alone. Only the others need the whole input.
  const Cut cut = cutAround(result.setting->problem, *result.arithmetic.storage, result.culpritOutput, *result.focus(),
                            smallInput, stop);
  Experiment whole = experiment;
  whole.axes = experimentOf(result.setting->problem).axes;  // a library's model may have wrapped them
  const auto best = [&](const std::vector<Cure>& trials) {
    const bool isCut = cut.problem.first().size() < result.setting->problem.first().size();
    const std::vector<Cure> hopeful = isCut ? tried(experimentOf(cut.problem), trials, result, stop) : trials;
    return bestOf(tried(whole, hopeful, result, stop));
  };
  const Op& op = *result.setting->problem.op;
  Run base = result.run;
  base.arithmetic = result.arithmetic;
  std::vector<Cure> trials;
  for (const Recipe& recipe : op.recipes) {
    if (recipe.kind == Recipe::Kind::Model || op.isOpen) continue;
    trials.push_back({recipe.name, base});
    trials.back().run.steps = recipe.name;
  }
  const Recipe recipe = recipeOf(op, base);
  trials.append_range(otherSums(base));
  if (base.formula() != nullptr) trials.append_range(rewritesOf(base, recipe));
  std::vector<Cure> cures = best(trials);
  if (const Tensor& x = result.setting->problem.first(); base.formula() != nullptr && *result.focus() < x.size())
    cures.append_range(best(shiftsOf(base, recipe, x.at(*result.focus()))) | std::views::take(1));
  if (op.isOpen) std::erase_if(cures, [&](const Cure& cure) { return !keepsFunction(whole, cure, result, stop); });
  if (result.arithmetic.compute == DType::F64) return cures;

  std::vector<const Statement*> plain;
  for (const Statement& step : recipe.statements) {
    const bool computes = !step.targets.empty() && step.value.kind != Syntax::Kind::Lambda;
    if (computes && step.dtype.empty() && plain.size() < mostWidened) plain.push_back(&step);
  }
  const DType wide = isNarrow(*result.arithmetic.compute) ? DType::F32 : DType::F64;
  for (const std::vector<unsigned>& subsets : subsetsBySize(plain.size())) {
    trials.clear();
    for (const unsigned chosen : subsets) trials.push_back(widened(base, recipe, plain, chosen, wide));
    if (const auto found = best(trials); !found.empty()) {
      cures.push_back(found[0]);
      break;
    }
  }
  return cures;
}

}  // namespace ulp
