#include "engine/judge/closer_look.hpp"

#include "engine/cpu/threads.hpp"
#include "engine/judge/reenactment.hpp"
#include "engine/judge/rivals.hpp"

namespace ulp {
namespace {

using Grants = std::vector<Grant>;
using Form = Grant::Form;
using Tip = Reenactment::Tip;

constexpr double lesserWeight = 0.25;
// Steps are witnessed one by one, but a step after a rounded one is often exact. So smaller errors are evidence too.
constexpr double leastEvidence = 0.4;
constexpr double budgetsAtZero = 1000;  // the cap where all true values are 0, as for the variance of a constant
constexpr size_t mostScored = 4096;
constexpr size_t largePart = 8192;
// A shortcut is ruled out if the errors are this much less likely with it, as a logarithm: about 1 in 160,000.
constexpr double ruledOut = 12;
constexpr double mostFromSlice = 3;
// Reenacted steps that take away this share of the misfit of so many slices are kept for sure.
constexpr double evidentShare = 0.25;
constexpr int32_t evidentSlices = 8;
constexpr double nearlyAsGood = 0.7;  // as a share of the best gain in likelihood

class Examiner {
 public:
  Examiner(const Budget& budget, const std::vector<Shortcut>& shortcuts, const Part& part, const std::stop_token& stop)
      : budget_(budget),
        shortcuts_(shortcuts),
        part_(part),
        stop_(stop),
        sound_(part.size()),
        spreads_(shortcuts.size()),
        offersAll_(budget.candidate().own || budget.output().name != "y") {}

  CloserLook examine(const Grants& granted, bool triesRivals) {
    // Witnesses could not mend a NaN, and are not needed if no finite element is in doubt.
    const bool isWrong = std::ranges::contains(part_.outright, Verdict::Wrong);
    if (isWrong || (!triesRivals && elementsFit({}))) return conclude({}, isWrong);
    // Beside a shortcut that other parts showed, the budget's own share hardly counts.
    if (!granted.empty() && fits(granted)) return conclude(granted);

    sound_ = budget_.spreadOn(part_, stop_);
    std::optional<WholeTest> refusal;
    Grants grants;
    const bool eachFits = elementsFit({});
    if (auto look = eachFits ? std::nullopt : pastEveryCap()) return *std::move(look);
    if (eachFits) refusal = testsWith({}).firstFailure();
    if (!eachFits || refusal) grants = explanation(granted);
    CloserLook look = conclude(grants);
    if (look.verdict == Verdict::Wrong) return look;
    const WholeTests tests = testsWith(grants);
    const Alibi byShortcut = [&](const Numbers& shift, Likeness needed) {
      for (size_t shortcut = 0; shortcut < shortcuts_.size(); ++shortcut) {
        if (isOnOffer(shortcut) && tests.couldMake(spreadOf(shortcut), shift, needed)) return true;
      }
      // Equal values are rounded alike, so plain roundings may have a fault's pattern too.
      return tests.couldMake(sound_, shift, Likeness::Reach);
    };
    if (auto rival = triesRivals ? findRival(budget_, part_, tests, byShortcut, stop_) : std::nullopt) {
      look.rival = rival->first;
      blame(look, Verdict::Wrong, std::move(rival->second));
    } else if (auto failure = grants.empty() ? refusal : tests.firstFailure()) {
      blame(look, Verdict::Wrong, std::move(*failure));
    } else if (refusal && look.verdict == Verdict::Rounding) {
      blame(look, Verdict::Imprecise, std::move(*refusal));
    }
    return look;
  }

  Numbers allowance(const Grants& grants) {
    sound_ = budget_.spreadOn(part_, stop_);
    return allowanceWith(grants);
  }

 private:
  Spread spreadWith(const Grants& grants) {
    Spread all = sound_;
    Reenactment::Steps reenacted;
    for (const auto& [shortcut, form] : grants) {
      if (form == Form::Reenacted) {
        reenacted.push_back(shortcut);
      } else {
        all.add(spreadOf(shortcut), form == Form::Lesser ? lesserWeight : 1);
      }
    }
    std::ranges::sort(reenacted);
    if (!reenacted.empty()) all.add(reenactment().spreadOf(reenacted));
    return all;
  }

