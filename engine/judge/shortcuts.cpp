#include "engine/judge/shortcuts.hpp"

#include "engine/cpu/executor.hpp"
#include "engine/graph/build.hpp"
#include "engine/graph/cone.hpp"

namespace ulp {
namespace {

using Stop = const std::stop_token&;

constexpr double floorRoundoffs = 4;
// A flushed exp(x) is still multiplied by x, which is near 100 there.
constexpr double flushedNormals = 128;
// A narrow dtype has few values, so its roundings do not quite average out. In spreads:
constexpr double narrowLean = 0.1;
// When one number is added to many stored ones, they all lose the same last bits.
constexpr double offsetLean = 2;
// A tail magnifies the last bits of a function, which are often off the same way throughout.
constexpr double tailLean = 1.5;
// One loop over a window loses about so many times what loops over its rows and its columns do.
constexpr double oneLoopOverNested = 2;
constexpr double tailBudgets = 64;     // an element is in the tail if the witness loses so many least budgets there
constexpr int64_t splitTerms = 32768;  // past which PyTorch gives one sum to several threads
constexpr int64_t fewTerms = 16;       // whose sum cannot drift far

class Lister {
 public:
  explicit Lister(const Budget& budget)
      : budget_(budget),
        candidate_(budget.candidate()),
        op_(*budget.setting().problem.op),
        compute_(*candidate_.declared.compute),
        nodes_(topologicalOrder({budget.witness()})) {}

  std::vector<Shortcut> list() {
    addOwnArithmetic();
    addFlushing();
    if (op_.isOpen) {
      addLongSums();
    } else if (!op_.isExact) {
      addWitnessedShortcuts();
    }
    addOwnStore();
    if (!fitsIn(compute_, candidate_.storage) && candidate_.declared.rounding == Rounding::Nearest) addTruncation();
    return all_;
  }

 private:
  void addWitnessedShortcuts() {
    if (const DType storage = budget_.setting().reference.storage(); !fitsIn(compute_, storage))
      addNarrowSteps(storage);
    addTails();
    addFastRecipes();
    addDrift();
    if (std::ranges::contains(nodes_, Primitive::Matmul, [](const Expr& node) { return node->primitive; }))
      addTensorCores();
  }
  Shortcut& addWitnessed(std::string description, const Roundings& roundings, DType wide, bool systematic = false) {
    return all_.emplace_back(Shortcut{
        std::move(description), [=, &budget = budget_](const Part& part, Stop stop) {
          return Spread::of(witnessErrors(budget.witness(), part.box, roundings, wide, part.units, stop), systematic);
        }});
  }

  static void letLean(Shortcut& shortcut, double spreads) {
    shortcut.spreadOn = [spreads, plain = shortcut.spreadOn](const Part& part, Stop stop) {
      Spread spread = plain(part, stop);
      std::ranges::transform(spread.variance, spread.lean.begin(),
                             [=](double square) { return spreads * std::sqrt(square); });
      return spread;
    };
  }

  static bool addsOffset(const Node* node) {
    return (node->primitive == Primitive::Add || node->primitive == Primitive::Sub) &&
           sizeOf(sourceBehind(*node->operands[0].get()).shape) != sizeOf(sourceBehind(*node->operands[1].get()).shape);
  }

  /// The sums whose terms are only moved on their way to `root`.
  static Roundings::Nodes lastSumsOf(const Expr& root) {
    Roundings::Nodes sums;
    topologicalOrder({root}, [&](const Expr& node) {
      if (node->primitive == Primitive::Scatter) return false;  // the gradient of padding, which adds nothing
      if (addsUp(node->primitive) && (sums.empty() || node->primitive == Primitive::Sum)) sums.insert(node.get());
      return node->primitive != Primitive::Sum && infoOf(node->primitive).roundoffs > 0;
    });
    return sums;
  }

  [[nodiscard]] DType wide() const { return budget_.output().value->dtype; }

