#include "engine/judge/budget.hpp"

#include <cmath>
#include <numeric>
#include <random>

#include "engine/cpu/kernels.hpp"
#include "engine/ulpscope.hpp"
#include "tests/support/support.hpp"

using namespace ulp;
using namespace ulp::test;

namespace {

using Sources = std::map<std::string, std::string>;

double budgetOf(const std::string& op, const Sources& inputs, const Run& run = {}, int64_t element = 0) {
  return resultOf(experimentOf(op, inputs, {run})).budgetAt(0, element);
}

RunResult checked(const std::string& op, const Sources& inputs, const std::string& y, const Arithmetic& declared = {}) {
  return resultOf(experimentOf(op, inputs, {{.arithmetic = declared, .subject = Recorded{{{"y", parseSource(y)}}}}}));
}

Verdict ownFormula(const std::string& formula, const std::string& x, DType dtype = DType::F32) {
  return resultOf(experimentOf("custom", {{"x", x}}, {{Formula{formula}, {dtype}}})).verdict;
}

/// x / sqrt(mean(x²) + eps) by rows, worked out in f64 and stored in x's dtype.
Tensor rmsNormOf(const Tensor& x, double eps, const std::function<double(int64_t element, double value)>& finish = {}) {
  std::vector<double> values = x.values();
  const int64_t width = x.shape().back();
  for (auto row = values.begin(); row != values.end(); row += width) {
    const double root = std::sqrt(std::inner_product(row, row + width, row, 0.0) / static_cast<double>(width) + eps);
    for (auto value = row; value != row + width; ++value)
      *value = finish ? finish(value - values.begin(), *value / root) : *value / root;
  }
  return {x.dtype(), x.shape(), values};
}

}  // namespace

#define VERIFY_BETWEEN(value, least, most)                                           \
  do {                                                                               \
    const double figure = value;                                                     \
    QVERIFY2(figure >= (least) && figure <= (most), std::to_string(figure).c_str()); \
  } while (false)

class BudgetTest : public QObject {
  Q_OBJECT

 private slots:
  /// Each range is worked out from the rule in docs/errors.md. At a value of 1, u is half an ULP.
  void budgetsArePinned() {
    QCOMPARE(budgetOf("relu", {{"x", "[3]"}}), 0.5);
    QCOMPARE(budgetOf("max", {{"x", "[1,2,3]"}}), 0.5);
    // One rounding has a spread of 0.425u, and one element may be 5.9 spreads off.
    VERIFY_BETWEEN(budgetOf("add", {{"a", "[1]"}, {"b", "[0.001]"}}), 1.5, 2.1);
    VERIFY_BETWEEN(budgetOf("add", {{"a", "[1]"}, {"b", "[0.01]"}}, {.arithmetic = {DType::BF16}}), 0.5, 0.5001);
    // 2u sqrt(n) (sum + |terms|) is 33 ULP for 1,024 ones.
    VERIFY_BETWEEN(budgetOf("sum", {{"x", "constant(1024)"}}), 33.4, 34);
    VERIFY_BETWEEN(budgetOf("softmax", {{"x", "constant(1024)"}}), 33, 62);
    // 16u (1 + condition), which is 1/2 for a root and 1 for a product.
    QCOMPARE(budgetOf("custom", {{"x", "[4]"}}, {Formula{"y = sqrt(x)"}}), 12.5);
    VERIFY_BETWEEN(budgetOf("custom", {{"x", "[1e12]"}}, {Formula{"y = sqrt(x + 1) - sqrt(x)"}}), 12.5, 13.5);
    QCOMPARE(budgetOf("custom", {{"x", "[1,1,1,1]"}}, {Formula{"y = sum(x)"}}), 16.5);
  }

  void theChanceOfARefusalDoesNotGrowWithTheSize() {
    for (const double tests : {1.0, 1e3, 1e8}) {
      // Student's density for 16 degrees of freedom, integrated over both tails.
      double chance = 0;
      for (int step = 0; step < 100000; ++step)
        chance += 2 * 0.3928 * std::pow(1 + std::pow(spreadsAllowed(tests) + 0.001 * step, 2) / 16, -8.5) * 0.001;
      VERIFY_BETWEEN(chance * tests, 1e-5, 1e-4);
    }
  }

