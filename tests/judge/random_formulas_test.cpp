#include <random>

#include "engine/diagnose/sensitivity.hpp"
#include "engine/reference/big_float.hpp"
#include "tests/support/support.hpp"

using namespace ulp;
using namespace ulp::test;

namespace {

constexpr size_t width = 3;
constexpr int oracleBits = 4608;  // more than the reference ever uses

/// A number in MPFR, with x * slope for each element x of the two inputs.
struct Dual {
  BigFloat value;
  std::array<BigFloat, 2 * width> moves;
};

/// A formula's text, and its true values by the textbook's rules.
struct Term {
  std::string text;
  std::array<Dual, width> row;
};

Dual chained(const BigFloat& value, const Dual& a, const BigFloat& byA, const Dual& b = {}, const BigFloat& byB = 0) {
  Dual result{value};
  for (size_t i = 0; i < result.moves.size(); ++i) result.moves[i] = a.moves[i] * byA + b.moves[i] * byB;
  return result;
}

/// Where there is no slope, it is NaN.
BigFloat signOf(const BigFloat& a) { return a / abs(a); }

Dual plusOf(const Dual& a, const Dual& b) { return chained(a.value + b.value, a, 1, b, 1); }

Dual largerOf(const Dual& a, const Dual& b) {
  if (isnan(a.value) || isnan(b.value)) return plusOf(a, b);
  const Dual& larger = a.value > b.value ? a : b;
  // A tie has no slope, and the oracle's own rounding may have broken it.
  const bool tied = a.value == b.value || abs(a.value - b.value) < ldexp(abs(larger.value), -oracleBits / 2);
  return tied ? chained(larger.value, larger, notANumber) : larger;
}

struct Rule {
  const char* text;
  Dual (*apply)(const Dual&, const Dual&);
  bool reduces = false;
};

using In = const Dual&;

const std::vector<Rule> rules{
    {"({} + {})", plusOf},
    {"({} - {})", [](In a, In b) { return chained(a.value - b.value, a, 1, b, -1); }},
    {"({} * {})", [](In a, In b) { return chained(a.value * b.value, a, b.value, b, a.value); }},
    {"({} / {})",
     [](In a, In b) { return chained(a.value / b.value, a, 1 / b.value, b, -a.value / b.value / b.value); }},
    {"(({0} + {1}) - {0})", [](In a, In b) { return chained(a.value + b.value - a.value, a, 0, b, 1); }},
    {"maximum({}, {})", largerOf},
    {"({} ** 3)", [](In a, In) { return chained(a.value * a.value * a.value, a, 3 * a.value * a.value); }},
    {"(abs({}) ** {})",
     [](In a, In b) {
       BigFloat power;
       mpfr_pow(power.raw(), abs(a.value).raw(), b.value.raw(), MPFR_RNDN);
       return chained(power, a, power * b.value / a.value, b, power * log(abs(a.value)));
     }},
    {"abs({})", [](In a, In) { return chained(abs(a.value), a, signOf(a.value)); }},
    {"sqrt({})", [](In a, In) { return chained(sqrt(a.value), a, 0.5 / sqrt(a.value)); }},
    {"exp({})", [](In a, In) { return chained(exp(a.value), a, exp(a.value)); }},
    {"expm1({})", [](In a, In) { return chained(expm1(a.value), a, exp(a.value)); }},
    {"log(abs({}))", [](In a, In) { return chained(log(abs(a.value)), a, 1 / a.value); }},
    {"log1p({})", [](In a, In) { return chained(log1p(a.value), a, 1 / (1 + a.value)); }},
    {"tanh({})",
     [](In a, In) {
       const BigFloat twiceCosh = exp(a.value) + exp(-a.value);
       return chained(tanh(a.value), a, 4 / twiceCosh / twiceCosh);
     }},
    {"(sum({}) + zeros)", plusOf, true},
    {"(max({}) + zeros)", largerOf, true}};

class Dice {
 public:
  explicit Dice(uint64_t seed) : random_(seed) {}

