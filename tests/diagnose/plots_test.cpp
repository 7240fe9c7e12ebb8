#include <ranges>
#include <set>

#include "engine/diagnose/polynomial.hpp"
#include "engine/diagnose/subexpressions.hpp"
#include "engine/display/anatomy.hpp"
#include "engine/search/function_plot.hpp"
#include "engine/search/running_result.hpp"
#include "tests/support/support.hpp"

using namespace ulp;
using namespace ulp::test;

namespace {

std::vector<RunResult> resultsOf(const std::string& formula,
                                 const std::map<std::string, std::string>& inputs = {{"x", "normal(4,5)"}}) {
  return inspect(experimentOf("custom", inputs, everyBackend({Formula{formula}})));
}

}  // namespace

class PlotsTest : public QObject {
  Q_OBJECT

 private slots:
  void cleanup() { VERIFY_CLEAN(joined(takeValidationMessages(), "\n")); }

  void theSubtractionGetsTheBlame() {
    for (const RunResult& result : resultsOf("(1 - cos(x)) / x^2", {{"x", "[1e-12]"}})) {
      const std::vector<Subexpression> parts = subexpressionsOf(result, 0, 0);
      QCOMPARE(joined(parts, "; ", [](const auto& part) { return part.label; }),
               "cos(x); 1 - cos(x); x^2; y = (1 - cos(x)) / x^2");
      QCOMPARE(parts[1].event, "cancellation");
      QCOMPARE(parts[1].operandValues, "cos(x) = 1\n");
      QVERIFY(std::abs(std::stod(parts[1].truth) / 5e-25 - 1) < 1e-6);
      for (const int sound : {0, 2, 3}) QVERIFY(parts[sound].localUlps < 2);
      QCOMPARE(parts[3].operands, std::vector<size_t>({1, 2}));
    }
  }

  void guardsShowOnlyWhereTheyAct() {
    const auto outline = [](const std::string& x) {
      return joined(subexpressionsOf(resultOf(experimentOf("softmax", {{"x", x}})), 0, 0), "; ",
                    [](const auto& part) { return part.text; });
    };
    QCOMPARE(outline("[1, 2]"), "max(x); x - m; exp(x - m); sum(e); e / s");
    VERIFY_HAS(outline("[-inf, -inf]"), "where(m == -inf, 0, m)");
  }

  void everyRecipeHasAGraph() {
    for (const std::string& name : Catalog().names()) {
      Experiment experiment{name, {{seedName, {Generator{.seed = 1}}}}};
      experiment.inputs[experiment.op->inputs[0].name] = {
          Generator{.shape = name == "conv2d" ? Shape{1, 2, 4, 4} : Shape{2, 4, 4}}};
      supplyInputs(experiment);
      for (const Recipe& recipe : experiment.op->recipes) {
        experiment.runs = {{recipe.name}};
        const RunResult result = inspect(experiment, {.explain = false})[0];
        for (size_t output = 0; result.ran() && output < result.outputs.size(); ++output) {
          const std::vector<Subexpression> parts = subexpressionsOf(result, output, 0);
          if (output > 0 || name == "cast" || name == "quantize") continue;
          QVERIFY2(
              !parts.empty() && sameValue(roundTo(DType::F32, std::stod(parts.back().value)), result.outputs[0].at(0)),
              (name + " " + recipe.name).c_str());
        }
      }
    }
  }

  void aPolynomialIsShifted() {
    const auto shifted = [](const char* text, double centre) {
      return Polynomial::read(parseExpression(text))->shiftedTo(centre);
    };
    QCOMPARE(shifted("((t - 3) * t + 3) * t - 1", 1), "(t - 1)^3");
    QCOMPARE(shifted("x^2 + 0.2 * x + 0.01", -0.1), "(x + 0.1)^2");
    QCOMPARE(shifted("-x^3 / 2 + 1", 1), "-0.5 * (x - 1)^3 - 1.5 * (x - 1)^2 - 1.5 * (x - 1) + 0.5");
    for (const char* other : {"x * y", "x^2 + exp(x)", "x^-2", "x^2.5", "1 / x^2", "3 * x", "x^40"})
      QVERIFY2(!Polynomial::read(parseExpression(other)), other);
  }