  void addOwnArithmetic() {
    if (!candidate_.own) return;
    Arithmetic own = *candidate_.own;
    const bool narrow = formatOf(coarsestOf(own)).unitRoundoff() > formatOf(compute_).unitRoundoff();
    if (!narrow && !own.flushToZero && !own.tensorCore) return;
    if (own.order.value_or(SumOrder::Auto) == SumOrder::Auto) own.order = SumOrder::Pairwise;
    const std::string_view what = coarsestOf(own) == own.compute ? "steps" : "sums";
    std::string description = "the run flushes subnormal values to zero";
    if (narrow) description = fmt::format("the run rounds its {} to {}", what, nameOf(coarsestOf(own)));
    if (own.tensorCore) description = "the run multiplies as " + own.tensorCore->name();
    all_.push_back(
        {.description = description,
         .spreadOn = [own, &budget = budget_](const Part& part,
                                              Stop stop) { return budget.spreadIn(own, budget.witness(), part, stop); },
         .isCapped = true,
         .isKnown = true});
  }

  void addStore(std::string description, Rounding rounding) {
    all_.push_back({std::move(description), [rounding, &budget = budget_](const Part& part, Stop) {
                      return budget.storingBy(rounding, part);
                    }});
  }

  void addOwnStore() {
    if (!candidate_.own || candidate_.own->rounding == Rounding::Nearest) return;
    addStore(fmt::format("the run's rounding is `{}`", roundingNames[candidate_.own->rounding]),
             candidate_.own->rounding);
    all_.back().isKnown = true;
  }

  void addTruncation() {
    addStore("results are rounded toward zero when they are stored", Rounding::Zero);
    all_.back().isPlain = true;
  }

  void addFlushing() {
    const double lost = flushedNormals * formatOf(compute_).smallestNormal();
    if (isNarrow(compute_)) return;  // its subnormals are too large to lose
    all_.push_back({fmt::format("values near the smallest normal {} are flushed to zero", nameOf(compute_)),
                    [=](const Part& part, Stop) {
                      Spread spread(part.size());
                      for (size_t index = 0; index < part.size(); ++index) {
                        const double size = std::abs(part.truth[index]);
                        spread.slack[index] = size < lost && part.least[index] > 0
                                                  ? std::max(size, lost / flushedNormals) / part.unit(index)
                                                  : 0;
                      }
                      return spread;
                    }});
  }

  /// An own formula has no witness to replay, so its budget grows as a plain loop's errors do.
  void addLongSums() {
    const auto terms = static_cast<double>(longestSumIn(budget_.witness()));
    if (terms <= fewTerms || (candidate_.own && candidate_.own->order != SumOrder::Sequential)) return;
    all_.push_back({.description = "long sums run left to right",
                    .spreadOn =
                        [=, &budget = budget_](const Part& part, Stop stop) {
                          Spread spread(part.size());
                          spread.add(budget.spreadOn(part, stop), std::sqrt(terms) / 16);
                          return spread;
                        },
                    .isCapped = true});
  }

