#include <QDir>

#include "engine/experiment/experiment_file.hpp"
#include "engine/search/edges.hpp"
#include "engine/search/sweep.hpp"
#include "engine/subject/shader_description.hpp"
#include "engine/subject/starter_files.hpp"
#include "tests/hunt/own_kernels.hpp"

using namespace ulp;
using namespace ulp::test;

/// The user's shaders and commands as runs. relu of positive values is a copy, which makes for short kernels.
class SubjectsTest : public QObject {
  Q_OBJECT

  static RunResult copied(const Run& run, const std::string& x = "[[1,2,3],[4,5,6]]") {
    return inspect(experimentOf("relu", {{"x", x}}, {run}))[0];
  }

  OwnKernels kernels_;
  const std::string copy_ = OwnKernels::copy;

 private slots:
  void aShaderIsARunLikeAnyOther() {
    const RunResult result = copied(kernels_.byRows(copy_));
    VERIFY_CLEAN(result.failure + differenceOf(result.outputs[0].values(), {1, 2, 3, 4, 5, 6}));
    QCOMPARE(result.verdict, Verdict::Rounding);
    const Run half = kernels_.listed("softmax", {"f16"}, DType::F16);
    VERIFY_CLEAN(differenceOf(resultOf(experimentOf("softmax", {{"x", "[7,7,7,7]"}}, {half})).outputs[0].values(),
                              {0.25, 0.25, 0.25, 0.25}));
  }

  void eachMisconductIsNamedAndCostsOneCase() {
    for (const auto& [body, words] : std::map<std::string, const char*>{
             {copy_ + "y[start + columns] = 0;", "writes past the end of y, by 1 element"},
             {copy_ + "x[start + 1] = 0;", "changes its input, first at x[0, 1]"},
             {"y[start] = x[start];", "leaves 4 of 6 elements of y unwritten"},
             {"while (x[start] > 0) y[start] += 1;", "It hangs"}}) {
      const RunResult result = copied(kernels_.byRows(body));
      VERIFY_HAS(result.failure + result.explanation, words);
      QCOMPARE(result.verdict, Verdict::Wrong);
    }
    QCOMPARE(copied(kernels_.byRows(copy_)).verdict, Verdict::Rounding);
  }

  void loopsThatLavapipeCutsShortAreNotTheShadersFault() {
    const Run run = kernels_.byRows(copy_);
    QCOMPARE(copied(run, "uniform(60000)").verdict, Verdict::Rounding);
    VERIFY_HAS(copied(run, "uniform(70000)").failure, "after 65,535 turns");
  }

