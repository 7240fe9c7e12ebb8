#include "engine/diagnose/steps.hpp"

#include "engine/diagnose/cure.hpp"
#include "engine/search/edges.hpp"
#include "tests/support/support.hpp"

using namespace ulp;
using namespace ulp::test;

class StepsTest : public QObject {
  Q_OBJECT

 private slots:
  void cleanup() { VERIFY_CLEAN(joined(takeValidationMessages(), "\n")); }

  void ownErrorIsToldFromInheritedError() {
    for (const Run& run : everyBackend({"naive", {DType::F16, DType::F16}})) {
      const RunResult result = resultOf(experimentOf("softmax", {{"x", "[[0,1],[12,11]]"}}, {run}));
      const auto bad = analyseSteps(result, 0, 2);
      QCOMPARE(bad.size(), 2);
      QVERIFY(bad[0].atFault && !bad[1].atFault);
      QCOMPARE(bad[0].events, "overflow");
      QCOMPARE(bad[1].events, "invalid operation");
      VERIFY_CLEAN(differenceOf(bad[0].values.values(), {infinity, 59872}));
      // f16 steps by 2^-9 near e, and holds 2.71875.
      const auto good = analyseSteps(result, 0, 0);
      QVERIFY(std::abs(good[0].madeUlps - (2.71875 - 2.718281828459045) * 512) < 1e-6);
      QCOMPARE(good[0].inheritedUlps, 0.0);
      QVERIFY(good[1].inheritedUlps > 0 && good[0].events.empty() && !good[0].atFault);
    }
  }

  void flashAttentionShowsWhatRoundingPCosts() {
    for (const Run& run : everyBackend({"flash", {DType::BF16}})) {
      const RunResult result = resultOf(experimentOf(
          "attention", {{"q", "normal(8,16)"}, {"k", "normal(200,16,seed=1)"}, {"v", "normal(seed=2)"}}, {run}));
      QCOMPARE(result.verdict, Verdict::Imprecise);
      const auto steps = analyseSteps(result, 0, *result.focus());
      const auto rounding = std::ranges::find(steps, true, &StepReport::atFault);
      QVERIFY(rounding != steps.end());
      QCOMPARE(rounding->label.source, "p = cast(e, storage)");
      QVERIFY(rounding->values.dtype() == DType::BF16 && rounding->madeUlps > 0.4 && rounding->madeUlps <= 0.5);
      QVERIFY(steps.back().label.source.starts_with("y = ") && steps.end()[-2].inheritedUlps > 1000);  // of f32
    }
  }

  void f16AnglesGoWrongAtLongPositions() {
    for (const Run& run : everyBackend({"f16_angles", {DType::BF16}})) {
      const auto at = [&](const std::string& positions) {
        return resultOf(experimentOf("rope", {{"x", "[[1, 0], [1, 0]]"}, {"positions", positions}}, {run}));
      };
      QCOMPARE(at("[1, 2047]").verdict, Verdict::Rounding);
      const RunResult far = at("[1, 2049]");
      QCOMPARE(far.verdict, Verdict::Wrong);
      VERIFY_HAS(far.explanation, "`angle: f16 = at * frequency` rounded in f16");
      VERIFY_HAS(far.explanation, "2048 in place of 2049");
    }
  }

  void aCallOpensToShowItsSteps() {
    const Run run{Formula{"t = x * 2; p = softmax(t + 1, recipe=\"naive\"); y = p * 1"}};
    const RunResult result = resultOf(experimentOf("custom", {{"x", "[50, 1]"}}, {run}));
    const auto textsOf = [&](Calls calls) {
      return joined(analyseSteps(result, 0, 0, {}, calls), "; ",
                    [](const StepReport& step) { return (step.atFault ? "!" : "") + step.label.text(); });
    };
    QCOMPARE(textsOf(Calls::Closed), "t = x * 2; !p = softmax(t + 1, recipe=\"naive\"); y = p * 1");
    VERIFY_HAS(textsOf(Calls::Opened), "; !softmax: e = exp(x); softmax: y = e / sum(e); y = p * 1");
  }