  void addNarrowSteps(DType storage) {
    const Node* result = &sourceBehind(*budget_.witness().get());
    for (const std::string& name : op_.witness.kept) {
      Roundings roundings{.keptIn = storage};
      roundings.keepsResult = name == "y";
      for (const Expr& node : nodes_) {
        const Node* source = &sourceBehind(*node.get());
        if (budget_.witnessLabels().nameOf(node.get()) == name && source != result &&
            source->primitive != Primitive::Input)
          roundings.kept.insert(source);
      }
      if (roundings.kept.empty()) continue;
      const auto step = std::ranges::find_if(op_.witness.recipe.statements, [&](const Statement& one) {
        return std::ranges::contains(one.targets, name);
      });
      Shortcut& kept = addWitnessed(fmt::format("`{}` is kept in {}", excerpt(step->source), nameOf(storage)),
                                    roundings, isNarrow(storage) ? DType::F32 : wide());
      if (compute_ == DType::F32) kept.kept = roundings.kept;
      kept.isAlike = !kept.kept.empty() && std::ranges::contains(op_.witness.alike, name);
      const bool isShiftedLast = addsOffset(result) && knownBeforeRunning(result->operands[1]) &&
                                 roundings.kept.contains(&sourceBehind(*result->operands[0].get()));
      letLean(kept, isShiftedLast || std::ranges::any_of(roundings.kept, addsOffset) ? offsetLean : narrowLean);
    }
    addNarrowConstants(storage);
    addSplitSums(storage);
    const std::string& name = budget_.output().name;
    if (!std::ranges::contains(op_.witness.summedInStorage, name)) return;
    const Roundings last{.sums = storage, .onlySums = lastSumsOf(budget_.witness())};
    Shortcut& summed =
        addWitnessed(fmt::format("the sum that gives {} is kept in {}", name, nameOf(storage)), last, wide());
    if (last.onlySums->size() > 1) {
      summed.spreadOn = [nested = summed.spreadOn](const Part& part, Stop stop) {
        Spread spread(part.size());
        spread.add(nested(part, stop), oneLoopOverNested);
        return spread;
      };
    }
    summed.isCapped = true;
    summed.lesserForm = fmt::format("parts of the sum that gives {} are kept in {}", name, nameOf(storage));
    if (last.onlySums->size() != 1 || (*last.onlySums->begin())->primitive != Primitive::Matmul) return;
    // A tiled kernel adds a product up in a few tiles, however many terms each has.
    const std::string tiled = summed.lesserForm;
    addWitnessed(tiled, {.sums = storage, .order = Roundings::Order::Split, .onlySums = last.onlySums}, wide())
        .lesserForm = tiled;
  }

  void addSplitSums(DType storage) {
    Roundings::Nodes sums;
    for (const Expr& node : nodes_) {
      if (node->primitive == Primitive::Sum && sizeOf(node->operands[0]->shape) > splitTerms * sizeOf(node->shape))
        sums.insert(node.get());
    }
    if (!sums.empty())
      addWitnessed(fmt::format("a long sum is split, and its parts are kept in {}", nameOf(storage)),
                   {.sums = storage, .order = Roundings::Order::Split, .onlySums = sums}, wide());
  }

  void addNarrowConstants(DType storage) {
    Roundings roundings{.keptIn = storage};
    for (const Expr& node : nodes_) {
      for (const Expr& operand : knownBeforeRunning(node) ? Exprs() : node->operands) {
        const double value = knownBeforeRunning(operand).value_or(0);
        if (std::isfinite(value) && value != std::trunc(value) && roundTo(storage, value) != value)
          roundings.kept.insert(operand.get());
      }
    }
    if (roundings.kept.empty()) return;
    Shortcut& rounded = addWitnessed(fmt::format("constants are rounded to {}", nameOf(storage)), roundings, wide());
    const Node* result = &sourceBehind(*budget_.witness().get());
    // A constant that is added last moves every result alike, which no test of likelihood would take for noise.
    rounded.isUsual = addsOffset(result) && knownBeforeRunning(result->operands[1]);
    if (rounded.isUsual) letLean(rounded, offsetLean);
  }

  /// Kernels lose a tail in several forms, and one that loses less than the witness would rule that out.
  void addDeepTail(const Shortcut& whole) {
    all_.push_back({.description = whole.description,
                    .spreadOn =
                        [everywhere = whole.spreadOn, &budget = budget_](const Part& part, Stop stop) {
                          const Spread lost = everywhere(part, stop);
                          Spread spread(part.size());
                          for (size_t index = 0; index < part.size(); ++index) {
                            const double reach = budget.reachOf(lost, index);
                            spread.slack[index] = reach > tailBudgets * part.least[index] ? reach : 0;
                          }
                          return spread;
                        },
                    .isUsual = true});
  }