  Reenactment& reenactment() {
    if (!reenactment_) reenactment_.emplace(budget_, shortcuts_, part_, stop_);
    return *reenactment_;
  }

  [[nodiscard]] bool isOnOffer(size_t shortcut) const { return offersAll_ || !shortcuts_[shortcut].isAlike; }

  const Spread& spreadOf(size_t shortcut) {
    if (!spreads_[shortcut]) spreads_[shortcut] = shortcuts_[shortcut].spreadOn(part_, stop_);
    return *spreads_[shortcut];
  }

  WholeTests testsWith(const Grants& grants) {
    const double parts = static_cast<double>(budget_.candidate().got.size()) / static_cast<double>(part_.size());
    return {part_, sound_, spreadWith(grants),
            3 * parts * (1 + std::min<double>(part_.slices, static_cast<double>(part_.size()) / 8))};
  }

  /// In the part's units. Where slices are single elements, or the op has none, the part's size stands in.
  [[nodiscard]] Numbers caps() const {
    Numbers largest(part_.slices);
    double least = 0;
    for (size_t index = 0; index < part_.size(); ++index) {
      const double size = part_.counts[index] != 0 ? std::abs(part_.truth[index]) : 0;
      largest[part_.slice[index]] = std::max(largest[part_.slice[index]], size);
      least += size / static_cast<double>(part_.size());
    }
    if (budget_.setting().problem.op->axes == AxisUse::None) least = std::ranges::max(largest);
    Numbers caps;
    for (size_t index = 0; index < part_.size(); ++index) {
      const double size = std::max(largest[part_.slice[index]], least) / part_.unit(index);
      caps.push_back(size > 0 ? capShare * size : budgetsAtZero * budget_.at(part_, sound_, index));
    }
    return caps;
  }

  /// The most that each element may be off, on the side that it is.
  Numbers allowanceWith(const Grants& grants) {
    const Spread all = spreadWith(grants);
    const bool isCapped =
        std::ranges::any_of(grants, [&](const Grant& grant) { return shortcuts_[grant.shortcut].isCapped; });
    const Numbers cap = isCapped ? caps() : Numbers(part_.size(), infinity);
    Numbers allowed(part_.size());
    for (size_t index = 0; index < part_.size(); ++index) {
      const double shift = part_.error[index] < 0 ? -all.centre[index] : all.centre[index];
      const double budget = budget_.at(part_, sound_, index);
      const double more = shift + budget_.reachOf(all, index) - budget_.reachOf(sound_, index);
      allowed[index] =
          grants.empty() ? budget : std::max(budget, std::min(budget + more, part_.ulp[index] / 2 + cap[index]));
    }
    return allowed;
  }

  bool elementsFit(const Grants& grants) {
    return std::ranges::equal(part_.error, allowanceWith(grants),
                              [](double error, double allowed) { return std::abs(error) <= allowed; });
  }

  bool fits(const Grants& grants) { return elementsFit(grants) && !testsWith(grants).firstFailure(); }

  /// How unlikely each slice's errors are with one more shortcut, as a logarithm. The tails are those of Student's
  /// distribution with three degrees of freedom, so that one large error cannot make a case for a shortcut that others
  /// do not show.
  Numbers surprisesWith(const Spread& sofar, const Spread* more, double weight) const {
    Numbers surprises(part_.slices);
    for (size_t index = 0, step = (part_.size() / mostScored) | 1U; index < part_.size(); index += step) {
      if (part_.counts[index] == 0) continue;
      const double variance =
          storedVariance(part_, sofar, index) + (more != nullptr ? more->variance[index] * weight * weight : 0);
      const double residue =
          part_.error[index] - sofar.centre[index] - (more != nullptr ? more->centre[index] * weight : 0);
      surprises[part_.slice[index]] += 2 * std::log(variance + residue * residue / 3) - 1.5 * std::log(variance);
    }
    return surprises;
  }