  void addressesScratchAndSeveralDispatches() {
    writeBytes(kernels_.path("scale.comp"), R"(#version 450
#extension GL_EXT_buffer_reference : require
layout(buffer_reference, std430) buffer Floats { float at[]; };
layout(constant_id = 3) const float factor = 0;
layout(push_constant) uniform Given { uint multiplier; uint shift; Floats from; Floats to; };
void main() {
  uint i = gl_WorkGroupID.x, high, low;
  umulExtended(i, multiplier, high, low);
  to.at[i] = from.at[i] * factor + float((high + i) >> shift) - float(i / 3);
})");
    const RunResult result = copied(kernels_.described(R"toml(source = "scale.comp"
groups = ["rows * columns"]
scratch.between = "f32: rows * columns"
[[dispatch]]
push = ["u32: division_multiplier(columns), division_shift(columns)", "address: x", "address: between"]
specialization.3 = "f32: 8"
[[dispatch]]
push = ["u32: division_multiplier(3), division_shift(3)", "address: between", "address: y"]
specialization.3 = "f32: 1 / 8"
)toml"));
    VERIFY_CLEAN(result.failure);
    VERIFY_CLEAN(differenceOf(result.outputs[0].values(), {1, 2, 3, 4, 5, 6}));
  }

  void aBadDescriptionIsNamed() {
    const std::string bindings = "bindings = ['x', 'y']\n";
    const std::string rest = "push = ['u32: columns']\ngroups = ['rows']\n";
    for (const auto& [keys, words] : std::map<std::string, const char*>{
             {"bindings = ['x']\n" + rest, "no tensor for binding 1 (y)"},
             {"bindings = ['x', 'z']\n" + rest, "there is no tensor 'z'"},
             {"bindings = ['x', '']\n" + rest, "no output"},
             {bindings + "groups = ['rows']", "push has no value for columns"},
             {bindings + "groups = ['rows']\npush = ['f32: columns']", "gives columns as f32, but it is u32"},
             {bindings + "groups = ['rows']\npush = ['columns']", "put its type first"},
             {bindings + "groups = ['rows']\npush = ['u32: ?']", "fill in its value"},
             {bindings + "groups = ['rows']\npush = ['u32: colums']", "colums"},
             {bindings + "groups = ['rows']\npush = ['word: 1']", "word is no type"},
             {bindings + "groups = ['1e6']\npush = ['u32: columns']", "past the device's limit"},
             {bindings + "push = []", "needs the keys source and groups"},
             {bindings + rest + "gruops = 1", "gruops"},
             {bindings + rest + "specialization.4 = 'u32: 1'", "no specialization constant 4"},
             {bindings + rest + "longest = 2", "past the 2 that the shader claims"}})
      VERIFY_HAS(copied(kernels_.byRows(copy_, keys)).failure, words);
    VERIFY_HAS(copied(kernels_.byRows("y[0] = z;")).failure, ".comp:8: 'z' : undeclared identifier");
    VERIFY_HAS(
        copied(kernels_.byRows("y[0] = z;", OwnKernels::usualKeys, "layout(binding = 2) uniform U { float z; };"))
            .failure,
        "binding 2 (z) is not a storage buffer");
    VERIFY_HAS(copied(kernels_.described("source = 'absent.comp'\ngroups = [1]")).failure, "absent.comp");
  }

  void aShaderReadsAsAWindowsEditorSavesIt() {
    const QString shader = kernels_.path("marked.comp");
    writeBytes(shader, "\uFEFF" + bytesIn(ULPSCOPE_SOURCE_DIR "/examples/softmax.comp").replace("\n", "\r\n"));
    const Run run = kernels_.described(std::string("\uFEFFsource = 'marked.comp'\r\n") + OwnKernels::usualKeys);
    VERIFY_CLEAN(
        differenceOf(resultOf(experimentOf("softmax", {{"x", "[0,0]"}}, {run})).outputs[0].values(), {0.5, 0.5}));
    VERIFY_HAS(copied({.subject = Foreign{Foreign::Shader{shader.toStdString()}}}).failure, "give the .toml file");
  }

  void aDraftComesFromTheShaderItself() {
    const std::string draft = draftDescription(ULPSCOPE_SOURCE_DIR "/tests/kernels/norm.comp", *OpHandle("rms_norm"));
    for (const char* words : {"\"x\",", "\"y\",", "\"u32: columns\"", "\"f32: eps\"", "each of 64 x 1 x 1 invocations"})
      VERIFY_HAS(draft, words);
  }

  void aCommandGetsAFolder() {
    const std::string script = kernels_.path("copy.sh").toStdString();
    writeBytes(script.c_str(), "cp \"$1/x.npy\" \"$1/y.npy\"; cp \"$1/case.json\" \"$0.json\"");
    QCOMPARE(copied(commandRun("sh " + script)).verdict, Verdict::Rounding);
    VERIFY_HAS(bytesIn((script + ".json").c_str()).toStdString(), "\"dtype\": \"f32\"");
  }

  void aCommandThatMisbehavesCostsOneCase() {
    for (const auto& [line, words] : std::map<std::string, const char*>{
             {"kill -SEGV $$;", "killed by SIGSEGV"},
             {"echo out of memory; exit 3;", "exited with status 3, after printing \"out of memory\""},
             {"echo junk > \"$1/y.npy\"; true", "y.npy cannot be read"},
             {"true", "y.npy cannot be read"},
             {"echo junk > \"$1/x.npy\"; true", "changes its input"}})
      VERIFY_HAS(copied(commandRun(line)).explanation, words);
    VERIFY_HAS(copied(commandRun("/nonexistent/kernel")).failure, "the command cannot be run");

    const std::string flag = kernels_.path("stuck").toStdString();
    const Run run = commandRun(fmt::format(R"([ -e {} ] && sleep 600; cp "$1/x.npy" "$1/y.npy"; true)", flag));
    QCOMPARE(copied(run).verdict, Verdict::Rounding);
    writeBytes(flag.c_str(), "");
    VERIFY_HAS(copied(run).explanation, "It hangs");
  }

  void aSavedExperimentRunsNothingUntilItIsTrusted() {
    const QString trace = kernels_.path("ran");
    const std::string path = kernels_.path("saved.ulpscope").toStdString();
    saveExperiment(
        path, experimentOf("relu", {{"x", "[1,2]"}},
                           {commandRun(fmt::format(R"(touch {}; cp "$1/x.npy" "$1/y.npy"; true)", trace.toStdString())),
                            kernels_.byRows(copy_)}));
    Experiment opened = openExperiment(path);
    for (const RunResult& result : inspect(opened)) VERIFY_HAS(result.failure, "not done until you agree");
    VERIFY_HAS(describeBreak(sweep(opened, Knob::Offset)[0], Knob::Offset), "until you agree");
    VERIFY_HAS(errorOf([&] { hunt(opened); }), "until you agree");
    VERIFY_HAS(tryEdgeCases(opened.op, opened.runs[0])[0].results.front().failure, "until you agree");
    QVERIFY(!QFile::exists(trace));

    std::ranges::for_each(opened.runs, trust);
    for (const RunResult& result : inspect(opened)) VERIFY_HAS(result.explanation, "within its budget");
    QVERIFY(QFile::exists(trace));
  }

  void sweepsAndEdgeCasesTakeThem() {
    const Run run = kernels_.listed("softmax", {"MAX_FROM_ZERO"});
    VERIFY_HAS(
        describeBreak(sweep(experimentOf("softmax", {{"x", "normal(2,8)"}}, {run}), Knob::Offset)[0], Knob::Offset),
        "first wrong at offset -");
    const auto cases = tryEdgeCases("softmax", {Formula{"y = exp(x) / sum(exp(x))"}});
    const RunResult& huge = std::ranges::find(cases, "huge", &EdgeCase::name)->results.front();
    QCOMPARE(lineOf(huge.run) + " " + gistOf(huge.outputs[0]), "formula NaN");
  }

  void aStarterRunsOnOtherShapesThanItWasMadeFrom() {
    for (const auto& [op, inputs] : std::map<std::string, std::map<std::string, std::string>>{
             {"layer_norm", {{"x", "normal(2,4)"}, {"weight", "normal(seed=1)"}}},
             {"masked_softmax", {{"x", "normal(2,4)"}, {"mask", "random"}}},
             {"variance", {{"x", "normal(2,4)"}}},
             {"gelu", {{"x", "normal(2,4)"}}}}) {
      for (const DType storage : {DType::F32, DType::F16}) {
        Experiment experiment = experimentOf(op, inputs, {{.arithmetic = {storage}}});
        const std::string folder = kernels_.path(nameOf(storage).data()).toStdString();
        const std::string path = writeStarter(folder, experiment, experiment.runs[0]);
        VERIFY_HAS(errorOf([&] { writeStarter(folder, experiment, experiment.runs[0]); }), "exists already");
        experiment.runs[0].subject = Foreign{Foreign::Shader{path}};
        experiment.inputs["x"] = parseSource("normal(3,333, scale=3)");
        VERIFY_HAS(resultOf(experiment).explanation, "within its budget");
      }
    }
    VERIFY_HAS(
        errorOf([&] { writeStarter(kernels_.path("no").toStdString(), experimentOf("cumsum", {{"x", "[1]"}}), {}); }),
        "row by row");
  }
};

QTEST_GUILESS_MAIN(SubjectsTest)
#include "subjects_test.moc"
