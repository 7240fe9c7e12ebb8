#include "engine/graph/build.hpp"
#include "engine/search/edges.hpp"
#include "engine/vulkan/agenda.hpp"
#include "engine/vulkan/report_card.hpp"
#include "tests/support/fault_layer.hpp"

using namespace ulp;
using namespace ulp::test;

namespace {

/// On the CPU, then on Vulkan.
std::vector<RunResult> softmaxIn(DType dtype) {
  return inspect(experimentOf("softmax", {{"x", "[0, 0, -inf]"}}, everyBackend({.arithmetic = {dtype}})));
}

std::string faultOf(const RunResult& result) {
  return result.ran() ? differenceOf(result.outputs[0].values(), {0.5, 0.5, 0}) : result.failure;
}

}  // namespace

/// The faults come from tests/support/fault_layer.cpp.
class FaultsTest : public QObject {
  Q_OBJECT

 private slots:
  void cleanup() {
    replaceDevice("");
    VERIFY_CLEAN(joined(takeValidationMessages(), "\n"));
  }

  void withoutF64TheOtherDtypesRun() {
    replaceDevice("f64");
    VERIFY_CLEAN(faultOf(softmaxIn(DType::F32)[1]));
    VERIFY_CLEAN(faultOf(softmaxIn(DType::F64)[0]));
    VERIFY_HAS(softmaxIn(DType::F64)[1].failure, "has no f64");
  }

  void aFailureIsNamedAndTheNextRunWorks() {
    for (const auto& [fault, message] : {std::pair("lost", "device was lost"), std::pair("memory", "out of memory")}) {
      qputenv("VULKAN_FAULT", fault);
      for (int attempt = 0; attempt < 2; ++attempt) {
        const std::vector<RunResult> results = softmaxIn(DType::F32);
        VERIFY_CLEAN(faultOf(results[0]));
        VERIFY_HAS(results[1].failure, message);
      }
      qunsetenv("VULKAN_FAULT");
      VERIFY_CLEAN(faultOf(softmaxIn(DType::F32)[1]));
    }
  }

  void aDeviceThatFailsItsSelfTestIsBlamedAndGivesNoNumbers() {
    for (const auto& [fault, evidence] :
         {std::pair("shuffle", "sum in f32 gave"), std::pair("roundEven", "exp in f32 gave")}) {
      replaceDevice(fault);
      for (const Math math : {Math::Strict, Math::Native}) {
        const Run run{.subject = Computed{Backend::Vulkan, {math}}};
        const RunResult result = inspect(experimentOf("softmax", {{"x", "[1, 2]"}}, {run}))[0];
        QVERIFY(!result.ran() && result.outputs.empty());
        VERIFY_HAS(result.failure, "is at fault, not the recipe");
        VERIFY_HAS(result.failure, evidence);
        VERIFY_HAS(errorOf([&] { tryEdgeCases("softmax", run, {}); }), "is at fault");
      }
      VERIFY_CLEAN(faultOf(softmaxIn(DType::F32)[0]));
    }
    QVERIFY(!measureDevice({}).accuracies.empty());  // the report card is about the device
  }

  void f64AndMatmulAreTestedWhenFirstNeeded() {
    replaceDevice("double");
    VERIFY_CLEAN(faultOf(softmaxIn(DType::F32)[1]));
    VERIFY_HAS(softmaxIn(DType::F64)[1].failure, "in f64 gave");
    VERIFY_CLEAN(faultOf(softmaxIn(DType::F32)[1]));

    replaceDevice("vector");
    VERIFY_CLEAN(faultOf(softmaxIn(DType::F32)[1]));
    VERIFY_HAS(errorOf([] {
                 evaluateFormula("x @ x", {{"x", normalTensor({4, 4})}}, {.subject = Computed{Backend::Vulkan}});
               }),
               "matmul in f32 gave");
  }

  void aSelfTestThatWasCutShortIsRunAgain() {
    replaceDevice("");
    Device::open(0);
    qputenv("VULKAN_FAULT", "memory");
    VERIFY_HAS(softmaxIn(DType::F32)[1].failure, "out of memory");
    qputenv("VULKAN_FAULT", "shuffle");
    VERIFY_HAS(softmaxIn(DType::F32)[1].failure, "is at fault");
  }

  void tiedFloatControlsAreAskedForTogetherOrNotAtAll() {
    for (const char* faults : {"tied16", "tiedAll", "tied16 unrounded16", "tiedAll unrounded16"}) {
      replaceDevice(faults);
      for (const DType dtype : {DType::F32, DType::F64}) VERIFY_CLEAN(faultOf(softmaxIn(dtype)[1]));
    }
  }

  void aTensorPastTheLimitOfABindingRuns() {
    constexpr int64_t count = (1 << 25) + 1000;
    const Tensor x(DType::F32, {count});
    std::fill_n(reinterpret_cast<float*>(x.storage()), count, 1.0F);
    x.set(count - 1, 21);
    const Tensor y = evaluateFormula("x + x", {{"x", x}}, {.subject = Computed{Backend::Vulkan}});
    QCOMPARE(y.at(count - 2), 2);
    QCOMPARE(y.at(count - 1), 42);
  }

  void aTensorPastTheLimitOfAnAllocationIsRefusedByThatLimit() {
    const std::string refusal = errorOf([] {
      evaluateFormula("a + b", {{"a", normalTensor({8193, 1}, DType::F64)}, {"b", normalTensor({16384}, DType::F64)}},
                      {.subject = Computed{Backend::Vulkan}});
    });
    VERIFY_HAS(refusal, "a tensor takes 1,073,872,896 bytes");
    VERIFY_HAS(refusal, "allocates at most 1,073,741,824 at once");
  }

  void largeOpsWouldFillAGpuInFewWaits() {
    const auto loadOf = [](const Expr& value) { return loadOnGpu({{value, DType::F32}}, {}); };
    const Expr square = input(Tensor(DType::F32, {4096, 4096}), DType::F32);
    const Expr other = input(Tensor(DType::F32, {4096, 4096}), DType::F32);
    QVERIFY(loadOf(matmul(square, other)).waits <= 8);
    for (const Expr& value :
         {matmul(square, other), sum(square, {0}), sum(square, {1}), sum(square, {0, 1}), exp(square)})
      QVERIFY(loadOf(value).leastThreads >= 65536 && loadOf(value).leastThreads <= 4096 * 4096);
    // Each product needs only the one before it, so two buffers serve for all.
    Expr chain = square;
    for (int step = 0; step < 6; ++step) chain = matmul(chain, square);
    QCOMPARE(loadOf(chain).bytes, 3 * int64_t{4096} * 4096 * 4);
  }

  void anInputStaysOnTheDeviceWhileItLives() {
    const auto device = Device::open(0);
    std::optional<Tensor> tensor = normalTensor({100});
    const std::weak_ptr held = device->holding(*tensor, DType::F32);
    QCOMPARE(device->holding(tensor->sliced({{5, 10}}), DType::F32), held.lock());
    tensor.reset();
    QVERIFY(device->holding(normalTensor({100}), DType::F32) && held.expired());
  }

  void theSuiteIsHeldToTheMinimumLimits() {
    Device::open(0)->launch("#version 450\nlayout(local_size_x = 129) in;\nvoid main() {}", Math::Native, {0}, {{}, 1});
    VERIFY_HAS(joined(takeValidationMessages(), "\n"), "maxComputeWorkGroupSize");
  }
};

QTEST_GUILESS_MAIN(FaultsTest)
#include "faults_test.moc"
