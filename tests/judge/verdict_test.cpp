#include <QFile>

#include "engine/display/statistics.hpp"
#include "tests/support/support.hpp"

using namespace ulp;
using namespace ulp::test;

class VerdictTest : public QObject {
  Q_OBJECT

 private slots:
  void cleanup() { VERIFY_CLEAN(joined(takeValidationMessages(), "\n")); }

  void faultsAreGradedAndExplained() {
    struct Case {
      std::string op, x;
      Run run;
      Verdict verdict;
      std::string explanation;
    };
    const Arithmetic half{DType::F16, DType::F16};
    const std::vector<Case> cases{
        {"softmax",
         "[[1,2],[12,11]]",
         {"naive", half},
         Verdict::Wrong,
         "1 of 2 slices holds NaN: `e = exp(x)` overflowed f16 at [1, 0], where x = 12 > 11.09."},
        {"softmax",
         "[[-inf,-inf],[1,1]]",
         {"shifted"},
         Verdict::Convention,
         "`e = exp(x - m)` computed -inf - -inf = NaN at [0, 0]"},
        {"log_softmax", "[20,0]", {"shifted"}, Verdict::Imprecise, "absorbed small terms"},
        {"log_softmax", "[0,-110]", {"log_of_softmax"}, Verdict::Wrong, "`p = softmax(x)` underflowed f32"},
        {"softmax", "normal(4,50)", {"stable", {DType::F32, DType::F16}}, Verdict::Imprecise, "over the budget"},
        {"softmax",
         "constant(128256)",
         {Formula{"y = x * 0"}},
         Verdict::Wrong,
         "128,256 of 128,256 elements are wrong"},
        {"softmax", "[1,2,3]", {Formula{"y = softmax(x) * 1.001"}}, Verdict::Wrong, "the recipe's own steps give"},
        {"softmax",
         "[1,2,3]",
         {Formula{"mine = (x + 1e8) - 1e8; y = softmax(mine)"}},
         Verdict::Wrong,
         "`mine = (x + 1e8) - 1e8`"}};
    for (const Case& entry : cases) {
      for (const RunResult& result : inspect(experimentOf(entry.op, {{"x", entry.x}}, everyBackend(entry.run)))) {
        VERIFY_HAS(result.failure + result.explanation, entry.explanation);
        QVERIFY2(result.verdict == entry.verdict, result.explanation.c_str());
      }
    }
  }

  void largestErrorIsMeasuredInUlps() {
    // Three spacings above 0.5, where f32 and f64 step by 2^-24 and 2^-53.
    for (const auto& [dtype, formula] :
         {std::pair(DType::F32, "y = x + 3 * 2 ** -24"), {DType::F64, "y = x + 3 * 2 ** -53"}}) {
      QVERIFY(
          std::abs(resultOf(experimentOf("softmax", {{"x", "[0.5,0.5]"}}, {{Formula{formula}, {dtype}}})).maxUlps() -
                   3) <= 0.01);
    }
  }

  void referenceEscalatesWhereF64Fails() {
    const auto truthOf = [](const std::string& steps, const std::vector<double>& x) {
      addOp("own", fmt::format("axes = 'any'\n[[recipe]]\nname = 'stable'\nsteps = '{}'", steps));
      const Reference reference({"own", {{"x", Tensor(DType::F32, {std::ssize(x)}, x)}}}, DType::F32);
      const auto [values, uncertified] = reference.sharpValues({});
      return uncertified == 0 ? values[0].at(0) : notANumber;
    };
    QCOMPARE(truthOf("y = sum(x)", {1e30, 1, -1e30}), 1.0);
    QCOMPARE(truthOf("y = fold(x, 0, lambda s, v: s + v)", {1e30, 1, -1e30}), 1.0);
    QCOMPARE(truthOf("y = x @ abs(x)", {1e30, 2, -1e30}), 4.0);
    QCOMPARE(truthOf("y = log(exp(x)) + log(exp(-2 * x))", {20000}), -20000.0);
    QCOMPARE(truthOf("y = where(1 + x > 1, 5, 7)", {1e-30}), 5.0);
    QVERIFY(std::isnan(truthOf("y = where(sqrt(x) * sqrt(x) == x, 5, 7)", {2})));
  }

  void badEntriesAreNamed() {
    const auto refusal = [](const std::map<std::string, std::string>& sources, const std::string& axes = "-1") {
      return errorOf([&] {
        Experiment experiment = experimentOf("masked_softmax", sources);
        experiment.axes = axes;
        resultOf(experiment);
      });
    };
    VERIFY_HAS(refusal({{"x", "[[1,2]]"}, {"mask", "causal"}}, "2"), "axis 2 is out of range for a tensor of rank 2");
    VERIFY_HAS(refusal({{"x", "[[1,2]]"}, {"mask", "[1,0,1]"}}), "mask: shape [3] does not broadcast to [1, 2]");
    VERIFY_HAS(refusal({{"x", "[1,2]"}, {"mask", "[0,-inf]"}}), "there is -inf at [1]");
    VERIFY_HAS(refusal({{"x", "[1,2]"}}), "needs the input mask");
    VERIFY_HAS(refusal({{"x", "normal(100000,100000)"}, {"mask", "causal"}}), "2^28");
  }

  void oneNanAmongMillionsStillShows() {
    const Tensor x = normalTensor({2000, 2000});
    x.set(1234 * 2000 + 777, notANumber);
    const Raster raster = rasterise(x, {}, 100, 100);
    QCOMPARE(std::ranges::count_if(raster.values, [](double value) { return std::isnan(value); }), 1);
    QVERIFY(std::isnan(raster.values[61 * 100 + 38]));
    QCOMPARE(summarise(x).nans, 1);
  }

  void publishedOverflowCountIsReproduced() {
    if (!QFile::exists(mnistPath())) QSKIP("the MNIST logits are not here");
    const Arithmetic half{DType::F16, DType::F16, {}, SumOrder::Sequential};
    for (const auto& [recipe, overflows] : {std::pair("naive", 475), {"stable", 0}}) {
      for (const RunResult& result :
           inspect(experimentOf("logsumexp", {{"x", mnistPath().toStdString()}}, everyBackend({recipe, half})))) {
        QCOMPARE(summarise(result.outputs.at(0)).positiveInfinities, overflows);
      }
    }
  }
};

QTEST_GUILESS_MAIN(VerdictTest)
#include "verdict_test.moc"