  size_t below(size_t count) { return random_() % count; }

  /// Mild, near 1, near where exp overflows, or from anywhere in the dtype's range.
  double valueIn(DType dtype) {
    const double fraction = static_cast<double>(random_() >> 11U) * 0x1p-53;
    const double sign = below(3) == 0 ? -1 : 1;
    const double lowest = std::log2(formatOf(dtype).smallestSubnormal());
    const double highest = std::log2(formatOf(dtype).largest);
    const std::array values{4 * fraction,
                            4 * fraction,
                            1 + 1e-3 * fraction,
                            1000 * fraction,
                            std::exp2(-30 * fraction),
                            std::exp2(lowest + fraction * (highest - lowest))};
    return roundTo(dtype, sign * values[below(values.size())]);
  }

  Term termOf(const std::array<Term, 2>& inputs, int depth) {
    if (depth == 0) {
      if (below(4) > 0) return inputs[below(2)];
      const char* number = std::array{"1", "0.1", "3", "1e-20", "1e20"}[below(5)];
      Term constant{fmt::format("({} + zeros)", number)};
      constant.row.fill({BigFloat::parse(number)});
      return constant;
    }
    const Rule& rule = rules[below(rules.size())];
    const Term a = termOf(inputs, depth - 1);
    const Term b = termOf(inputs, static_cast<int>(below(depth)));
    Term result{fmt::format(fmt::runtime(rule.text), a.text, b.text)};
    for (size_t i = 0; i < width; ++i)
      result.row[i] =
          rule.reduces ? rule.apply(rule.apply(a.row[0], a.row[1]), a.row[2]) : rule.apply(a.row[i], b.row[i]);
    return result;
  }

 private:
  std::mt19937_64 random_;
};

/// A random formula on random inputs, inspected.
struct Trial {
  Term truth;
  bool inRange;  ///< of MPFR; else the oracle knows nothing
  RunResult result;
  std::string label;

  explicit Trial(uint64_t seed) {
    Dice dice(seed);
    const DType dtype = std::array{DType::F32, DType::F64, DType::BF16, DType::F16}[seed % 4];
    Experiment experiment{.op = "custom"};
    BigFloat::setPrecision(oracleBits);
    std::array<Term, 2> inputs{{{"x"}, {"a"}}};
    for (size_t input = 0; input < inputs.size(); ++input) {
      std::vector<double> values;
      for (size_t i = 0; i < width; ++i) {
        Dual& dual = inputs[input].row[i];
        dual.value = dual.moves[input * width + i] = values.emplace_back(dice.valueIn(dtype));
      }
      experiment.inputs[inputs[input].text] = given({dtype, {width}, values});
      label += fmt::format("{}=[{}] ", inputs[input].text,
                           joined(values, ",", [](double value) { return fmt::format("{}", value); }));
    }
    mpfr_clear_flags();
    truth = dice.termOf(inputs, 2 + static_cast<int>(dice.below(3)));
    inRange = mpfr_overflow_p() == 0 && mpfr_underflow_p() == 0;
    label = fmt::format("seed {}, {} {}y = {}", seed, nameOf(dtype), label, truth.text);
    experiment.runs = {{Formula{"zeros = broadcast(0, shape(x)); y = " + truth.text}, {dtype}}};
    result = inspect(experiment, {.keepReference = true, .explain = false}).at(0);
    BigFloat::setPrecision(oracleBits);
  }

  [[nodiscard]] double ulpNear(const BigFloat& value) const {
    return ulpAt(result.storageOf(0), static_cast<double>(value));
  }

