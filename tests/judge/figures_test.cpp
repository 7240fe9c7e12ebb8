#include "engine/diagnose/sensitivity.hpp"
#include "engine/judge/closeness.hpp"
#include "engine/judge/report.hpp"
#include "engine/reference/big_float.hpp"
#include "tests/support/support.hpp"

using namespace ulp;
using namespace ulp::test;

namespace {

Experiment formulaOn(const std::string& formula, const std::map<std::string, std::string>& sources,
                     DType storage = DType::F32) {
  return experimentOf("custom", sources, {{Formula{formula}, {storage}}});
}

/// As a map shows them.
std::vector<double> trueValuesOf(const Experiment& experiment) {
  return inspect(experiment, {.keepReference = true}).at(0).setting->truths.at(0).value.values();
}

double largestUlpsOf(const Tensor& got, const std::vector<long double>& truth) {
  long double largest = 0;
  for (int64_t element = 0; element < got.size(); ++element) {
    const long double exact = truth.at(element);
    largest = std::max(largest, std::abs(got.at(element) - exact) / ulpAt(got.dtype(), static_cast<double>(exact)));
  }
  return static_cast<double>(largest);
}

/// Empty if the figure is `ulps`, or is a range that holds it.
std::string checkFigure(const LargestError& figure, double ulps) {
  const double slack = 0.02 + 1e-4 * ulps;
  const bool holds = figure.ulps <= ulps + slack && ulps - slack <= std::max(figure.ulps, figure.atMost);
  return holds ? "" : fmt::format("{} in place of {}", figure.text(), ulps);
}

/// Empty if `stable` or the formula is only rounded, and every true value is certain.
std::string checkSettled(const Experiment& experiment) {
  for (const RunResult& result : inspect(experiment)) {
    if (!result.ran()) return result.failure;
    const auto isInDoubt = [](const Tally& tally) { return tally.uncertified > 0; };
    if (result.verdict != Verdict::Rounding || std::ranges::any_of(result.tallies, isInDoubt))
      return result.explanation;
  }
  return "";
}

/// Empty if both are the same special value, sign of zero included, or within 4 ULP of f32.
std::string checkNear(const std::string& what, double got, double wanted) {
  wanted = static_cast<float>(wanted);
  const bool holds = std::isfinite(wanted) && wanted != 0
                         ? std::abs(got - wanted) <= 4 * ulpAt(DType::F32, wanted)
                         : sameValue(got, wanted) && (std::isnan(got) || std::signbit(got) == std::signbit(wanted));
  return holds ? "" : fmt::format("{} is {} in place of {}\n", what, got, wanted);
}

const std::vector<double> bases{-infinity, -0x1p100, -2, -1, -0.5,    -0.0,     0,
                                0x1p-140,  0.75,     1,  3,  0x1p100, infinity, notANumber};
const std::vector<double> exponents{-infinity, -0x1p30, -3, -2, -1,   -0.5,   0,        0.5,
                                    1,         1.25,    2,  3,  1025, 0x1p30, infinity, notANumber};

constexpr const char* ninthPower =
    "y = x**9 - 18*x**8 + 144*x**7 - 672*x**6 + 2016*x**5 - 4032*x**4 + 5376*x**3 - 4608*x**2 + 2304*x - 512";

}  // namespace

class FiguresTest : public QObject {
  Q_OBJECT

 private slots:
  void cleanup() { VERIFY_CLEAN(joined(takeValidationMessages(), "\n")); }

  void anOverflowOnTheWayIsNoTrueInfinity() {
    for (const DType storage : {DType::F16, DType::F32, DType::F64}) {
      const Experiment experiment = formulaOn("y = log(exp(x))", {{"x", "[12000, 800, -12000]"}}, storage);
      VERIFY_CLEAN(differenceOf(trueValuesOf(experiment), {12000, 800, -12000}));
      QCOMPARE(resultOf(experiment).verdict, Verdict::Wrong);
    }
    VERIFY_CLEAN(differenceOf(trueValuesOf(formulaOn("y = log(x)", {{"x", "[0, inf]"}})), {-infinity, infinity}));
  }

  void anUnderflowOnTheWayIsNoTrueZero() {
    const std::string softmax = "y = exp(x) / sum(exp(x))";
    const Experiment experiment = formulaOn(softmax, {{"x", "[-1e9, -1e9]"}});
    VERIFY_CLEAN(differenceOf(trueValuesOf(experiment), {0.5, 0.5}));
    QCOMPARE(resultOf(experiment).verdict, Verdict::Wrong);
    // Past even MPFR's range, the reference must own that it does not know.
    for (const char* x : {"[-1e30, -1e30]", "[1e30, 1e30]"}) {
      const RunResult result = resultOf(formulaOn(softmax, {{"x", x}}));
      QCOMPARE(result.tallies[0].uncertified, 2);
      QVERIFY(result.verdict != Verdict::Rounding);
    }
  }