  struct Gain {
    double total = 0;
    double votes = 0;  ///< with a limit to what one slice counts, since all its errors may come of one rounding
  };
  Gain gainOver(const Numbers& before, const Spread& sofar, const Spread& more, double weight) const {
    const Numbers after = surprisesWith(sofar, &more, weight);
    Gain gain;
    for (size_t slice = 0; slice < after.size(); ++slice) {
      gain.total += before[slice] - after[slice];
      gain.votes += std::clamp(before[slice] - after[slice], -mostFromSlice, mostFromSlice);
    }
    return gain;
  }

  /// The shortcuts that the errors do not rule out beside `grants`, likeliest first.
  Grants plausibleBeside(const Grants& grants, bool dearToo) {
    parallelFor(std::ssize(shortcuts_), 1, [&](int64_t begin, int64_t end) {
      for (int64_t shortcut = begin; shortcut < end; ++shortcut) {
        if (isOnOffer(shortcut) && (dearToo || !shortcuts_[shortcut].isDear)) spreadOf(shortcut);
      }
    });
    const Spread sofar = spreadWith(grants);
    const Numbers before = surprisesWith(sofar, nullptr, 0);
    std::vector<std::pair<double, Grant>> gains;
    for (size_t shortcut = 0; shortcut < shortcuts_.size(); ++shortcut) {
      for (const bool lesser : {false, true}) {
        const Grant grant{shortcut, lesser ? Form::Lesser : Form::Whole};
        const bool taken = std::ranges::count(grants, grant) + std::ranges::contains(grants, Grant{shortcut});
        if (!spreads_[shortcut] || taken || (lesser && shortcuts_[shortcut].lesserForm.empty())) continue;
        const auto gainAt = [&](double share) {
          return gainOver(before, sofar, *spreads_[shortcut], share * (lesser ? lesserWeight : 1));
        };
        const Gain gain = shortcuts_[shortcut].lesserForm.empty() && shortcuts_[shortcut].kept.empty()
                              ? gainAt(1)
                              : std::ranges::max(gainAt(1), gainAt(leastEvidence), {}, &Gain::total);
        const bool isVotedFor = !shortcuts_[shortcut].kept.empty() && gain.votes > 0;
        if (shortcuts_[shortcut].isUsual || isVotedFor || gain.total > (shortcuts_[shortcut].isPlain ? 0 : -ruledOut))
          gains.emplace_back(gain.total, grant);
      }
    }
    double best = 0;
    for (const auto& entry : gains) best = std::max(best, entry.first);
    // Several shortcuts may leave much the same errors, and then the commoner, which is listed first, is the likelier.
    std::ranges::stable_sort(gains, std::greater(),
                             [=](const auto& entry) { return std::min(entry.first, nearlyAsGood * best); });
    Grants plausible;
    for (const auto& entry : gains) plausible.push_back(entry.second);
    return plausible;
  }

  static Grants with(Grants grants, const Grant& more) {
    grants.push_back(more);
    return grants;
  }

  /// Those of `grants` without which the part would not fit.
  Grants pruned(Grants grants) {
    for (size_t index = grants.size(); grants.size() > 1 && index-- > 0;) {
      Grants fewer = grants;
      fewer.erase(fewer.begin() + static_cast<int64_t>(index));
      if (fits(fewer)) grants = fewer;
    }
    return grants;
  }

  Grants withReenacted(Grants grants, Tip tip) {
    for (const size_t step : reenactment().nearest(tip)) grants.push_back({step, Form::Reenacted});
    return grants;
  }

