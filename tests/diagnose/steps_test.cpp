#include "engine/diagnose/steps.hpp"

#include "engine/diagnose/cure.hpp"
#include "engine/diagnose/parting.hpp"
#include "engine/diagnose/rewrites.hpp"
#include "engine/display/statistics.hpp"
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

  void everyRewriteIsAnIdentity() {
    const std::map<std::string, Tensor> letters{{"a", Tensor(DType::F64, {3}, {0.7, 0.45, 0.9})},
                                                {"b", Tensor(DType::F64, {3}, {0.4, 0.3, 0.6})},
                                                {"c", Tensor(DType::F64, {3}, {0.1, -2, 0.2})}};
    for (const Rewrite& rewrite : rewrites()) {
      const std::string from = textOf(rewrite.from);
      QCOMPARE(rewritten(parseRecipe(from), rewrite), "y = " + textOf(rewrite.to));
      const Tensor before = evaluateFormula(from, letters);
      const Tensor after = evaluateFormula(textOf(rewrite.to), letters);
      for (int64_t at = 0; at < before.size(); ++at)
        QVERIFY2(std::abs(after.at(at) / before.at(at) - 1) < 1e-13, from.c_str());
    }
  }

  void anExpressionIsWrittenAsItReads() {
    for (const char* text :
         {"a - (b - c)", "(-a)^2 * -b^(-c)", "(a^b)^c", "(a < b) == c", "(a if b else c) + sum(x, axis=(0,))",
          "(a + b)[None:2:None, 0]", "not (a or b) and c", "fold(lambda a, b: a + b, \"zero\")"})
      QCOMPARE(textOf(parseExpression(text)), text);
  }

  void aRewriteIsOfferedOnlyWhereItHelps() {
    const auto curesOf = [](const std::string& formula, const std::map<std::string, std::string>& inputs) {
      const Experiment experiment = experimentOf("custom", inputs, {{Formula{formula}}});
      return joined(findCures(experiment, resultOf(experiment)), "; ",
                    [](const Cure& cure) { return cure.run.formulaText(); });
    };
    VERIFY_HAS(curesOf("(exp(3*x) - 1) / x", {{"x", "[1e-6, 1]"}}), "y = expm1(3 * x) / x");
    VERIFY_HAS(curesOf("sqrt(1 + x) - sqrt(x)", {{"x", "[1e12]"}}), "y = 1 / (sqrt(x + 1) + sqrt(x))");
    VERIFY_HAS(curesOf("r = sqrt(b*b - 4*a*c); (-b + r) / (2*a)", {{"a", "1"}, {"b", "1e4"}, {"c", "1"}}),
               "-(4 * a * c) / (b + sqrt(");
    // The conjugate is 0 / 0 where the formula is 0.
    QVERIFY(!curesOf("sqrt(x + a) - sqrt(x)", {{"x", "[1e12, 0]"}, {"a", "[1, 0]"}}).contains("a / ("));
  }

  void theCauseOfADifferenceIsFoundByTrying() {
    const auto partingOf = [](const std::string& op, const std::vector<Run>& runs) {
      const std::vector<RunResult> results = inspect(experimentOf(op, {{"x", "normal(8,500)"}}, runs));
      const Comparison comparison = compare(results[0].outputs[0], results[1].outputs[0], Metric::Ulps, DType::F32);
      return explainParting(results[0], results[1], 0, comparison.worst.at(0));
    };
    const std::string order =
        partingOf("softmax", {{.arithmetic = {.order = SumOrder::Kahan}},
                              {.arithmetic = {.order = SumOrder::Sequential, .flushToZero = true}}});
    VERIFY_HAS(order, "sum(e)");
    VERIFY_HAS(order, "With sequential sums, all are identical");
    VERIFY_HAS(partingOf("softmax", {{"naive", {.compute = DType::F16}}, {}}),
               "With the same steps and the same compute dtype, all");
    VERIFY_HAS(partingOf("gelu", {{.subject = Computed{Backend::Vulkan}},
                                  {.subject = Computed{Backend::Vulkan, {Math::Native}}}}),
               "With strict math");
    VERIFY_HAS(partingOf("gelu", {{}, {.arithmetic = {DType::F16}}}), "different dtypes");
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