  void theScreenPassesOnlyWhatTheRuleDoes() {
    forEachSimdTarget([](const char* target) {
      std::mt19937_64 random(7);
      const auto power = [&](double low, double high) {
        return std::exp2(std::uniform_real_distribution(low, high)(random));
      };
      for (const DType storage : {DType::F32, DType::F16, DType::BF16, DType::E4M3}) {
        constexpr int count = 3001;
        std::array<std::vector<double>, 3> columns;
        auto& [got, truth, bound] = columns;
        for (int index = 0; index < count + blockLength; ++index) {
          truth.push_back(index % 97 == 0 ? std::array{0.0, infinity, notANumber}[index % 3]
                                          : (index % 2 == 0 ? 1 : -1) * power(-30, 17));
          bound.push_back(ulpAt(storage, truth.back()) * power(-6, 4));
          got.push_back(roundTo(storage, truth.back() + ulpAt(storage, truth.back()) * power(-4, 3)));
        }
        const LeastBudget least{0.5, 0x1p-22};
        Screening screening{storage, least.perBound, least.perValue, infinity, infinity};
        std::array<Operand, 3> operands;
        std::ranges::transform(columns, operands.begin(), [](const auto& column) {
          return Operand{reinterpret_cast<const std::byte*>(column.data())};
        });
        std::vector<int32_t> rest(count);
        rest.resize(kernelsFor(DType::F64).screen(screening, operands.data(), 0, count, rest.data()));

        Histogram histogram{};
        double squares = 0;
        for (int index = 0; index < count; ++index) {
          const bool passed = !std::ranges::binary_search(rest, index);
          const bool finite = std::isfinite(got[index]) && std::isfinite(truth[index]);
          const bool within = isWithin(got[index], truth[index], least.at(truth[index], bound[index]), storage);
          QVERIFY2(finite ? passed == within : within || !passed, target);
          if (!passed || !finite) continue;
          ++histogram[binOf(ulpsOff(got[index], truth[index], storage))];
          squares += std::pow(got[index] - truth[index], 2);
        }
        QVERIFY(rest.size() > 300 && rest.size() < 2700);
        QVERIFY2(std::equal(screening.histogram.begin(), screening.histogram.end(), histogram.begin()), target);
        QCOMPARE(std::accumulate(screening.errorSquares.begin(), screening.errorSquares.end(), 0.0), squares);
      }
    });
  }

  void everyElementIsGradedByTheBudgetThatIsDrawn() {
    for (const auto& [op, formula] :
         {std::pair("custom", "y = log(1 + x) / x"), {"softplus", "y = log(1 + exp(x)) * (1 + x * 1e-3)"}}) {
      const RunResult result = inspect(experimentOf(op, {{"x", "uniform(3000, scale=0.05)"}}, {{Formula{formula}}}),
                                       {.keepReference = true})[0];
      QCOMPARE(result.verdict, Verdict::Wrong);
      const Tensor budget = result.budgetOn(0, wholeBox({3000}));
      for (int64_t element = 0; element < 3000; ++element) {
        const double ulps =
            ulpsOff(result.outputs[0].at(element), result.setting->truths[0].value.at(element), DType::F32);
        QCOMPARE(result.tallies[0].grades.storage()[element] != std::byte{0}, ulps > budget.at(element));
      }
    }
  }

  void aSmallValueIsNotFreeBesideALargeOne() {
    const Arithmetic bf16{DType::BF16};
    QCOMPARE(checked("rms_norm", {{"x", "[200,1,1,1]"}}, "[2,0,0,0]", bf16).verdict, Verdict::Wrong);
    QCOMPARE(checked("rms_norm", {{"x", "[200,1,1,1]"}}, "[2,0.01,0.01,0.01]", bf16).verdict, Verdict::Rounding);
    QCOMPARE(checked("softmax", {{"x", "[30,0,0]"}}, "[1,0,0]", bf16).verdict, Verdict::Wrong);
    QCOMPARE(resultOf(experimentOf(
                          "logsumexp", {{"x", "constant(128)"}, {"dy", "1"}},
                          {{.arithmetic = bf16, .subject = Recorded{{{"dx", parseSource("constant(128, scale=0)")}}}}}))
                 .verdict,
             Verdict::Wrong);
  }