  /// The reference's answer is good to 0.01 ULP, and a map's cell to six digits.
  [[nodiscard]] std::string checkValue(int64_t element) const {
    const BigFloat& exact = truth.row[element].value;
    const double nearest = static_cast<double>(exact);
    const auto isNear = [&](double value, double digits) {
      return sameValue(value, nearest) ||
             abs(exact - value) <= std::max(0.01 * ulpNear(exact), digits * std::abs(nearest));
    };
    const double shown = result.setting->truths[0].value.at(element);
    const double sharp = result.setting->reference.sharpValues({}).first[0].at(element);
    BigFloat::setPrecision(oracleBits);
    return isNear(sharp, 0x1p-52) && isNear(shown, 1e-6)
               ? ""
               : fmt::format("y[{}] is {} and is shown as {}, in place of {}", element, sharp, shown, nearest);
  }

  [[nodiscard]] std::string checkLargestError() const {
    double least = 0;
    double most = 0;
    for (size_t element = 0; element < width; ++element) {
      const BigFloat& exact = truth.row[element].value;
      const double got = result.outputs[0].at(static_cast<int64_t>(element));
      if (!std::isfinite(got) || !isfinite(exact)) continue;
      // Within 0.01 ULP of a power of two, the reference cannot tell which side's ULP counts.
      const auto ulpsBeside = [&](double side) {
        const BigFloat ulps = abs(exact - got) / ulpNear(abs(exact) + side * ulpNear(exact));
        return std::min(static_cast<double>(ulps), formatOf(DType::F64).largest);
      };
      least = std::max(least, ulpsBeside(0.01));
      most = std::max(most, ulpsBeside(-0.01));
    }
    const LargestError figure = result.largestError();
    return figure.isSettled() && figure.ulps >= least * (1 - 1e-4) - 0.02 && figure.ulps <= most * (1 + 1e-4) + 0.02
               ? ""
               : fmt::format("the largest error is {} in place of {}", figure.text(), least);
  }

  /// NaN where it has no meaning, or where the value is past every dtype.
  [[nodiscard]] double conditionAt(int64_t element) const {
    const Dual& dual = truth.row[element];
    BigFloat total;
    for (const BigFloat& move : dual.moves) total = total + abs(move);
    const auto condition = static_cast<double>(total / abs(dual.value));
    return std::isnormal(static_cast<double>(dual.value)) && std::isfinite(condition) ? condition : notANumber;
  }
};

}  // namespace

class RandomFormulasTest : public QObject {
  Q_OBJECT

 private slots:
  /// ULPSCOPE_TRIALS asks for a longer search.
  void figuresAgreeWithTheOracle() {
    const int trials = std::max(qEnvironmentVariableIntValue("ULPSCOPE_TRIALS"), 600);
    int judged = 0;
    int conditions = 0;
    int unsettled = 0;  // NaN is honest where 4,096 bits are too few, but that is rare
    int faults = 0;
    for (int seed = 0; seed < trials; ++seed) {
      const Trial trial(seed);
      VERIFY_CLEAN(trial.result.failure);
      if (!trial.inRange || trial.result.tallies[0].uncertified > 0) continue;
      ++judged;
      std::vector<std::string> complaints{trial.checkLargestError()};
      for (int64_t element = 0; element < static_cast<int64_t>(width); ++element) {
        complaints.push_back(trial.checkValue(element));
        const double wanted = trial.conditionAt(element);
        if (std::isnan(wanted)) continue;
        ++conditions;
        const double got = conditionNumber(trial.result, 0, element);
        unsettled += std::isnan(got) ? 1 : 0;
        if (std::abs(got - wanted) > 1e-4 * wanted + 1e-8)
          complaints.push_back(fmt::format("the condition number of y[{}] is {} in place of {}", element, got, wanted));
      }
      std::erase(complaints, "");
      if (!complaints.empty()) qWarning("%s: %s", trial.label.c_str(), joined(complaints, "; ").c_str());
      faults += complaints.empty() ? 0 : 1;
    }
    QCOMPARE(faults, 0);
    QVERIFY2(1000 * unsettled < conditions, "too many condition numbers are NaN");
    QVERIFY2(4 * judged > 3 * trials && conditions > trials, "too few trials were within reach");
  }
};

QTEST_GUILESS_MAIN(RandomFormulasTest)
#include "random_formulas_test.moc"
