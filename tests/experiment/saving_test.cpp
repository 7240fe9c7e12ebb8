#include <sys/resource.h>

#include <QDir>
#include <QTemporaryDir>
#include <csignal>

#include "engine/experiment/experiment_file.hpp"
#include "engine/tensor/file.hpp"
#include "tests/support/support.hpp"

using namespace ulp;
using namespace ulp::test;

namespace {

const std::string ownOp = "summary = \"twice\"\n[[recipe]]\nname = \"stable\"\nsteps = \"y = 2 * x\"\n";

/// Every setting away from its default. tests/data/format_1.ulpscope holds this.
Experiment elaborate() {
  const Tensor x = Tensor(DType::BF16, {3, 2}, {1.5, 4, -2.25, 0.5, -infinity, 6}).viewed(Layout::columnMajor({2, 3}));
  const Tensor y(DType::E5M2, {2, 3}, {1, 0, 0, 0.25, notANumber, 0.75});
  return {{"masked_softmax", Catalog::current().carrying("twice", ownOp)},
          {{"x",
            {x,
             "/data/dump.npz",
             "a note",
             "x[:, ::-1]",
             {{Edit::Kind::Offset, {1, 0}, 0.1, {1}}, {Edit::Kind::Cell, {0, 1}, notANumber}},
             "scores",
             true}},
           {"mask", {Tensor(DType::Bool, {3}, {1, 1, 0})}},
           {"dy", {Generator{Pattern::Uniform, Shape{2, 3}, 123456789012345, 0.1, -1e-300}}}},
          "1",
          true,
          {{"fill", "-1e4"}},
          {{"additive",
            {DType::F16, DType::BF16, DType::F32, SumOrder::Kahan, true, true},
            Computed{Backend::Vulkan, {Math::Native, 0}}},
           {Formula{"\n# \"ü\" ''' \\ \t\r\ny = twice(x)\n"}},
           {.subject = Recorded{{{"y", given(y)}}}}}};
}

/// With what format 2 added. tests/data/format_2.ulpscope holds this, for the folder that it lies in.
Experiment elaborateIn(const std::filesystem::path& folder) {
  Experiment experiment = elaborate();
  experiment.inputs["x"].path = folder / "dumps/dump.npz";
  experiment.inputs["mask"] = {
      .source = Tensor(DType::Index, {3}, {1, 1, 0}), .hasOwnDtype = true, .integers = IntegerType{1, false}};
  std::get<Recorded>(experiment.runs[2].subject).outputs["y"].path = folder.parent_path() / "y.safetensors";
  return experiment;
}

/// Tensors are equal only to themselves, so those with the same dtype, layout and values are first made one.
bool isSame(Experiment a, const Experiment& b) {
  const auto unify = [](std::map<std::string, InputSpec>& own, const std::map<std::string, InputSpec>& others) {
    for (auto& [name, spec] : own) {
      auto* tensor = std::get_if<Tensor>(&spec.source);
      const auto* other = others.contains(name) ? std::get_if<Tensor>(&others.at(name).source) : nullptr;
      if (tensor != nullptr && other != nullptr && tensor->dtype() == other->dtype() &&
          tensor->layout() == other->layout() && differenceOf(tensor->values(), other->values()).empty()) {
        *tensor = *other;
      }
    }
  };
  unify(a.inputs, b.inputs);
  for (size_t run = 0; run < std::min(a.runs.size(), b.runs.size()); ++run) {
    if (auto* own = std::get_if<Recorded>(&a.runs[run].subject))
      unify(own->outputs, RunSettings::of(b.runs[run]).recorded.outputs);
  }
  return a == b;
}

}  // namespace

class SavingTest : public QObject {
  Q_OBJECT

  QTemporaryDir folder_;
  std::string path_ = folder_.filePath("work.ulpscope").toStdString();

 private slots:
  void everyReleasedFormatOpensWhole() {
    const Experiment opened = openExperiment(dataPath("format_1.ulpscope").toStdString());
    QVERIFY(isSame(opened, elaborate()));
    QVERIFY(Catalog::current().find("twice") == nullptr);
    for (const RunResult& result : inspect(opened)) VERIFY_CLEAN(result.failure);
  }

  void format2OpensWhole() {
    const auto path = std::filesystem::canonical(dataPath("format_2.ulpscope").toStdString());
    const Experiment opened = openExperiment(path);
    QVERIFY(isSame(opened, elaborateIn(path.parent_path())));
    for (const RunResult& result : inspect(opened)) VERIFY_CLEAN(result.failure);
  }

