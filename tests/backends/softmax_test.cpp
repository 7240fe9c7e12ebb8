#include <random>

#include "engine/cpu/executor.hpp"
#include "engine/cpu/threads.hpp"
#include "tests/support/fault_layer.hpp"
#include "tests/support/oracle.hpp"

using namespace ulp;
using namespace ulp::test;

namespace {

/// Outputs and gradients against the oracle, and the verdict too, on every backend.
std::string checkOp(const std::string& op, const Tensor& x, int axis, Tensor mask = {},
                    const std::vector<Run>& runs = everyBackend(), int bits = 320) {
  const Tensor dy = normalTensor(x.shape(), x.dtype(), 2, 1);
  Experiment experiment{op, {{"x", given(x)}, {"dy", given(dy)}}, std::to_string(axis), false, {}, runs};
  if (op.starts_with("masked")) {
    if (!mask) mask = generate({Pattern::Random}, x.shape(), DType::Bool);
    experiment.inputs["mask"] = given(mask);
  }
  const SoftmaxTruth truth = softmaxOracle(x, mask, dy, axis, op.contains("log"), bits);
  for (const RunResult& result : inspect(experiment)) {
    std::string fault = result.failure;
    if (fault.empty()) fault = checkAgainst(result.outputs[0], truth.y, defaultCompute(x.dtype()));
    if (fault.empty()) fault = checkAgainst(result.outputs[1], truth.dx, defaultCompute(x.dtype()));
    if (fault.empty() && result.verdict != Verdict::Rounding) fault = result.explanation;
    if (!fault.empty())
      return fmt::format("{} in {} on {}, axis {}: {}", op, nameOf(x.dtype()),
                         backendNames[result.run.computed()->backend], axis, fault);
  }
  return "";
}

const std::array<std::string, 4> family{"softmax", "log_softmax", "masked_softmax", "masked_log_softmax"};

}  // namespace

class SoftmaxTest : public QObject {
  Q_OBJECT

 private slots:
  void cleanup() { VERIFY_CLEAN(joined(takeValidationMessages(), "\n")); }

  void everyAxisAndDtype() {
    for (const std::string& op : family) {
      for (const DType dtype : {DType::F64, DType::F32, DType::F16, DType::BF16}) {
        for (int axis = 0; axis < 3; ++axis) VERIFY_CLEAN(checkOp(op, normalTensor({5, 7, 67}, dtype), axis));
      }
    }
    for (int axis = 0; axis < maxRank; ++axis)
      VERIFY_CLEAN(checkOp("softmax", normalTensor({2, 3, 1, 2, 4, 2, 3, 2}), axis));
  }

  void views() {
    const Tensor base = normalTensor({6, 50, 70});
    const Layout& layout = base.layout();
    const Tensor rowMask = generate({Pattern::Random}, {70}, DType::Bool);
    for (int axis = 0; axis < 3; ++axis) {
      VERIFY_CLEAN(checkOp("softmax", base.viewed(layout.permuted({2, 0, 1})), axis));
      VERIFY_CLEAN(checkOp("log_softmax", base.sliced({{1, 3, 2}, {49, 50, -1}, {3, 22, 3}}), axis));
      VERIFY_CLEAN(checkOp("masked_softmax",
                           base.viewed(layout.sliced({{0, 6}, {4, 1}, {0, 70}}).broadcast(base.shape())), axis,
                           rowMask));
    }
  }

  void lengthsAroundVectorsTilesAndWorkgroups() {
    std::vector<Run> runs = everyBackend();
    runs.push_back({.subject = Computed{Backend::Vulkan, {.likeHardware = true}}});
    for (const int64_t edge : {2, 4, 8, 16, 32, 48, 64, 128, 256, 512, 1024, 2048, 4096, 16384, 24576}) {
      for (const int64_t length : {edge - 1, edge, edge + 1}) {
        const int64_t slices = length > 1024 ? 2 : 9;
        VERIFY_CLEAN(checkOp("softmax", normalTensor({slices, length}), 1, {}, runs, 256));
        VERIFY_CLEAN(checkOp("masked_log_softmax", normalTensor({length, slices}), 0, {}, runs, 256));
      }
    }
  }

  void subgroupsWithFewerLanesThanTheyClaim() {
    QVERIFY(vulkanDevice({}).canShuffle);
    replaceDevice("overstated");
    const auto restore = qScopeGuard([] { replaceDevice(""); });
    QCOMPARE(vulkanDevice({}).subgroupSize, 32);
    const std::vector<Run> runs{{.subject = Computed{Backend::Vulkan}},
                                {.subject = Computed{Backend::Vulkan, {.likeHardware = true}}}};
    for (const DType dtype : {DType::F32, DType::F64}) {
      for (const int64_t length : {33, 100, 513, 20000})
        VERIFY_CLEAN(checkOp("softmax", normalTensor({3, length}, dtype), 1, {}, runs, 256));
    }
  }