  void aBoundThatUnderflowsCertifiesNothing() {
    const double x = -20000;
    const std::map<std::string, double> truths{{"y = log(exp(x) ** 16)", 16 * x},
                                               {"y = log(exp(x) / 1e300)", x - 300 * std::numbers::ln10},
                                               {"y = log(ldexp(exp(x), -2000))", x - 2000 * std::numbers::ln2},
                                               {"y = log(3 ** x)", x * std::log(3.0)}};
    for (const auto& [formula, truth] : truths) {
      for (const DType storage : {DType::F32, DType::F64})
        VERIFY_CLEAN(checkNear(formula, trueValuesOf(formulaOn(formula, {{"x", "[-20000]"}}, storage))[0], truth));
    }
  }

  void anUncertainZeroMakesNoTrueNan() {
    const std::map<std::string, std::string> sources{{"x", "[1e-30, -1e-30]"}, {"a", "0"}, {"b", "inf"}};
    for (const char* formula : {"y = ((1 + x) - 1) / a", "y = ((1 + x) - 1) * b"})
      VERIFY_CLEAN(differenceOf(trueValuesOf(formulaOn(formula, sources)), {infinity, -infinity}));
  }

  void theLargestErrorIsFoundAmongMilderOnes() {
    const Tensor x = normalTensor({201}, DType::F64);
    x.set(137, -37.85796741196697);
    for (const char* formula : {"y = x * erfc(x * -sqrt(0.5)) / 2", "y = gelu(x)"}) {
      Experiment experiment = experimentOf("gelu", {}, {{Formula{formula}, {DType::F64}}});
      experiment.inputs["x"] = given(x);
      const RunResult result = resultOf(experiment);
      BigFloat::setPrecision(256);
      std::vector<long double> truth;
      for (const BigFloat value : x.values())
        truth.push_back(static_cast<long double>(value * erfc(-value / sqrt(BigFloat(2))) / 2));
      QVERIFY(result.largestError().isSettled());
      VERIFY_CLEAN(checkFigure(result.largestError(), largestUlpsOf(result.outputs[0], truth)));
    }
  }

  void theLargestErrorOfCausalAttentionIsRight() {
    constexpr int length = 64;
    const RunResult result = resultOf(experimentOf("attention", {{"q", "normal(64,64,seed=1)"},
                                                                 {"k", "normal(64,64,seed=2)"},
                                                                 {"v", "normal(64,64,seed=3)"},
                                                                 {"mask", "causal"},
                                                                 {"dy", "normal(seed=4)"}}));
    const auto at = [&](const char* name, int row, int column) -> long double {
      return result.setting->problem.inputs.at(name).at(row * length + column);
    };
    std::vector<long double> dq(length * length);
    for (int query = 0; query < length; ++query) {
      std::vector<long double> weights(query + 1);
      std::vector<long double> slopes(query + 1);
      long double total = 0;
      for (int key = 0; key <= query; ++key) {
        for (int i = 0; i < length; ++i) {
          weights[key] += at("q", query, i) * at("k", key, i) / 8;
          slopes[key] += at("dy", query, i) * at("v", key, i);
        }
        total += weights[key] = std::exp(weights[key]);
      }
      long double mean = 0;
      for (int key = 0; key <= query; ++key) mean += (weights[key] /= total) * slopes[key];
      for (int key = 0; key <= query; ++key) {
        for (int i = 0; i < length; ++i)
          dq[query * length + i] += weights[key] * (slopes[key] - mean) * at("k", key, i) / 8;
      }
    }
    const double ulps = largestUlpsOf(result.outputs[2], dq);
    QVERIFY(ulps > 100 && result.tallies[2].largest.isSettled());
    VERIFY_CLEAN(checkFigure(result.tallies[2].largest, ulps));
  }

  void aLargestErrorThatIsNotSettledIsARange() {
    // The sums cancel exactly, but f64 cannot vouch for that, and each element would take them again in MPFR.
    const RunResult result =
        resultOf(formulaOn("y = x * 0.1 + (sum(x * 4) - 4 * sum(x)) * 10", {{"x", "uniform(1000, offset=1)"}}));
    std::vector<long double> truth;
    for (const long double x : result.setting->problem.first().values()) truth.push_back(x / 10);
    const double ulps = largestUlpsOf(result.outputs[0], truth);
    QVERIFY(!result.largestError().isSettled());
    VERIFY_CLEAN(checkFigure(result.largestError(), ulps));
    const Json json = headlineOf(result).json;
    const LargestError stated{json["max_ulp"], json["max_ulp_at_most"]};
    QVERIFY(!stated.isSettled());
    VERIFY_CLEAN(checkFigure(stated, ulps));
    VERIFY_HAS(result.explanation, fmt::format("{:.2f} to {:.2f} ULP", stated.ulps, stated.atMost));
  }

