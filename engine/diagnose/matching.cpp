#include "engine/diagnose/matching.hpp"

#include <ranges>
#include <set>

#include "engine/cpu/threads.hpp"

namespace ulp {
namespace {

using Evidence = Match::Evidence;

constexpr double gainOverBase = 0.9;       // a fault explains nothing unless it shrinks its recipe's distance to this
constexpr double textbookHeadStart = 0.5;  // of the distance, since the textbook form is the likelier
constexpr double fittedHandicap = 1.25;    // a fault of a known size is the better explanation
constexpr double wholeShare = 0.99;  // of the disputed elements; a recipe that gives them leaves a fault little to add
constexpr double tie = 1.1;
constexpr double clearGap = 0.5;        // in distance
constexpr double leastDistance = 0.01;  // nearer than this, chance decides

/// Whether a plain multiple of the true values explains the output better than a suspect does. A gradient that is one
/// says nothing of where the factor came in, so there a fault of any size must be clearly the better.
bool isOutdone(const Fit& fit, const Fit& multiple, bool mustBeBetter) {
  if (multiple.evidence != Evidence::Digits) return false;
  return fit.evidence != Evidence::Digits ||
         fit.distance > (mustBeBetter ? multiple.distance / tie - leastDistance : multiple.distance + clearGap);
}

/// Sets the size of each fault that has one to be fitted.
std::vector<Fit> fitsOf(std::vector<Suspect>& suspects, const Lineup& lineup) {
  // A fault of logic need fit in one recipe only. Where replays are costly, only one that it takes hold in is tried.
  std::map<std::pair<size_t, size_t>, std::vector<size_t>> twins;
  for (size_t index = 0; index < suspects.size(); ++index)
    twins[suspects[index].isLogic || (lineup.isCostly() && !suspects[index].base.empty()) ? suspects[index].variant
                                                                                          : std::pair(SIZE_MAX, index)]
        .push_back(index);
  const auto groups = std::views::values(twins) | std::ranges::to<std::vector>();
  std::vector<Fit> fits(suspects.size());
  parallelFor(std::ssize(groups), 1, [&](int64_t begin, int64_t end) {
    for (const std::vector<size_t>& group : std::span(groups).subspan(begin, end - begin)) {
      for (const size_t index : std::views::reverse(group)) {  // `stable` comes first, and is the slowest
        const Lineup::Glance glance = lineup.glanceAt(suspects[index]);
        if (glance == Lineup::Glance::RuledOut && (suspects[index].misreads || lineup.isCostly())) break;
        if (glance != Lineup::Glance::MayFit) continue;
        if (suspects[index].resized) suspects[index] = lineup.fitted(suspects[index]);
        fits[index] = lineup.fitOf(suspects[index]);
        if (fits[index].evidence || lineup.isCostly()) break;
      }
    }
  });
  return fits;
}

}  // namespace

std::vector<Match> findMatches(const RunResult& result, const Lineup& lineup, const std::stop_token& stop) {
  const Problem& problem = result.setting->problem;
  const DType storage = result.setting->reference.storage();
  std::vector<Suspect> suspects = suspectsFor(problem, storage);
  // An output that is not wrong has no fault of logic, and no mere likeness should give it a bad name.
  const bool isSound = result.verdict == Verdict::Imprecise;
  std::erase_if(suspects,
                [=](const Suspect& suspect) { return isSound && (suspect.isLogic || suspect.onlyWhenWrong); });
  const std::vector<Fit> fits = fitsOf(suspects, lineup);

  std::map<std::pair<std::string, bool>, Fit> unharmed;
  std::optional<Lineup> rightResult;
  const bool isResultRight =
      result.outputs[0] && result.tallies[0].verdict <= Verdict::Imprecise && !isSound && result.outputs[0].size() > 0;
  const Fit multiple = lineup.fitOfMultiple();
  std::vector<size_t> order;
  for (size_t index = 0; index < suspects.size(); ++index) {
    const Suspect& suspect = suspects[index];
    const Fit& fit = fits[index];
    if (!fit.evidence || (isSound && fit.evidence == Evidence::Size)) continue;
    if (!isSound && isOutdone(fit, multiple, suspect.resized && isResultRight)) continue;
    const std::pair key(suspect.base, suspect.isLogic);
    if (!suspect.base.empty() && !unharmed.contains(key))
      unharmed[key] = lineup.fitOf({.run = plainRun(problem, suspect.base, storage),
                                    .isLogic = suspect.isLogic,
                                    .noisy = true,
                                    .makesSpecials = true});
    const Fit& plain = unharmed[key];
    if (plain.evidence && plain.evidence <= fit.evidence &&
        !(fit.evidence == Evidence::Digits &&
          fit.distance < gainOverBase * plain.distance - (plain.share > wholeShare ? clearGap : 0)))
      continue;
    // A kernel's backward pass may misread an input or round coarsely on its own, but it is the same function's.
    if (isResultRight && suspect.isLogic && !suspect.misreads) {
      if (!rightResult) rightResult.emplace(result, 0, stop);
      if (rightResult->refutes(suspect)) continue;
    }
    order.push_back(index);
  }
  const auto distanceOf = [&](size_t index) {
    const Suspect& suspect = suspects[index];
    const bool isTextbook = suspect.base.empty() && problem.op->recipe(suspect.name).kind == Recipe::Kind::Textbook;
    return (fits[index].distance + leastDistance) *
           (isTextbook && fits[index].evidence == Evidence::Size ? textbookHeadStart : 1) *
           (suspect.resized ? fittedHandicap : 1);
  };
  const auto rankOf = [&](size_t index) { return std::pair(fits[index].evidence, distanceOf(index)); };
  std::ranges::stable_sort(order, {}, rankOf);
  if (order.empty()) return {};
  // Among those that fit as well as the best, the likelier comes first.
  const auto [evidence, distance] = rankOf(order[0]);
  const auto isTied = [&](size_t index) { return rankOf(index) <= std::pair(evidence, tie * distance); };
  std::sort(order.begin(), std::ranges::find_if_not(order, isTied));

  // Many recipes make the same NaNs, and a fault says more of why.
  if (evidence == Evidence::Specials)
    std::ranges::stable_partition(order, [&](size_t index) { return !suspects[index].base.empty(); });

  std::vector<Match> matches;
  std::set<std::string> named;
  for (const size_t index : order) {
    const Suspect& suspect = suspects[index];
    if (fits[index].evidence == evidence && named.insert(suspect.name).second)
      matches.push_back({suspect.name, suspect.detail, suspect.run, fits[index].share, *evidence, isTied(index),
                         suspect.base.empty()});
  }
  return matches;
}

}  // namespace ulp
