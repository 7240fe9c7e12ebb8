#include <cmath>
#include <numeric>

#include "tests/hunt/own_kernels.hpp"

using namespace ulp;
using namespace ulp::test;

namespace {

constexpr int64_t wholeTour = 120;

/// Bounded by cases and not by time, so that it does the same on any machine.
Hunt hunted(const std::string& op, const Run& run, HuntOptions options = {}) {
  options.seconds = 1000;
  options.mostCases = options.mostCases.value_or(wholeTour);
  return hunt({.op = op, .runs = {run}}, options);
}

/// Sums each row's first `most` elements in f64.
auto sumOfFirst(int64_t most) {
  return [most](KernelCall& call) {
    for (int64_t row = 0; row < call.rows(); ++row) {
      const float* x = call.data("x") + row * call.columns();
      call.data("y")[row] = static_cast<float>(std::accumulate(x, x + std::min(call.columns(), most), 0.0));
    }
  };
}

}  // namespace

class HuntTest : public QObject {
  Q_OBJECT

  OwnKernels kernels_;

 private slots:
  void aLambdaIsHuntedToItsEdge() {
    const HuntOptions options{.seconds = 1000, .mostCases = wholeTour};
    VERIFY_HAS(hunt("sum", sumOfFirst(INT64_MAX), DType::F32, options).explanation,
               "Nothing failed in 120 cases, with lengths up to 128,256");
    const Hunt found = hunt("sum", sumOfFirst(700), DType::F32, options);
    QCOMPARE(found.verdict, Verdict::Wrong);
    QCOMPARE(found.failures.at(0).headline, "It is wrong once the length passes 700");
    QCOMPARE(found.failures[0].result.setting->problem.first().shape(), Shape({1, 701}));
  }

  void theSameSeedTriesTheSameCases() {
    const auto inputsWith = [](uint64_t seed) {
      std::vector<double> firsts;
      const auto kernel = [&](KernelCall& call) {
        firsts.push_back(call.data("x")[0]);
        sumOfFirst(INT64_MAX)(call);
      };
      hunt("sum", kernel, DType::F32, {.seconds = 1000, .mostCases = 200, .seed = seed});
      return firsts;
    };
    QCOMPARE(inputsWith(4), inputsWith(4));
    QVERIFY(inputsWith(4) != inputsWith(5));
  }

  void resultsThatDifferBetweenRunsFail() {
    int calls = 0;
    const auto kernel = [&](KernelCall& call) {
      sumOfFirst(INT64_MAX)(call);
      if (++calls % 2 == 0) call.data("y")[0] = std::nextafter(call.data("y")[0], 0.0F);
    };
    VERIFY_HAS(hunt("sum", kernel).explanation, "Two runs differ");
  }

  void distinctFailuresAreToldApart() {
    const auto kernel = [](KernelCall& call) {
      sumOfFirst(300)(call);
      if (call.data("x")[0] < -50) call.data("y")[0] = NAN;
    };
    const Hunt found = hunt("sum", kernel, DType::F32, {.seconds = 1000, .mostCases = wholeTour});
    QCOMPARE(joined(found.failures, "; ", [](const Hunt::Failure& failure) { return failure.headline.substr(0, 48); }),
             "It gives NaN once the largest entry is under -50; It is wrong once the length passes 300");
  }

  /// ln of the largest f32 is 88.72, and of the largest f16 11.09.
  void anEdgeOfValuesIsFound() {
    VERIFY_HAS(hunted("softmax", {"naive"}).explanation, "It gives NaN once the largest entry passes 88.7");
    VERIFY_HAS(hunted("softmax", {"naive", {DType::F16, DType::F16}}).explanation, "overflowed f16");
    VERIFY_HAS(hunted("softplus", {Formula{"y = log(1 + exp(x))"}}).explanation,
               "an infinity once the largest entry passes 88.7");
  }

  void theExtremeRangeGoesFurther() {
    const Run run{Formula{"y = x / sqrt(mean(x * x) + eps)"}};
    QVERIFY(hunted("rms_norm", run, {.mostCases = 300}).failures.empty());
    VERIFY_HAS(hunted("rms_norm", run, {.reach = Reach::Extreme, .mostCases = 300}).explanation, "overflowed f32");
  }

  void gradientsAreHuntedOnRequest() {
    const Run run{Formula{"y = softmax(x); dx = y * dy"}};
    QVERIFY(hunted("softmax", run, {.mostCases = 16}).failures.empty());
    VERIFY_HAS(hunted("softmax", run, {.mostCases = 16, .gradients = true}).explanation, "dx[0, 0]");
  }

  void shadersGetTheirEdges() {
    for (const auto& [op, shader, bug, edge] : std::vector<std::array<const char*, 4>>{
             {"softmax", "softmax", "MAX_FROM_ZERO", "NaN once the largest entry is under"},
             {"softmax", "softmax", "AT_MOST_4096", "wrong once the length passes 4,096"},
             {"softmax", "softmax", "NO_LAST_BARRIER", "wrong once the length passes"},
             {"softmax", "online_softmax", "STARTS_AT_INFINITY", "with a slice that starts with -inf"},
             {"masked_softmax", "masked_softmax", "FIRST_ROW_MASK", "mask, with 2 rows"},
             {"layer_norm", "norm", "ONE_PASS", "wrong once the offset passes"},
             {"sum", "sum", "SHORT_LENGTH", "wrong once the length passes 65,535"},
             {"sigmoid", "activation", "ONE_TOO_FAR", "It writes out of bounds"},
             {"matmul", "matmul", "STALE_TILE", "at length 9, though not at 16"}}) {
      VERIFY_HAS(hunted(op, kernels_.listed(shader, {op, bug})).explanation, edge);
      VERIFY_HAS(hunted(op, kernels_.listed(shader, {op}), {.mostCases = 96}).explanation, "Nothing failed");
    }
  }

  void aShaderIsSparedWhatItDoesNotClaim() {
    const Run run = kernels_.byRows("for (uint i = 0; i < min(columns, 64); ++i) y[start + i] = max(x[start + i], 0);",
                                    std::string(OwnKernels::usualKeys) + "longest = 64");
    VERIFY_HAS(hunted("relu", run).explanation, "Nothing failed in 120 cases, with lengths up to 64,");
  }

  void everyOpCanBeHunted() {
    for (const std::string& op : Catalog::current().names()) {
      const Hunt found = hunted(op, {}, {.mostCases = 24});
      QVERIFY2(found.failures.empty() && found.cases >= 4, (op + ": " + found.explanation).c_str());
    }
  }
};

QTEST_GUILESS_MAIN(HuntTest)
#include "hunt_test.moc"
