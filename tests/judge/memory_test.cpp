#include <sys/resource.h>
#include <unistd.h>

#include <QDir>
#include <QFileInfo>
#include <QScopeGuard>
#include <QTemporaryDir>
#include <fstream>

#include "engine/cpu/executor.hpp"
#include "engine/cpu/footprint.hpp"
#include "engine/graph/build.hpp"
#include "engine/tensor/room.hpp"
#include "tests/support/support.hpp"

using namespace ulp;
using namespace ulp::test;

namespace {

constexpr size_t mebibytes = size_t{1} << 20U;

/// The Error of `work` when the process may grow by only so much.
std::string errorWithin(size_t bytes, const std::function<void()>& work) {
  rlimit usual{};
  getrlimit(RLIMIT_AS, &usual);
  const auto restore = qScopeGuard([&] { setrlimit(RLIMIT_AS, &usual); });
  size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  const rlimit lowered{pages * sysconf(_SC_PAGESIZE) + bytes, usual.rlim_max};
  return setrlimit(RLIMIT_AS, &lowered) == 0 ? errorOf(work) : "the limit cannot be lowered";
}

size_t bytesAtHandAmong(const std::map<QString, QByteArray>& files) {
  const QTemporaryDir root;
  for (const auto& [name, text] : files) {
    QDir().mkpath(QFileInfo(root.filePath(name)).path());
    writeBytes(root.filePath(name), text);
  }
  return bytesAtHand(root.path().toStdString());
}

/// 4,096 x 4,096 in f64, or 128 MiB, from small inputs.
Expr outerSum(uint64_t seed) {
  return input(normalTensor({4096, 1}, DType::F64, seed), DType::F64) +
         input(normalTensor({1, 4096}, DType::F64, seed), DType::F64);
}

}  // namespace

class MemoryTest : public QObject {
  Q_OBJECT

 private slots:
  void theTightestLimitCounts() {
    const QByteArray machine = "MemTotal: 900 kB\nMemAvailable: 100 kB\n";
    QCOMPARE(bytesAtHandAmong({{"proc/meminfo", machine}}), 102400);
    QCOMPARE(bytesAtHandAmong({{"proc/meminfo", machine},
                               {"proc/self/cgroup", "0::/job/step\n"},
                               {"sys/fs/cgroup/job/step/memory.max", "max\n"},
                               {"sys/fs/cgroup/job/memory.max", "9000\n"},
                               {"sys/fs/cgroup/job/memory.current", "5000\n"},
                               {"sys/fs/cgroup/job/memory.stat", "anon 4700\ninactive_file 200\nactive_file 100\n"}}),
             4300);
    // A container sees its own group at the top, whatever the host calls it.
    QCOMPARE(bytesAtHandAmong({{"proc/meminfo", machine},
                               {"proc/self/cgroup", "5:cpu:/a\n4:memory:/docker/a\n"},
                               {"sys/fs/cgroup/memory/memory.limit_in_bytes", "9000\n"},
                               {"sys/fs/cgroup/memory/memory.usage_in_bytes", "8000\n"}}),
             1000);
  }

  void buffersThatLiveTogetherAreAskedForTogether() {
    const std::vector<Wanted> three{{outerSum(1), DType::F64}, {outerSum(2), DType::F64}, {outerSum(3), DType::F64}};
    VERIFY_HAS(errorWithin(300 * mebibytes, [&] { evaluate(three); }), "384 MiB more are needed");
    VERIFY_HAS(errorWithin(300 * mebibytes, [&] { checkMemoryFor(three); }), "384 MiB more are needed");
    QCOMPARE(errorWithin(300 * mebibytes, [&] { checkMemoryFor({three[0], three[1]}); }), "no error");
  }

  void aSoftwareDeviceIsHeldToTheSameMemory() {
    const Computed vulkan{Backend::Vulkan};
    vulkanDevice(vulkan.vulkan);
    const std::vector<Wanted> three{{outerSum(1), DType::F64}, {outerSum(2), DType::F64}, {outerSum(3), DType::F64}};
    VERIFY_HAS(errorWithin(300 * mebibytes, [&] { prepare(three, {}, vulkan); }), "384 MiB more are needed");
  }

  void attentionTakesLessMemoryThanItsScores() {
    // These take 288 MiB in f64, and the reference makes many such tensors.
    const Experiment experiment = experimentOf("attention", {{"q", "normal(4,3072,8)"},
                                                             {"k", "normal(seed=1)"},
                                                             {"v", "normal(seed=2)"},
                                                             {"mask", "causal"},
                                                             {"dy", "normal(seed=3)"}});
    makeProblem(experiment, DType::F32);
    Verdict verdict = Verdict::Wrong;
    QCOMPARE(errorWithin(900 * mebibytes, [&] { verdict = inspect(experiment, {.explain = false})[0].verdict; }),
             "no error");
    QCOMPARE(verdict, Verdict::Rounding);
  }

  void longAttentionIsRefusedBeforeAnythingRuns() {
    const std::string heads = "constant(16,4096,128)";
    const Experiment experiment = experimentOf("attention", {{"q", heads}, {"k", heads}, {"v", heads}, {"dy", "1"}});
    makeProblem(experiment, DType::F32);  // starts the threads, whose stacks would count against the limit
    // A run that had started would keep the shortage as its own failure, and throw nothing.
    VERIFY_HAS(errorWithin(300 * mebibytes, [&] { inspect(experiment); }), "past the memory at hand");
  }
};

QTEST_GUILESS_MAIN(MemoryTest)
#include "memory_test.moc"