  void addTails() {
    const Reference::Output& output = budget_.output();
    if (const auto how = op_.witness.loses.find(output.name); how != op_.witness.loses.end()) {
      all_.push_back({how->second, [&budget = budget_](const Part& part, Stop stop) {
                        return budget.spreadIn(budget.candidate().declared, budget.witness(), part, stop);
                      }});
      all_.back().lesserForm = how->second;
      letLean(all_.back(), tailLean);
      addDeepTail(all_.back());
    }
    const Expr floor = floorOf(budget_.setting(), candidate_);
    if (!floor) return;
    all_.push_back(
        {fmt::format("small values are lost in the noise that {} has at the op's usual size", nameOf(compute_)),
         [=](const Part& part, Stop stop) {
           Spread spread(part.size());
           const Expr slack = cast(partOf(floor, part.box), DType::F64) / input(part.units, DType::F64);
           spread.slack = numbersOf(evaluate({{where(isFinite(slack), slack, 0), DType::F64}}, stop)[0]);
           return spread;
         }});
  }

  void addFastRecipes() {
    const Setting& setting = budget_.setting();
    for (const Recipe& recipe : op_.recipes) {
      if (recipe.shortcut.empty()) continue;
      try {
        const Program program =
            compile(setting.problem, recipe, settle({}, {}, setting.reference.storage()), Purpose::Reference);
        all_.push_back(
            {.description = recipe.shortcut,
             .spreadOn = [root = program.valueOf(candidate_.output), &budget = budget_](
                             const Part& part,
                             Stop stop) { return budget.spreadIn(budget.candidate().declared, root, part, stop); },
             .isDear = true,
             .lesserForm = recipe.shortcut});
      } catch (const Error&) {  // it does not fit this problem
      }
    }
  }

  void addDrift() {
    const Arithmetic& declared = candidate_.declared;
    const bool mayLoop = candidate_.own ? candidate_.own->order == SumOrder::Sequential
                                        : declared.order.value_or(SumOrder::Auto) == SumOrder::Auto;
    if (!mayLoop || longestSumIn(budget_.witness()) <= fewTerms) return;
    all_.push_back(
        {.description = "sums run left to right, and their roundings pile up",
         .spreadOn =
             [&budget = budget_, accumulator = declared.accumulate.value_or(compute_)](const Part& part, Stop stop) {
               return budget.driftIn({.accumulate = accumulator, .order = SumOrder::Sequential}, part, stop);
             },
         .isDear = true,
         .isCapped = true});
  }

  void addTensorCores() {
    using Factors = Roundings::Factors;
    if (compute_ != DType::F32 || candidate_.own || candidate_.declared.tensorCore) return;
    if (budget_.setting().reference.storage() != DType::F32) {
      addWitnessed("a tensor core cuts the partial sums of products toward zero", {.cutsProducts = true}, wide(), true)
          .isDear = true;
      return;
    }
    for (const auto& [factors, how] : {std::pair(Factors::Tf32Nearest, "rounded"), {Factors::Tf32TowardZero, "cut"}}) {
      Shortcut& shortcut = addWitnessed(fmt::format("the factors of products are {} to tf32", how),
                                        {.factors = factors, .cutsProducts = true}, wide(), true);
      shortcut.isDear = shortcut.isPlain = true;
    }
  }

  const Budget& budget_;
  const Candidate& candidate_;
  const Op& op_;
  DType compute_;
  Exprs nodes_;
  std::vector<Shortcut> all_;
};

}  // namespace

Expr floorOf(const Setting& setting, const Candidate& candidate) {
  const Reference::Output& output = setting.reference.outputs()[candidate.output];
  const Op& op = *setting.problem.op;
  if (op.isOpen || op.isExact || !op.floors.contains(output.name)) return {};
  return broadcast(output.scale, output.value->shape) *
         (floorRoundoffs * formatOf(*candidate.declared.compute).unitRoundoff());
}

std::vector<Shortcut> shortcutsFor(const Budget& budget) { return Lister(budget).list(); }

}  // namespace ulp