  void aDeclaredArithmeticSetsTheStandard() {
    // A plain f32 loop over 1,000 copies of 0.1 gives 99.99905, and one in bf16 over ones stalls at 256.
    const Sources tenths{{"x", "constant(1000, scale=0.1)"}};
    QCOMPARE(checked("sum", tenths, "99.99905").verdict, Verdict::Imprecise);
    QCOMPARE(checked("sum", tenths, "99.99905", {.order = SumOrder::Sequential}).verdict, Verdict::Rounding);
    QCOMPARE(checked("sum", tenths, "99.99905", {.order = SumOrder::Kahan}).verdict, Verdict::Wrong);
    QCOMPARE(checked("sum", tenths, "100.0001").verdict, Verdict::Rounding);
    QCOMPARE(checked("sum", tenths, "100.0001", {.accumulate = DType::F64}).verdict, Verdict::Wrong);
    QCOMPARE(checked("sum", tenths, "100", {.compute = DType::F64}).verdict, Verdict::Rounding);
    const Sources ones{{"x", "constant(1000)"}};
    QCOMPARE(checked("sum", ones, "256").verdict, Verdict::Wrong);
    QCOMPARE(checked("sum", ones, "999").verdict, Verdict::Wrong);
    const RunResult stalled = checked("sum", ones, "256", {.accumulate = DType::BF16});
    QCOMPARE(stalled.verdict, Verdict::Rounding);
    VERIFY_HAS(stalled.explanation, "The declared arithmetic rounds to bf16");
    QCOMPARE(checked("sum", ones, "256", {.accumulate = DType::BF16, .order = SumOrder::Pairwise}).verdict,
             Verdict::Wrong);
    QCOMPARE(checked("exp", {{"x", "[1]"}}, "[2.71875]").verdict, Verdict::Wrong);
    QCOMPARE(checked("exp", {{"x", "[1]"}}, "[2.71875]", {.compute = DType::F16}).verdict, Verdict::Rounding);
  }

  void aShortcutMustShowInAllTheErrors() {
    const Tensor x = normalTensor({24, 700}, DType::BF16, 3, 1);
    const Tensor weight = normalTensor({700}, DType::BF16, 4, 1);
    const auto verdictOf = [&](const std::function<double(int64_t, double)>& finish) {
      const auto weighted = [&](int64_t element, double h) { return finish(element, h) * weight.at(element % 700); };
      return check("rms_norm", {{"x", x}, {"weight", weight}}, {{"y", rmsNormOf(x, 1e-5, weighted)}});
    };
    QCOMPARE(verdictOf([](int64_t, double h) { return h; }).verdict, Verdict::Rounding);
    const RunResult kept = verdictOf([](int64_t, double h) { return roundTo(DType::BF16, h); });
    QCOMPARE(kept.verdict, Verdict::Imprecise);
    VERIFY_HAS(kept.explanation, "`h = x * r` is kept in bf16");
    // Two ULPs would pass beside that shortcut, but no other element shows it.
    QCOMPARE(verdictOf([](int64_t element, double h) { return element == 5000 ? h * 1.016 : h; }).verdict,
             Verdict::Wrong);
    // Here each error could come of it, but together they lean.
    const RunResult leaning = verdictOf([](int64_t, double h) { return roundTo(DType::BF16, h) * 1.004; });
    QCOMPARE(leaning.verdict, Verdict::Wrong);
    QVERIFY(leaning.tallies[0].failedTest);
  }

  void aRoundedSumExcusesOnlyItsOwnRounding() {
    for (uint64_t seed = 1; seed <= 6; ++seed) {
      const Tensor x = normalTensor({4, 3000}, DType::BF16, seed, 1);
      const auto verdictWith = [&](double roundings) {
        std::vector<double> values = x.values();
        for (auto row = values.begin(); row != values.end(); row += 3000) {
          const double peak = *std::max_element(row, row + 3000);
          std::transform(row, row + 3000, row, [=](double value) { return std::exp(value - peak); });
          const double sum = std::accumulate(row, row + 3000, 0.0);
          const double divisor = sum + roundings * (roundTo(DType::BF16, sum) - sum);
          std::transform(row, row + 3000, row, [=](double value) { return value / divisor; });
        }
        return check("softmax", {{"x", x}}, {{"y", Tensor(DType::BF16, x.shape(), values)}});
      };
      VERIFY_HAS(verdictWith(1).explanation, "`s = sum(e)` is kept in bf16");
      QCOMPARE(verdictWith(-1).verdict, Verdict::Wrong);
    }
  }