  /// Trying the shortcuts of a narrow dtype on a large part takes seconds. That can be spared if an error is past their
  /// cap, and those that have no cap fall short too. Lesser errors then stay unexamined.
  std::optional<CloserLook> pastEveryCap() {
    if (!isNarrow(budget_.candidate().storage) || part_.size() < largePart) return std::nullopt;
    Numbers allowed = caps();
    for (size_t index = 0; index < part_.size(); ++index)
      allowed[index] = std::max(budget_.at(part_, sound_, index), part_.ulp[index] / 2 + allowed[index]);
    const auto isWithin = [](double error, double most) { return std::abs(error) <= most; };
    if (std::ranges::equal(part_.error, allowed, isWithin)) return std::nullopt;
    Grants uncapped;
    for (size_t shortcut = 0; shortcut < shortcuts_.size(); ++shortcut) {
      if (!shortcuts_[shortcut].isCapped) uncapped.push_back({shortcut});
    }
    if (mayFit(uncapped)) return std::nullopt;
    CloserLook look = concludeWith(allowed);
    std::ranges::replace(look.grades, static_cast<uint8_t>(Verdict::Imprecise), Tally::unexamined);
    return look;
  }

  /// The shortcuts that make the part fit; or, if none do, those that came nearest.
  Grants explanation(Grants grants) {
    std::erase_if(grants, [](const Grant& grant) { return grant.form == Form::Reenacted; });
    for (size_t shortcut = 0; shortcut < shortcuts_.size(); ++shortcut) {
      if (shortcuts_[shortcut].isKnown && !std::ranges::contains(grants, Grant{shortcut})) grants.push_back({shortcut});
    }
    if (!grants.empty() && fits(grants)) return grants;
    if (std::ranges::all_of(shortcuts_, [](const Shortcut& one) { return one.kept.empty(); })) return grown(grants);
    const Grants reenacted = withReenacted(grants, Tip::None);
    if (reenacted != grants && fits(reenacted)) return pruned(reenacted);
    Grants witnessed = grown(grants);
    if (fits(witnessed)) return witnessed;
    Grants tried = grants;
    for (const Tip tip : {Tip::None, Tip::Inward, Tip::Outward}) {
      const Grants start = withReenacted(grants, tip);
      if (start == std::exchange(tried, start) || start == grants) continue;
      if (fits(start)) return pruned(start);
      if (Grants both = grown(start); fits(both)) return both;
    }
    const double left = reenactment().misfit(reenactment().nearest(Tip::None), Tip::None);
    if (offersAll_ || part_.slices < evidentSlices || left > (1 - evidentShare) * reenactment().misfit({}, Tip::None))
      return witnessed;
    offersAll_ = true;
    return grown(grants);
  }

  /// Adds the likeliest shortcut until the part fits, or until none is left that the errors allow.
  Grants grown(const Grants& start) {
    Grants grants;
    for (const bool dearToo : {false, true}) {
      if (dearToo && std::ranges::none_of(shortcuts_, &Shortcut::isDear)) break;
      grants = start;
      for (Grants next = plausibleBeside(grants, dearToo); !next.empty(); next = plausibleBeside(grants, dearToo)) {
        // Where all of them together fall short, there is no need to try each.
        Grants all = grants;
        all.insert(all.end(), next.begin(), next.end());
        if (!mayFit(all)) {
          grants = all;
          break;
        }
        for (const Grant& more : next) {
          if (fits(with(grants, more))) return pruned(with(grants, more));
        }
        grants.push_back(next[0]);
      }
    }
    return grants;
  }

  /// Whether any choice among `grants` could cover every element.
  bool mayFit(const Grants& grants) {
    Spread all = spreadWith(grants);
    for (size_t index = 0; index < part_.size(); ++index) all.slack[index] += std::abs(all.centre[index]);
    for (const Grant& grant : grants) {
      if (grant.form == Form::Reenacted) continue;
      const Numbers& centre = spreadOf(grant.shortcut).centre;
      for (size_t index = 0; index < part_.size(); ++index) all.slack[index] += std::abs(centre[index]);
    }
    for (size_t index = 0; index < part_.size(); ++index) {
      if (std::abs(part_.error[index]) >
          budget_.at(part_, sound_, index) + part_.least[index] + budget_.reachOf(all, index))
        return false;
    }
    return true;
  }