  void powersFollowC() {
    const Tensor x(DType::F32, {std::ssize(bases), 1}, bases);
    const Tensor b(DType::F32, {std::ssize(exponents)}, exponents);
    std::string faults;
    for (const Run& run : everyBackend()) {
      const Tensor powers = evaluateFormula("x ** b", {{"x", x}, {"b", b}}, run);
      for (int64_t element = 0; element < powers.size(); ++element) {
        const double base = bases[element / b.size()];
        const double exponent = exponents[element % b.size()];
        faults += checkNear(fmt::format("{} ** {}", base, exponent), powers.at(element), std::pow(base, exponent));
      }
    }
    // An exponent that is known before running takes other steps.
    for (const double exponent : exponents) {
      const Tensor powers = evaluateFormula(fmt::format("x ** ({})", exponent), {{"x", x}});
      for (int64_t row = 0; row < x.size(); ++row)
        faults +=
            checkNear(fmt::format("{} ** ({})", bases[row], exponent), powers.at(row), std::pow(bases[row], exponent));
    }
    VERIFY_CLEAN(faults);
  }

  void powersHaveGradientsAtZero() {
    const Experiment experiment = formulaOn(
        "y = x ** b", {{"x", "[0, 0, 0, 0, -2, 2, 0, -0.0]"}, {"b", "[2, 1, 0, 0.5, 2, 3, -3, -3]"}, {"dy", "1"}});
    const RunResult result = resultOf(experiment);
    // The slope by x is b x^(b - 1).
    VERIFY_CLEAN(differenceOf(result.outputs[1].values(), {0, 1, 0, infinity, -4, 12, -infinity, -infinity}));
    // The slope by b is x^b log(x). A negative base has none, and nor has a jump between the infinities.
    std::vector<double> db = result.outputs[2].values();
    VERIFY_CLEAN(checkNear("db", std::exchange(db[5], 0), 8 * std::numbers::ln2));
    VERIFY_CLEAN(differenceOf(db, {0, 0, 0, 0, notANumber, 0, -infinity, notANumber}));
    QCOMPARE(result.verdict, Verdict::Rounding);
  }

  void theConditionNumberSurvivesCancellation() {
    for (const DType storage : {DType::F32, DType::F64}) {
      const RunResult result = resultOf(formulaOn(ninthPower, {{"x", "[1.98977, 2.00001]"}}, storage));
      for (const int64_t element : {0, 1}) {
        const double x = result.setting->problem.first().at(element);
        QVERIFY(std::abs(conditionNumber(result, 0, element) / std::abs(9 * x / (x - 2)) - 1) < 1e-4);
      }
    }
  }

  void theConditionNumberIgnoresOtherElements() {
    QCOMPARE(conditionNumber(resultOf(formulaOn("y = sqrt(x)", {{"x", "[4, -1, 0]"}})), 0, 0), 0.5);
    QCOMPARE(conditionNumber(resultOf(formulaOn("y = x ** a", {{"x", "[1, -1]"}, {"a", "[3, 0.5]"}})), 0, 0), 3.0);
    // The first of softmax([1, 1]) is 1/2, with the slopes 1/4 and -1/4.
    QCOMPARE(conditionNumber(resultOf(experimentOf("softmax", {{"x", "[[1, 1], [nan, 0]]"}})), 0, 0), 1.0);
    // The first of rms_norm([1, 1]) is its weight, with the slopes 1/2 and -1/2.
    Experiment norm = experimentOf("rms_norm", {{"x", "[[1, 1], [inf, 0]]"}, {"weight", "[1, 1]"}});
    norm.parameters["eps"] = "0";
    QCOMPARE(conditionNumber(resultOf(norm), 0, 0), 2.0);
  }

  void inputRoundingSurvivesCancellation() {
    const Experiment experiment = formulaOn(ninthPower, {{"x", "[1.98977]"}});
    const RunResult result = resultOf(experiment);
    const double stored = std::pow(static_cast<double>(1.98977F) - 2, 9);
    const double ulps = std::abs(stored - std::pow(1.98977 - 2, 9)) / ulpAt(DType::F32, stored);
    QVERIFY(ulps > 10);
    QVERIFY(std::abs(ulpsFromInputRounding(unroundedProblem(experiment, result).value(), result, 0, 0) - ulps) < 0.02);
  }

