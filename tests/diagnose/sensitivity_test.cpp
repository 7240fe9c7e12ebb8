#include "engine/diagnose/sensitivity.hpp"

#include <cmath>

#include "engine/search/sweep.hpp"
#include "engine/search/value_sweep.hpp"
#include "tests/support/support.hpp"

using namespace ulp;
using namespace ulp::test;

class SensitivityTest : public QObject {
  Q_OBJECT

 private slots:
  void aConditionNumberThatWouldTakeMinutesIsLeftOut() {
    Experiment experiment =
        experimentOf("attention", {{"q", "normal(1024,64)"}, {"k", "normal(seed=1)"}, {"v", "normal(seed=2)"}});
    QVERIFY(conditionNumber(resultOf(experiment), 0, 100) >= 1);
    experiment.parameters["causal"] = "top_left";  // a query can then not be cut from those before it
    VERIFY_HAS(errorOf([&] { conditionNumber(resultOf(experiment), 0, 100); }), "past the limit");
  }

  void cleanup() { VERIFY_CLEAN(joined(takeValidationMessages(), "\n")); }

  void conditionNumbersFollowTheTextbook() {
    QCOMPARE(conditionNumber(resultOf(experimentOf("exp", {{"x", "[1, -30]"}})), 0, 1), 30.0);
    QCOMPARE(conditionNumber(resultOf(experimentOf("sum", {{"x", "[100, -99, 1]"}})), 0, 0), 100.0);
    // dx = dy exp(x) follows dy once, and x |x| times.
    QCOMPARE(conditionNumber(resultOf(experimentOf("exp", {{"x", "constant(300, 300, scale=4)"}, {"dy", "normal"}})), 1,
                             5000),
             5.0);
  }

  void inputRoundingIsToldApart() {
    const Experiment experiment = experimentOf("exp", {{"x", "[10.003]"}}, {{.arithmetic = {DType::F16}}});
    const RunResult result = resultOf(experiment);
    // f16 stores 10, and steps by 16 near exp(10).
    QCOMPARE(ulpsFromInputRounding(unroundedProblem(experiment, result).value(), result, 0, 0),
             (std::exp(10.003) - std::exp(10)) / 16);
  }

  void theJacobianOfSoftmax() {
    const std::array p{1 / (1 + std::exp(1.0)), 1 / (1 + std::exp(-1.0))};
    for (const Run& run : everyBackend({"naive"})) {
      const Jacobian jacobian =
          jacobianAt(resultOf(experimentOf("softmax", {{"x", "[[5,0],[1,2]]"}, {"dy", "normal"}}, {run})), 1, {1, 0});
      QCOMPARE(jacobian.got.shape(), Shape({2, 2}));
      for (int cell = 0; cell < 4; ++cell) {
        const double slope = p[cell / 2] * ((cell / 2 == cell % 2 ? 1 : 0) - p[cell % 2]);
        QVERIFY(std::abs(jacobian.truth.at(cell) - slope) < 1e-15 && std::abs(jacobian.got.at(cell) - slope) < 1e-7);
      }
    }
    QCOMPARE(jacobianAt(resultOf(experimentOf("softmax", {{"x", "normal(1000)"}, {"dy", "normal"}})), 1, {500}).origin,
             Coordinates({436, 436}));
  }

  void finiteDifferencesCatchABadBackwardStep() {
    const auto findingFor = [](const std::string& formula) {
      return checkGradient(resultOf(experimentOf("custom", {{"x", "[1,3]"}, {"dy", "[1,1]"}}, {{Formula{formula}}})), 1,
                           1)
          .finding;
    };
    VERIFY_HAS(findingFor("y = x ** 3"), "dx[1] = 27. Differences of the forward steps in f64 settle at 27.");
    VERIFY_HAS(findingFor("y = x ** 3; dx = dy * x ** 2"),
               "dx[1] = 9. Differences of the forward steps in f64 settle at 27.");
  }

  void anOwnFormulaIsItsOwnReference() {
    const std::map<std::string, std::string> inputs{{"x", "[1e-6, 1]"}, {"dy", "[1, 1]"}};
    for (const RunResult& result :
         inspect(experimentOf("custom", inputs, everyBackend({Formula{"t = exp(x) - 1; y = t / x"}})),
                 {.keepReference = true})) {
      QCOMPARE(result.verdict, Verdict::Wrong);
      VERIFY_HAS(result.explanation, "`t = exp(x) - 1` cancelled");
      QVERIFY(std::abs(result.setting->truths[0].value.at(0) - 1.0000005) < 1e-9);
    }
    for (const char* sound : {"y = log1p(x * x)", "y = sum(x * x)", "y = x - average(x)"})
      QCOMPARE(resultOf(experimentOf("custom", {{"x", "normal(9, 500)"}, {"dy", "normal(seed=1)"}}, {{Formula{sound}}}))
                   .verdict,
               Verdict::Rounding);
    VERIFY_HAS(errorOf([&] { resultOf(experimentOf("custom", inputs, {{Formula{"y = x +"}}})); }), "line 1, column 8");
  }

  void sweepsCoverEveryNarrowValue() {
    const Experiment experiment{"softplus"};
    const Arithmetic half{DType::F16, DType::F16};
    // 11.09375 is the first f16 past log(65504).
    VERIFY_HAS(sweepValues(experiment, {"naive", half}, 0, infinity).finding,
               "of all 65,536 f16 values, such as inf in place of 11.0938");
    for (const DType dtype : {DType::F16, DType::BF16, DType::E4M3, DType::E5M2, DType::F32}) {
      for (const int derivative : {0, 1, 2})
        VERIFY_HAS(sweepValues(experiment, {.arithmetic = {dtype}}, derivative, infinity).finding, "within its budget");
    }
  }

  void sweepsTurnAnyInput() {
    // exp overflows f32 past 88.7, and 3 * 32 is the first such value here.
    QCOMPARE(describeBreak(sweep(experimentOf("softmax", {{"x", "[1,3]"}}, {{"naive"}}), Knob::Temperature)[0],
                           Knob::Temperature),
             "first wrong at temperature 0.03125");
    const Experiment masked = experimentOf("masked_softmax", {{"x", "normal(4,8)"}, {"mask", "causal(4,8)"}});
    QCOMPARE(describeBreak(sweep(masked, Knob::Length)[0], Knob::Length), "within its budget throughout");
  }

  void hugeScoresExcuseNothing() {
    const std::map<std::string, std::string> inputs{
        {"q", "normal(4,16,scale=100)"}, {"k", "normal(seed=1,scale=100)"}, {"v", "normal(seed=2)"}};
    QCOMPARE(resultOf(experimentOf("attention", inputs, {{"additive"}})).verdict, Verdict::Rounding);
    QCOMPARE(resultOf(experimentOf("attention", inputs, {{Formula{"y = attention(q, k, v) * 1.001"}}})).verdict,
             Verdict::Wrong);
  }
};

QTEST_GUILESS_MAIN(SensitivityTest)
#include "sensitivity_test.moc"