  void onlyAFunctionOfOneVariableIsPlotted() {
    QCOMPARE(variableOf(resultsOf("gelu(x) * a", {{"x", "normal(4)"}, {"a", "2"}})[0]), "x");
    QCOMPARE(variableOf(resultsOf("t^2", {{"t", "normal(4)"}})[0]), "t");
    for (const char* formula : {"x - mean(x)", "x[:, ::-1]", "x * position(x)", "cumsum(x)"})
      QVERIFY2(!variableOf(resultsOf(formula)[0]), formula);
    QVERIFY(!variableOf(resultsOf("x * a", {{"x", "normal(4)"}, {"a", "normal(4)"}})[0]));
  }

  void aPlotHoldsTheRunTheTruthAndTheError() {
    const FunctionPlot plot =
        plotFunction(resultsOf("sqrt(x + 1) - sqrt(x)"), 0, {1, 1e30, true}, ErrorScale::Relative);
    QCOMPARE(plot.truth.values.size(), 1024);
    for (size_t at = 0; at < plot.truth.values.size(); ++at) {
      const auto x = static_cast<float>(plot.truth.positions[at]);
      const double truth = 1 / (std::sqrt(x + 1.0) + std::sqrt(static_cast<double>(x)));
      const float got = std::sqrt(x + 1) - std::sqrt(x);
      QVERIFY(std::abs(plot.truth.values[at] / truth - 1) < 2e-9);  // 0.01 ULP
      for (const PlottedRun& run : plot.runs) {
        QCOMPARE(run.values.values[at], got);
        QVERIFY(std::abs(run.errors.values[at] - std::abs(got / truth - 1)) < 1e-8);
      }
    }
  }

  void aDeepZoomShowsSingleFloats() {
    const FunctionPlot plot = plotFunction(resultsOf("2 * x"), 0, {1, 1 + 0x1p-21}, ErrorScale::Digits);
    QCOMPARE((plot.runs[0].values.values | std::ranges::to<std::set>()).size(), 5);
    QCOMPARE(plot.runs[0].errors.values, std::vector(5, -std::log10(0x1p-24)));
  }

  void aStretchStaysWithinWhatCanBePlotted() {
    for (const double factor : {0.1, 10.0}) {
      for (Stretch stretch : {Stretch{1, 2}, Stretch{1, 2, true}, Stretch{-1, 1}}) {
        for (int notch = 0; notch < 400; ++notch) stretch = stretch.between(0.5 - factor / 2, 0.5 + factor / 2);
        QVERIFY(stretch.low < stretch.high && std::isfinite(stretch.high - stretch.low) &&
                (!stretch.logarithmic || stretch.low > 0));
      }
    }
    VERIFY_HAS(errorOf([] { Stretch::parse("2", "1", false); }), "above its start");
    VERIFY_HAS(errorOf([] { Stretch::parse("0", "1", true); }), "above 0");
    VERIFY_HAS(errorOf([] { Stretch::parse("0", "nan", false); }), "reaches from");
    VERIFY_HAS(errorOf([] { Stretch::parse("1,5", "2", false); }), "not a number");
  }

  void aRunningSumIsThatOfALoop() {
    Experiment experiment =
        experimentOf("sum", {{"x", "uniform(1000,3)"}}, everyBackend({.arithmetic = {.order = SumOrder::Sequential}}));
    experiment.axes = "0";
    const std::vector<RunResult> results = inspect(experiment);
    const RunningResult running = runningResultOf(results, 0, {0, 2});
    QCOMPARE(running.truth.positions.back(), 1000);
    for (size_t point = 0; point < running.truth.positions.size(); ++point) {
      float total = 0;
      for (int64_t term = 0; term < static_cast<int64_t>(running.truth.positions[point]); ++term)
        total += static_cast<float>(results[0].setting->problem.first().at(3 * term + 2));
      for (const PlottedRun& run : running.runs) QCOMPARE(run.values.values[point], total);
    }
  }

  void bitsAreReadOut() {
    QCOMPARE(anatomyOf(DType::F32, -0.375).reading, "0xBEC00000 = -1.5 × 2^-2");
    QCOMPARE(anatomyOf(DType::F16, 0x1p-16).reading, "0x0100 = 0.25 × 2^-14");
  }

  void aSlipGetsItsFix() {
    for (const auto& [formula, advice] : {std::pair("sqr(x)", "did you mean 'sqrt'"),
                                          {"ln(x)", "write log(x)"},
                                          {"1 - cos x", "a call as cos(x)"},
                                          {"total = x; totl", "did you mean 'total'"},
                                          {"x(x + 1)", "x * (...)"},
                                          {"e^x", "exp(x)"}})
      VERIFY_HAS(errorOf([&] { resultsOf(formula); }), advice);
  }
};

QTEST_GUILESS_MAIN(PlotsTest)
#include "plots_test.moc"