  /// Rows of much the same size are rounded much the same way, as if by another eps.
  void roundingsThatLookLikeAFaultAreNotOne() {
    for (uint64_t seed = 1; seed <= 60; ++seed) {
      const Tensor x = realise(parseSource(fmt::format("uniform(3, 2000, seed={})", seed)), DType::F16);
      const auto half = [](double value) { return roundTo(DType::F16, value); };
      std::vector<double> values = x.values();
      for (auto row = values.begin(); row != values.end(); row += 2000) {
        const double squares =
            std::accumulate(row, row + 2000, 0.0, [&](double sum, double a) { return sum + half(a * a); });
        const double root = half(std::sqrt(half(half(squares / 2000) + 1e-5)));
        std::transform(row, row + 2000, row, [=](double value) { return value / root; });
      }
      const RunResult result = check("rms_norm", {{"x", x}}, {{"y", Tensor(DType::F16, x.shape(), values)}});
      QVERIFY2(result.verdict <= Verdict::Imprecise, result.explanation.c_str());
    }
  }

  void aShiftMayBeRoundedButNotChanged() {
    const Tensor x = realise(parseSource("uniform(2, 1329)"), DType::F16);
    const auto verdictWith = [&](double shift) {
      std::vector<double> values = x.values();
      for (double& value : values) value = 0.5 * value + roundTo(DType::F16, shift);
      Experiment experiment =
          experimentOf("affine", {}, {{.subject = Recorded{{{"y", given(Tensor(DType::F16, x.shape(), values))}}}}});
      experiment.inputs["x"] = given(x);
      experiment.parameters = {{"scale", "0.5"}, {"shift", "0.3"}};
      return resultOf(experiment).verdict;
    };
    QCOMPARE(verdictWith(0.3), Verdict::Imprecise);
    QCOMPARE(verdictWith(0.301), Verdict::Wrong);
  }

  void aStepThatOverflowsIsNoShortcut() {
    QCOMPARE(checked("rms_norm", {{"x", "[300, 301]"}}, "[0, 0]", {DType::F16}).verdict, Verdict::Wrong);
  }

  void aPowerOfTwoLosesSmallTermsLikeAnyValue() {
    for (const int top : {1024, 1032})
      QCOMPARE(
          checked("log_softmax", {{"x", fmt::format("[{}, {}]", top, top - 64)}}, "[0, -64]", {DType::BF16}).verdict,
          Verdict::Imprecise);
  }

  /// As a GPU takes it: a power of two, with subnormals flushed. Here all the values are 0 or one other.
  void aUsualExpIsNoOtherFunction() {
    for (int scale = 30; scale <= 102; scale += 4) {
      const Tensor x = realise(parseSource(fmt::format("random(6, 13, scale={0}, seed={0})", scale)), DType::F32);
      std::vector<double> values = x.values();
      for (auto row = values.begin(); row != values.end(); row += 13) {
        std::transform(row, row + 13, row, [=](double value) {
          return std::exp2(static_cast<float>(value - scale) * std::numbers::log2e_v<float>);
        });
        const double sum = std::accumulate(row, row + 13, 0.0);
        std::transform(row, row + 13, row, [=](double value) { return value / sum < 0x1p-126 ? 0 : value / sum; });
      }
      const RunResult result = check("softmax", {{"x", x}}, {{"y", Tensor(DType::F32, x.shape(), values)}});
      QVERIFY2(result.verdict <= Verdict::Imprecise, result.explanation.c_str());
    }
  }

  void aCastTakesTiesToEven() {
    const Sources ties{{"x", "[2049, 2051, -2049]"}};
    QCOMPARE(checked("cast", ties, "[2048, 2052, -2048]").verdict, Verdict::Rounding);

    QCOMPARE(checked("cast", ties, "[2050, 2052, -2050]").verdict, Verdict::Wrong);
  }

  void anotherFunctionIsWrongHoweverNear() {
    for (const auto& [dtype, scale] : {std::pair(DType::BF16, 0.1), {DType::F16, 0.3}, {DType::F32, 1.5}}) {
      const Tensor x = normalTensor({12, 4100}, dtype, 5, scale);
      QCOMPARE(check("rms_norm", {{"x", x}}, {{"y", rmsNormOf(x, 1e-5)}}).verdict, Verdict::Rounding);
      const RunResult result = check("rms_norm", {{"x", x}}, {{"y", rmsNormOf(x, 1e-6)}});
      QVERIFY2(result.verdict == Verdict::Wrong, result.explanation.c_str());
      VERIFY_HAS(result.explanation, "eps is 1e-6");
    }
  }