  void pathsMoveWithTheExperiment() {
    namespace fs = std::filesystem;
    const QTemporaryDir top;
    const fs::path home = fs::canonical(top.path().toStdString());
    fs::create_directories(home / "private/work");
    fs::create_directory_symlink(home / "private/work", home / "shortcut");
    saveExperiment(home / "shortcut/a.ulpscope", elaborateIn(home / "private/work"));
    const QByteArray bytes = bytesIn(top.filePath("private/work/a.ulpscope"));
    QVERIFY(bytes.contains("../y.safetensors") && !bytes.contains("private") && !bytes.contains("shortcut"));

    fs::rename(home / "private", home / "moved");
    fs::create_symlink(home / "moved/work/a.ulpscope", home / "link.ulpscope");
    for (const char* name : {"moved/work/a.ulpscope", "link.ulpscope"})
      QVERIFY(isSame(openExperiment(home / name), elaborateIn(home / "moved/work")));
  }

  void aSavedExperimentReopensIdentical() {
    addOp("twice", ownOp);
    saveExperiment(path_, elaborate());
    addOp("twice", replaced(ownOp, "2 * x", "x + x"));

    QVERIFY(isSame(openExperiment(path_), elaborate()));
    // Neither op replaces the other, even once the user's folder is read again.
    QCOMPARE(openExperiment(path_).op.catalog().refreshed().find("twice")->ownText, ownOp);
    VERIFY_HAS(Catalog::current().find("twice")->ownText, "x + x");
  }

  void formatsRoundingsAndSchemesAreSaved() {
    const Arithmetic arithmetic{.storage = floatNames.parse("e6m9"),
                                .accumulate = floatNames.parse("tf32"),
                                .rounding = Rounding::Stochastic,
                                .tensorCore = TensorCore::parse("h100:e4m3:128")};
    for (const std::string_view name : {"e2m1", "e8m0", "e4m3fnuz", "tf32", "e7m3"}) {
      Experiment experiment = experimentOf("matmul", {{"b", "normal(3,2)"}}, {{.arithmetic = arithmetic}});
      experiment.inputs["a"] = given(normalTensor({2, 3}, floatNames.parse(name)));
      experiment.inputs["b"].scheme = Scheme::parse("mxfp6:even");
      saveExperiment(path_, experiment);
      QVERIFY2(isSame(openExperiment(path_), experiment), std::string(name).c_str());
    }
  }

  /// The values were worked out apart from the engine, in Python, from SplitMix64 and the polar method.
  void seededInputsNeverChange() {
    QCOMPARE(generate({Pattern::Uniform, {}, 7}, {2}, DType::F64).values(),
             std::vector<double>({0.20748596852510026, 0.5988532028187471}));
    QCOMPARE(generate({Pattern::Normal, {}, 7}, {2}, DType::F64).values(),
             std::vector<double>({-1.2845748777623434, 1.3846704585866527}));
  }

  void aNewerFormatIsRefused() {
    writeBytes(QString::fromStdString(path_),
               bytesIn(dataPath("format_1.ulpscope")).replace(R"("ulpscope":"1")", R"("ulpscope":"9")"));
    VERIFY_HAS(errorOf([&] { openExperiment(path_); }), "saved by a newer Ulpscope, in format 9");
    VERIFY_HAS(errorOf([] { openExperiment(dataPath("model.safetensors").toStdString()); }), "not an experiment");
  }

  void aFailedSaveLeavesTheOldFileWhole() {
    saveExperiment(path_, elaborate());
    Experiment larger = elaborate();
    larger.inputs["x"] = given(normalTensor({100, 100}));
    rlimit limit{};
    getrlimit(RLIMIT_FSIZE, &limit);
    const rlimit nearlyFull{10000, limit.rlim_max};
    std::signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &nearlyFull);
    const std::string refusal = errorOf([&] { saveExperiment(path_, larger); });
    setrlimit(RLIMIT_FSIZE, &limit);
    VERIFY_HAS(refusal, "cannot write");
    QVERIFY(isSame(openExperiment(path_), elaborate()));
    QCOMPARE(QDir(folder_.path()).entryList(QDir::Files), QStringList{"work.ulpscope"});
  }

  void theUsersFolderAddsOpsAndNamesBadFiles() {
    const QTemporaryDir ops;
    qputenv("ULPSCOPE_OPS", ops.path().toUtf8());
    writeBytes(ops.filePath("Thrice.toml"), QByteArray::fromStdString(replaced(ownOp, "2", "3")));
    writeBytes(ops.filePath("slip.toml"), QByteArray::fromStdString(replaced(ownOp, "steps", "step")));
    writeBytes(ops.filePath("softmax.toml"), QByteArray::fromStdString(ownOp));
    const std::string complaints = joined(loadOpFolder());
    VERIFY_HAS(complaints, "slip.toml: line 4: unknown key 'step'");
    VERIFY_HAS(complaints, "softmax is a built-in op");
    for (const RunResult& result : inspect(experimentOf("thrice", {{"x", "[2]"}, {"dy", "[5]"}}, everyBackend())))
      QVERIFY(result.outputs.at(0).at(0) == 6 && result.outputs.at(1).at(0) == 15);
  }
};

QTEST_GUILESS_MAIN(SavingTest)
#include "saving_test.moc"