  void winogradIsBlamedOnItsRoundings() {
    const RunResult result =
        resultOf(experimentOf("conv2d", {{"x", "normal(3,20,20)"}, {"weight", "normal(seed=1)"}}, {{"winograd"}}));
    QCOMPARE(result.verdict, Verdict::Imprecise);
    QVERIFY2(!result.culpritStep.source.empty(), result.explanation.c_str());
    VERIFY_HAS(result.explanation, "Winograd's transforms");
  }

  void anIntendedMinusInfinityIsNoEvent() {
    const RunResult result =
        resultOf(experimentOf("masked_softmax", {{"x", "[1,2]"}, {"mask", "[1,0]"}, {"dy", "[1,2]"}}, {{"shifted"}}));
    const auto steps = analyseSteps(result, 1, 0);
    QCOMPARE(steps.front().summary.negativeInfinities, 1);
    QVERIFY(steps.back().label.derived);
    for (const StepReport& step : steps) QCOMPARE(step.events, "");
  }

  void aStepHoldsWhatItNames() {
    const RunResult result =
        resultOf(experimentOf("cross_entropy", {{"x", "[[1,2,4]]"}, {"labels", "[0]"}, {"dy", "1"}}));
    for (const size_t output : {0, 1}) {
      const auto steps = analyseSteps(result, output, 0);
      const auto step =
          std::ranges::find(steps, "l = log_softmax(x)", [](const StepReport& one) { return one.label.source; });
      QVERIFY(step != steps.end() && step->values.size() == 3);
      const double logTotal = std::log(std::exp(1.0) + std::exp(2.0) + std::exp(4.0));
      QVERIFY(std::abs(step->values.at(0) - (1 - logTotal)) < 1e-6);
      QVERIFY(std::abs(step->values.at(2) - (4 - logTotal)) < 1e-6);
    }
  }

  void aProductInheritsTheErrorOfItsFactor() {
    const Run native{.subject = Computed{Backend::Vulkan, {Math::Native}}};
    const RunResult result = resultOf(experimentOf("gelu", {{"x", "ramp(64, scale=-12)"}}, {native}));
    const auto steps = analyseSteps(result, 0, 0);
    const StepReport& factor = steps[steps.size() - 2];
    QVERIFY(factor.label.source.starts_with("c = "));
    double ulps = 0;
    for (int64_t element = 0; element < 64; ++element) {
      const double x = result.setting->problem.first().at(element);
      const double truth = x * std::erfc(-x / std::numbers::sqrt2) / 2;
      ulps = std::max(ulps, std::abs(x * factor.values.at(element) - truth) / ulpAt(DType::F32, truth));
    }
    QVERIFY(std::abs(steps.back().inheritedUlps - ulps) < 0.02);
    // One relative error is up to twice as many ULPs at one end of a binade as at the other.
    QVERIFY(factor.madeUlps <= 2 * ulps && ulps <= 2 * factor.madeUlps);
  }

  void curesAreFoundByTrying() {
    const Experiment experiment =
        experimentOf("rms_norm", {{"x", "[300,1,-2,3]"}}, {{"naive", {DType::F16, DType::F16}}});
    const auto cures = findCures(experiment, resultOf(experiment));
    QCOMPARE(joined(cures, "; ", [](const Cure& cure) { return cure.description; }), "stable; s, h in f32");
  }

  void stablePassesEveryEdgeCase() {
    std::string faults;
    for (const std::string& name : Catalog::current().names()) {
      for (const DType dtype : {DType::F32, DType::F16}) {
        for (const EdgeCase& edge : tryEdgeCases(name, {.arithmetic = {dtype}})) {
          if (edge.name == "empty" && !edge.refusal.empty()) continue;
          const bool passes =
              edge.refusal.empty() && edge.results[0].ran() && edge.results[0].verdict == Verdict::Rounding;
          if (!passes) faults += fmt::format("{} {} {} {}\n", name, nameOf(dtype), edge.name, edge.refusal);
        }
      }
    }
    VERIFY_CLEAN(faults);
  }
};

QTEST_GUILESS_MAIN(StepsTest)
#include "steps_test.moc"