  void ownFormulasAreJudgedByTheirCondition() {
    struct Case {
      std::string cancels, rewrite, x;
    };
    const std::vector<Case> cases{
        {"y = sqrt(x + 1) - sqrt(x)", "y = 1 / (sqrt(x + 1) + sqrt(x))", "[1e12]"},
        {"y = sqrt(x + 1) - sqrt(x)", "y = 1 / (sqrt(x + 1) + sqrt(x))", "[1e30]"},
        {"y = log(x + 1) - log(x)", "y = log1p(1 / x)", "uniform(50, scale=1e6, offset=1e5)"},
        {"y = 1 / x - 1 / (x + 1)", "y = 1 / (x * (x + 1))", "uniform(50, scale=1e6, offset=1e5)"},
        {"y = log(1 + x) / x", "y = log1p(x) / x", "uniform(50, scale=1e-5)"},
        {"y = x * x - 2 * x + 1", "y = (x - 1) ** 2", "uniform(50, scale=1e-3, offset=1)"},
        {"y = (((x - 8) * x + 24) * x - 32) * x + 16", "y = (x - 2) ** 4", "uniform(50, scale=0.02, offset=1.99)"},
        {"y = average(x * x) - average(x) ** 2", "y = average(centred(x) ** 2)", "normal(8, 200, offset=1e4)"}};
    for (const Case& entry : cases) {
      for (const DType dtype : {DType::F32, DType::F64}) {
        QVERIFY2(ownFormula(entry.cancels, entry.x, dtype) == Verdict::Wrong, entry.cancels.c_str());
        QVERIFY2(ownFormula(entry.rewrite, entry.x, dtype) == Verdict::Rounding, entry.rewrite.c_str());
      }
    }
    for (const char* sound : {"y = x @ transpose(x)", "y = softmax(x)", "y = layer_norm(x)", "y = x - max(x * 0.1)",
                              "y = exp(x) - 2", "y = fold(x, 0, lambda s, v: s + v)", "y = where(x * 0.1 > 0.3, x, 0)"})
      QVERIFY2(ownFormula(sound, "normal(16, 300, scale=3)") == Verdict::Rounding, sound);
  }

  void aCastIsFunctionAndADtypeIsArithmetic() {
    for (const RunResult& result : inspect(experimentOf("custom", {{"x", "normal(20000)"}, {"dy", "normal(seed=1)"}},
                                                        everyBackend({Formula{"y = cast(exp(x), f16) - 1"}}))))
      QVERIFY2(result.verdict == Verdict::Rounding, result.explanation.c_str());
    const auto truthOf = [](const char* formula) {
      return resultOf(experimentOf("custom", {{"x", "[2049, 2051, 1e-7, 7e4]"}},
                                   {{Formula{formula}, {}, Computed{Backend::Reference}}}))
          .outputs[0]
          .values();
    };
    QCOMPARE(truthOf("y = cast(x, f16)"), std::vector<double>({2048, 2052, 0x1p-23, infinity}));
    QCOMPARE(truthOf("y: f16 = x * 1")[0], 2049.0);
    QCOMPARE(ownFormula("s: f16 = x * x; y = s + 1", "normal(100)"), Verdict::Imprecise);
  }

  void theHeadlineLeadsWithWhatMatters() {
    const RunResult overflow = checked("mul", {{"a", "300"}, {"b", "300"}}, "inf", {DType::F16});
    QCOMPARE(overflow.verdict, Verdict::Rounding);
    QVERIFY2(overflow.explanation.starts_with("Finite inputs overflowed f16"), overflow.explanation.c_str());
    QCOMPARE(checked("mul", {{"a", "300"}, {"b", "300"}}, "65504", {DType::F16}).verdict, Verdict::Convention);
    VERIFY_HAS(resultOf(experimentOf("layer_norm", {{"x", "normal(300, 300)"}})).explanation, "larger terms cancel");
    VERIFY_HAS(checked("sum", {{"x", "[1e6, 0.01, -1e6]"}}, "0").explanation, "condition number is 2e+08");
  }

  void figuresOfTheWholeOutput() {
    const Moments sums = checked("relu", {{"x", "[3, 4]"}}, "[4, 3]").tallies[0].moments;
    QCOMPARE(sums.relativeRms(), std::sqrt(2.0) / 5);
    QCOMPARE(sums.sqnrDb(), 10 * std::log10(12.5));
    QCOMPARE(sums.cosine(), 24.0 / 25);
  }
};

QTEST_GUILESS_MAIN(BudgetTest)
#include "budget_test.moc"
