#include "engine/diagnose/diagnosis.hpp"

#include <ranges>

#include "engine/cpu/chunks.hpp"
#include "engine/diagnose/blame.hpp"
#include "engine/diagnose/matching.hpp"
#include "engine/diagnose/places.hpp"
#include "engine/diagnose/semblance.hpp"
#include "engine/diagnose/triggers.hpp"

namespace ulp {
namespace {

using Evidence = Match::Evidence;

constexpr int64_t fewestToName = 8;

constexpr int64_t timesLarger = 2;
constexpr size_t mostTied = 2;  // beside the first

/// "y, dq and dv".
std::string listed(std::vector<std::string> words) {
  const std::string last = words.back();
  words.pop_back();
  return words.empty() ? last : joined(words) + " and " + last;
}

size_t largestWrongOutput(const RunResult& result) {
  size_t largest = result.culpritOutput;
  for (size_t output = 0; output < result.outputs.size(); ++output) {
    if (result.outputs[output] && result.tallies[output].verdict == Verdict::Wrong &&
        result.outputs[output].size() > result.outputs[largest].size())
      largest = output;
  }
  return largest;
}

std::string describeOutputs(const RunResult& result) {
  std::array<std::vector<std::string>, 2> names;
  for (size_t output = 0; output < result.outputs.size(); ++output) {
    if (result.outputs[output] || result.misshapen.contains(output))
      names.at(result.tallies[output].verdict > Verdict::Imprecise ? 1 : 0)
          .push_back(result.setting->reference.outputs()[output].name);
  }
  const auto& [right, wrong] = names;
  if (right.empty()) return wrong.size() > 1 ? fmt::format("None of {} is right.", listed(wrong)) : "";
  return fmt::format("Your {} {} right, and {} {} not.", listed(right), right.size() > 1 ? "are" : "is", listed(wrong),
                     wrong.size() > 1 ? "are" : "is");
}

std::vector<std::string> signsOf(const RunResult& result, const std::stop_token& stop) {
  const Problem& problem = result.setting->problem;
  std::vector<std::string> signs;
  try {
    const ErrorField field = errorFieldOf(result, result.culpritOutput, stop);
    signs.push_back(describeValues(field, problem, result.setting->reference.outputs()[result.culpritOutput].name));
    signs.push_back(describeTrigger(field, problem, stop));
    signs.push_back(describePlaces(field, problem, stop));
  } catch (const Error&) {  // it is past the memory at hand, and the verdict stands without them
  }
  std::erase(signs, "");
  return signs;
}

/// What went wrong in the match's own steps, at the output's worst element.
std::string causeIn(const Match& match, const RunResult& result, const std::stop_token& stop) {
  const Problem& problem = result.setting->problem;
  try {
    const Recipe recipe = recipeOf(*problem.op, match.run);
    const Program program =
        compile(problem, recipe, settle(match.run.arithmetic, recipe, result.setting->reference.storage()));
    return findCause(problem, program, {}, result.culpritOutput, result.tallies[result.culpritOutput].culprit, stop)
        .text;
  } catch (const Error&) {
    return "";
  }
}

/// A recipe says nothing of itself but what its steps did. Recipes that did the same as an earlier match add nothing.
void addCauses(RunResult& result, const std::stop_token& stop) {
  std::vector<std::string> causes;
  for (Match& match : result.matches) {
    const bool isTraced = match.isRecipe || (match.evidence == Evidence::Specials &&
                                             !std::isfinite(result.tallies[result.culpritOutput].culprit.got));
    const std::string cause = isTraced ? causeIn(match, result, stop) : "";
    if (match.isRecipe && !causes.empty() && (result.matches[0].isRecipe || std::ranges::contains(causes, cause)))
      match.isTied = false;
    causes.push_back(cause);
    if (!cause.empty()) match.detail += (match.isRecipe ? "" : "; ") + cause;
    if (match.detail.empty()) match.detail = "its steps give the same values";
  }
}

std::string describeTies(const RunResult& result, const Lineup& lineup) {
  const Match& best = result.matches[0];
  const auto others = result.matches | std::views::drop(1) | std::views::filter(&Match::isTied) |
                      std::views::take(mostTied) | std::ranges::to<std::vector>();
  if (others.empty()) return "";
  const std::string text =
      fmt::format(" {} fit{} as well",
                  listed(others | std::views::transform([](const Match& match) { return '"' + match.name + '"'; }) |
                         std::ranges::to<std::vector>()),
                  others.size() == 1 ? "s" : "");
  const std::string& x = result.setting->problem.op->inputs[0].name;
  for (const char* change :
       {"{0} + 200", "{0} - 200", "{0} * 100", "{0} / 1000", "{0} + position({0})", "abs({0})", "abs({0}) + 200"}) {
    const std::string input = fmt::format(fmt::runtime(change), x);
    if (lineup.tellsApart(fmt::format("{} = {}", x, input), best.run, others[0].run))
      return fmt::format("{}; the input {} would tell {} apart.", text, input,
                         others.size() == 1 ? "them" : "the first two");
  }
  return text + ", and no change to the values of the input was found that tells them apart.";
}

/// Where the op has no agreed value, what counts is who else answers so.
std::string agreeingLibraries(const RunResult& result) {
  if (result.verdict != Verdict::Convention) return "";
  std::vector<std::string> names;
  for (const Recipe& recipe : result.setting->problem.op->recipes) {
    const auto match = std::ranges::find(result.matches, recipe.name, &Match::name);
    if (recipe.kind == Recipe::Kind::Model && match != result.matches.end() && match->exact())
      names.push_back(recipe.name);
  }
  if (names.empty()) return "";
  const Tally& tally = result.tallies[result.culpritOutput];
  return fmt::format("Libraries differ here: the reference gives {}, and your answer is that of {}.",
                     trueDecimal(result.storageOf(result.culpritOutput), tally.culprit.truth), joined(names));
}

std::string describeConvention(const RunResult& result) {
  const DType storage = result.storageOf(result.culpritOutput);
  if (result.verdict == Verdict::Convention &&
      std::abs(result.tallies[result.culpritOutput].culprit.got) == formatOf(storage).largest)
    return fmt::format("It saturates at the largest {}, where the reference overflows; libraries do either.",
                       nameOf(storage));
  return agreeingLibraries(result);
}

std::string describeMatch(const Match& match) {
  constexpr std::array verbs{"It matches", "Its NaNs and infinities are those of", "It resembles"};
  return fmt::format("{} \"{}\": {}.", verbs.at(static_cast<size_t>(match.evidence)), match.name, match.detail);
}

/// NumPy has no bf16, so such outputs often come widened.
std::string narrowerDtypeNote(const Tensor& got, DType storage) {
  Chunk values;
  const int64_t count = std::min(got.size(), chunkLength);
  readChunk(got, 0, count, values.data());
  const auto fits = [&](DType dtype) {
    return std::all_of(values.begin(), values.begin() + count,
                       [=](double value) { return sameValue(roundTo(dtype, value), value); });
  };
  if (isNarrow(storage) || count < 8 || fits(DType::E5M2)) return "";
  for (const DType dtype : {DType::BF16, DType::F16}) {
    if (fits(dtype)) return fmt::format("Its values fit {}; if that is your dtype, choose it.", nameOf(dtype));
  }
  return "";
}

}  // namespace

std::string diagnose(RunResult& result, const std::stop_token& stop) {
  const Setting& setting = *result.setting;
  const size_t output = result.culpritOutput;
  std::optional<Lineup> lineup(std::in_place, result, output, stop);
  if (!result.program) result.matches = findMatches(result, *lineup, stop);
  // A few numbers, as a loss is, cannot single a fault out. The gradient may.
  if (const size_t other = largestWrongOutput(result);
      !result.program && result.matches.empty() &&
      result.outputs[other].size() >= timesLarger * result.outputs[output].size()) {
    result.matches = findMatches(result, lineup.emplace(result, other, stop), stop);
    std::erase_if(result.matches, [](const Match& match) { return match.isRecipe; });
  }
  // The judge has looked at more of the output than a replay does, and can see a fainter fault.
  if (const auto& rival = result.tallies[output].rival;
      rival && (result.matches.empty() || !result.matches[0].exact())) {
    Suspect suspect = suspectsFor(setting.problem, setting.reference.storage()).at(rival->number);
    if (suspect.resized) suspect = suspect.resized(rival->multiple);
    result.matches = {{suspect.name, suspect.detail, suspect.run, 1}};
  }
  // An output that is not wrong gets no fault's name from a disputed case, or from a few last bits.
  if (result.verdict == Verdict::Convention ||
      (result.verdict == Verdict::Imprecise && result.tallies[output].offenders < fewestToName &&
       !result.tallies[output].failedTest))
    std::erase_if(result.matches, [](const Match& match) { return !match.isRecipe; });
  addCauses(result, stop);
  if (result.verdict == Verdict::Imprecise) return "";
  if (std::string text = describeConvention(result); !text.empty()) return text;

  result.signs = signsOf(result, stop);
  std::vector<std::string> sentences{describeOutputs(result)};
  if (!result.matches.empty()) sentences.push_back(describeMatch(result.matches[0]) + describeTies(result, *lineup));
  sentences.append_range(result.signs);
  if (result.matches.empty() && result.signs.empty())
    sentences.emplace_back("No listed recipe or known fault reproduces this.");
  if (!result.program) sentences.push_back(narrowerDtypeNote(result.outputs[output], result.storageOf(output)));
  std::erase(sentences, "");
  return joined(sentences, " ");
}

}  // namespace ulp