  [[nodiscard]] Finding findingAt(size_t index, double allowed) const {
    return {part_.elementAt(index), part_.got[index], part_.truth[index],
            part_.counts[index] != 0 ? std::abs(part_.error[index]) / part_.ulp[index]
                                     : ulpsOff(part_.got[index], part_.truth[index], budget_.candidate().storage),
            allowed / part_.ulp[index]};
  }

  /// If `isPartial`, there were no witnesses, and elements over their least budget stay unexamined.
  CloserLook conclude(const Grants& grants, bool isPartial = false) {
    CloserLook look = concludeWith(allowanceWith(grants), isPartial);
    look.grants = grants;
    return look;
  }

  [[nodiscard]] CloserLook concludeWith(const Numbers& allowed, bool isPartial = false) const {
    CloserLook look;
    size_t culprit = 0;
    for (size_t index = 0; index < part_.size(); ++index) {
      const double error = std::abs(part_.error[index]);
      const double budget = budget_.at(part_, sound_, index);
      Verdict verdict = part_.outright[index];
      if (error > budget && !isPartial) verdict = error > allowed[index] ? Verdict::Wrong : Verdict::Imprecise;
      look.grades.push_back(error > budget && isPartial ? Tally::unexamined : static_cast<uint8_t>(verdict));
      const double severity = part_.outright[index] != Verdict::Rounding
                                  ? infinity
                                  : error / (verdict == Verdict::Wrong ? allowed[index] : budget);
      if (std::pair(verdict, severity) <= std::pair(look.verdict, look.severity)) continue;
      look.verdict = verdict;
      look.severity = severity;
      culprit = index;
    }
    look.culprit = findingAt(culprit, budget_.at(part_, sound_, culprit));
    return look;
  }

  /// The element that does most to fail the test stands for all.
  void blame(CloserLook& look, Verdict verdict, WholeTest test) const {
    size_t culprit = 0;
    const auto termAt = [&](size_t index) {
      const double term = test.weights[index] == 0 ? 0 : test.weights[index] * (part_.got[index] - test.centres[index]);
      return test.kind == WholeTest::Kind::Size ? std::abs(term) : term;
    };
    for (size_t index = 1; index < part_.size(); ++index) culprit = termAt(index) > termAt(culprit) ? index : culprit;
    look.culprit = findingAt(culprit, budget_.at(part_, sound_, culprit));
    look.verdict = verdict;
    look.severity = 0;
    look.failedTest = std::move(test);
  }

  const Budget& budget_;
  const std::vector<Shortcut>& shortcuts_;
  const Part& part_;
  std::stop_token stop_;
  Spread sound_;
  std::vector<std::optional<Spread>> spreads_;  // by shortcut, once they are needed
  std::optional<Reenactment> reenactment_;
  bool offersAll_;  // even steps that are alike in all kernels may be witnessed, where they need not be reenacted
};

}  // namespace

CloserLook takeCloserLook(const Budget& budget, const std::vector<Shortcut>& shortcuts, const Part& part,
                          const std::vector<Grant>& granted, bool triesRivals, const std::stop_token& stop) {
  return Examiner(budget, shortcuts, part, stop).examine(granted, triesRivals);
}

Numbers allowanceOn(const Budget& budget, const std::vector<Shortcut>& shortcuts, const Part& part,
                    const std::vector<std::string>& described, const std::stop_token& stop) {
  Grants grants;
  for (size_t shortcut = 0; shortcut < shortcuts.size(); ++shortcut) {
    if (std::ranges::contains(described, shortcuts[shortcut].description)) grants.push_back({shortcut});
    if (std::ranges::contains(described, shortcuts[shortcut].lesserForm)) grants.push_back({shortcut, Form::Lesser});
  }
  return Examiner(budget, shortcuts, part, stop).allowance(grants);
}

}  // namespace ulp