  void aMapShowsSixTrueDigits() {
    for (const char* source : {"[1e-6]", "uniform(5000, scale=1e-6, offset=1e-6)"}) {
      const Experiment experiment = formulaOn("y = (exp(x) - 1 - x) / x", {{"x", source}});
      const Tensor x = makeProblem(experiment, DType::F32).first();
      const std::vector<double> shown = trueValuesOf(experiment);
      int off = 0;
      for (int64_t element = 0; element < x.size(); ++element) {
        const double t = x.at(element);
        off += std::abs(shown[element] / (t / 2 + t * t / 6) - 1) < 5e-7 ? 0 : 1;
      }
      QCOMPARE(off, 0);
    }
  }

  void exactResultsAndTiesAreCertified() {
    VERIFY_CLEAN(checkSettled(formulaOn("t = x*0.1; e = exp(t - max(t)); y = e / sum(e)",
                                        {{"x", "normal(8,1024)"}, {"dy", "normal(seed=1)"}})));
    VERIFY_CLEAN(checkSettled(formulaOn("t = x*0.1; y = t == max(t)", {{"x", "[3, 1, 3]"}})));
    Experiment constant = experimentOf("layer_norm", {{"x", "constant(16,1024,scale=0.1)"}});
    constant.parameters["eps"] = "0";
    VERIFY_CLEAN(checkSettled(constant));
    QVERIFY(std::isnan(trueValuesOf(constant).back()));
  }

  void stableIsSoundAtTheEndsOfTheRange() {
    for (const char* scale : {"1e-19", "1e-21", "1e-23"}) {
      VERIFY_CLEAN(checkSettled(experimentOf("matmul",
                                             {{"a", fmt::format("normal(16,64,scale={})", scale)},
                                              {"b", fmt::format("normal(64,16,scale={},seed=2)", scale)}},
                                             everyBackend())));
    }
    for (const char* op : {"rms_norm", "layer_norm"}) {
      VERIFY_CLEAN(checkSettled(experimentOf(op, {{"x", "normal(8,8,scale=1e37)"},
                                                  {"weight", "normal(scale=1e37,seed=1)"},
                                                  {"dy", "normal(scale=1e37,seed=2)"}})));
      // A slice of one has no sum, and overflows on the way all the same.
      VERIFY_CLEAN(checkSettled(experimentOf(op, {{"x", "[3e38]"}, {"weight", "[-3e38]"}, {"dy", "[3]"}})));
    }
  }

  void integerLabelsAreClasses() {
    const RunResult result = resultOf(experimentOf("cross_entropy", {{"x", "normal(40,5)"}, {"labels", "integers"}}));
    const Tensor& x = result.setting->problem.first();
    const Tensor& labels = result.setting->problem.inputs.at("labels");
    QCOMPARE(labels.shape(), Shape{40});
    QCOMPARE(std::ranges::max(labels.values()), 4.0);
    for (int64_t row = 0; row < 40; ++row) {
      double total = 0;
      for (int64_t column = 0; column < 5; ++column) total += std::exp(x.at(5 * row + column));
      const double loss = std::log(total) - x.at(5 * row + std::lround(labels.at(row)));
      VERIFY_CLEAN(checkNear("the loss", result.outputs[0].at(row), loss));
    }
  }

  void probabilitiesLieBetweenZeroAndOne() {
    const auto refusalOf = [](const char* labels) {
      return errorOf([&] { resultOf(experimentOf("cross_entropy", {{"x", "[1,2]"}, {"labels", labels}})); });
    };
    VERIFY_HAS(refusalOf("[0,2]"), "from 0 to 1, but there is 2 at [1]");
    VERIFY_HAS(refusalOf("[-0.5,1]"), "there is -0.5 at [0]");
    VERIFY_HAS(refusalOf("[1,nan]"), "at [1]");
    QCOMPARE(refusalOf("[0,1]"), "no error");
  }

  void noToleranceIsAdvisedForFp8() {
    const auto adviceIn = [](DType dtype) {
      return describeCloseness(Audit::of({dtype, {2}, {1, 2}}, {DType::F64, {2}, {1, 2.5}}, dtype).closeness());
    };
    for (const DType dtype : {DType::E4M3, DType::E5M2})
      QCOMPARE(adviceIn(dtype), "torch.testing.assert_close takes no tolerance for fp8, and would fail on 1 element.");
    VERIFY_HAS(adviceIn(DType::F16), "It needs atol=");
  }
};

QTEST_GUILESS_MAIN(FiguresTest)
#include "figures_test.moc"