  void seventyThousandSlices() {
    VERIFY_CLEAN(checkOp("softmax", normalTensor({70000, 3}), 1, {}, everyBackend(), 128));
    VERIFY_CLEAN(
        checkOp("softmax", converted(normalTensor({70000, 33}, DType::E4M3), DType::F32), 1, {}, everyBackend(), 64));
  }

  void oneSliceOfNineMillion() {
    VERIFY_CLEAN(
        checkOp("softmax", converted(normalTensor({9'000'000}, DType::BF16), DType::F32), 0, {}, everyBackend(), 96));
  }

  void specialValues() {
    const double inf = infinity;
    const std::vector<double> rows{-inf, -inf, -inf, -inf, 1,   2, inf,   1, 2,      1,   notANumber, 2,
                                   7,    7,    7,    80,   -20, 0, 1e-40, 0, -1e-40, 6e4, 6e4,        -6e4};
    for (const std::string& op : family) {
      for (const DType dtype : {DType::F64, DType::F32, DType::F16}) {
        VERIFY_CLEAN(checkOp(op, Tensor(dtype, {8, 3}, rows), 1,
                             op.starts_with("masked") ? Tensor(DType::Bool, {3}, {1, 0, 1}) : Tensor(), everyBackend(),
                             512));
      }
    }
  }

  void scalarsAndEmptyTensors() {
    for (const Run& run : everyBackend()) {
      VERIFY_CLEAN(differenceOf(resultOf(experimentOf("softmax", {{"x", "2.5"}}, {run})).outputs[0].values(), {1}));
      for (const std::string shape : {"3,0", "0,3"}) {
        const RunResult result =
            resultOf(experimentOf("log_softmax", {{"x", "normal(" + shape + ")"}, {"dy", "normal"}}, {run}));
        QCOMPARE(result.outputs[1].shape(), parseShape(shape));
      }
    }
  }

  void gradientOfADominantEntryKeepsItsDigits() {
    for (const Run& run : everyBackend()) {
      const RunResult result = resultOf(experimentOf("softmax", {{"x", "[20,0]"}, {"dy", "[1,0]"}}, {run}));
      QVERIFY(std::abs(result.outputs[1].at(0) / 2.0611536139418493e-9 - 1) < 1e-6);
    }
  }

  void referenceIsGoodToAHundredthOfAnUlp() {
    for (const DType dtype : {DType::F32, DType::F64}) {
      const Tensor x = normalTensor({7, 40}, dtype, 5, 12);
      const Tensor dy = normalTensor({7, 40}, dtype, 6);
      for (const bool logarithmic : {false, true}) {
        const RunResult result = resultOf({family[logarithmic ? 1 : 0],
                                           {{"x", given(x)}, {"dy", given(dy)}},
                                           "1",
                                           false,
                                           {},
                                           {{.subject = Computed{Backend::Reference}}}});
        SoftmaxTruth truth = softmaxOracle(x, {}, dy, 1, logarithmic);
        for (Exact& exact : truth.dx) exact.sensitivity = 0;
        for (Exact& exact : truth.y) exact.sensitivity = 0;
        VERIFY_CLEAN(checkAgainst(result.outputs[0], truth.y, dtype, 0.01));
        VERIFY_CLEAN(checkAgainst(result.outputs[1], truth.dx, dtype, 0.01));
      }
    }
  }

  void stridesAndThreadsChangeNoBit() {
    std::mt19937 random(7);
    for (int trial = 0; trial < 40; ++trial) {
      const Shape shape{static_cast<int64_t>(1 + random() % 40),
                        static_cast<int64_t>(1 + random() % (trial % 4 == 0 ? 70000 : 700))};
      const Tensor x = normalTensor(shape, DType::F32, trial);
      const Tensor columnMajor = x.viewed(x.layout().permuted({1, 0})).copy().viewed(Layout::columnMajor(shape));
      const Tensor usual = evaluateFormula("softmax(x)", {{"x", x}});
      limitThreads(1);
      const Tensor other = evaluateFormula("softmax(x)", {{"x", columnMajor}});
      limitThreads(0);
      VERIFY_CLEAN(differenceOf(other.values(), usual.values()));
      // Long slices on a first axis are cut into segments, and those on a last are not.
      const Tensor down = evaluateFormula("transpose(softmax(contiguous(transpose(x)), axis=0))", {{"x", x}});
      VERIFY_CLEAN(differenceOf(down.values(), usual.values()));
    }
  }
};

QTEST_GUILESS_MAIN(SoftmaxTest)
#include "softmax_test.moc"
