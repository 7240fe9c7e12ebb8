#include <random>

#include "engine/io/literal.hpp"
#include "tests/support/support.hpp"

using namespace ulp;
using namespace ulp::test;

namespace {

struct Case {
  std::string op;
  std::string recipe;
  std::map<std::string, std::string> inputs;
  std::vector<std::string> outputs;  ///< y, any statistics, then gradients; matched to 1 part in 10^5 unless empty
  std::map<std::string, std::string> parameters;
};

std::string check(const std::vector<Case>& cases) {
  std::string faults;
  for (const Case& entry : cases) {
    Experiment experiment = experimentOf(entry.op, entry.inputs, everyBackend({entry.recipe}));
    experiment.parameters = entry.parameters;
    for (const RunResult& result : inspect(experiment)) {
      std::string fault = result.failure;
      if (entry.recipe == "stable" && result.verdict != Verdict::Rounding) fault = result.explanation;
      for (size_t index = 0; fault.empty() && index < entry.outputs.size(); ++index) {
        if (entry.outputs[index].empty()) continue;
        std::vector<double> got = result.outputs.at(index).values();
        const std::vector<double> wanted = parseLiteral(entry.outputs[index]).values();
        for (size_t i = 0; i < std::min(got.size(), wanted.size()); ++i) {
          if (std::abs(got[i] / wanted[i] - 1) < 1e-5) got[i] = wanted[i];
        }
        fault = differenceOf(got, wanted);
      }
      if (!fault.empty())
        faults += fmt::format("{} by {} on {}: {}\n", entry.op, entry.recipe,
                              backendNames[result.run.computed()->backend], fault);
    }
  }
  return faults;
}

}  // namespace

class ConventionsTest : public QObject {
  Q_OBJECT

 private slots:
  void limitsAndZero() {
    const std::map<std::string, std::string> ends{{"x", "[-inf,0,inf,nan]"}, {"dy", "1"}};
    VERIFY_CLEAN(check({{"sigmoid", "stable", ends, {"[0,0.5,1,nan]", "[0,0.25,0,nan]"}},
                        {"silu", "stable", ends, {"[0,0,inf,nan]", "[0,0.5,1,nan]"}},
                        {"gelu", "stable", ends, {"[0,0,inf,nan]", "[0,0.5,1,nan]"}},
                        {"gelu_tanh", "stable", ends, {"[0,0,inf,nan]", "[0,0.5,1,nan]"}},
                        {"softplus", "stable", ends, {"[0,0.693147,inf,nan]", "[0,0.5,1,nan]"}},
                        {"tanh", "stable", ends, {"[-1,0,1,nan]", "[0,1,0,nan]"}},
                        {"relu", "stable", {{"x", "[-inf,0,inf]"}, {"dy", "1"}}, {"[0,0,inf]", "[0,0,1]"}},
                        {"softplus", "stable", ends, {"[0,0.25,0,nan]"}, {{"derivative", "2"}}},
                        {"silu", "stable", ends, {"[0,0.5,0,nan]"}, {{"derivative", "2"}}},
                        {"gelu", "stable", ends, {"[0,0.7978846,0,nan]"}, {{"derivative", "2"}}},
                        {"logsumexp", "stable", {{"x", "[-inf,-inf]"}, {"dy", "1"}}, {"-inf", "[0,0]"}}}));
  }

  void nothingOverflowsOnTheWay() {
    VERIFY_CLEAN(
        check({{"mean", "stable", {{"x", "[3e38,3e38,3e38]"}}, {"3e38"}},
               {"sum", "stable", {{"x", "[3e38,-3e38,3e38]"}}, {"3e38"}},
               {"layer_norm", "stable", {{"x", "[[3e38,-3e38],[3e38,3e38]]"}}, {"[[1,-1],[0,0]]"}},
               {"rms_norm", "stable", {{"x", "[[3e38,-3e38],[1e-44,1e-44]]"}}, {"[[1,-1],[1,1]]"}, {{"eps", "0"}}},
               {"variance", "stable", {{"x", "[1.5e19,-1.5e19]"}}, {"2.25e38"}},
               {"affine", "stable", {{"x", "[3e38]"}}, {"[3e38]"}, {{"scale", "2"}, {"shift", "-3e38"}}}}));
  }

  void productsAndGradientsSurviveOverflowOnTheWay() {
    VERIFY_CLEAN(check(
        {{"softmax", "stable", {{"x", "[0,0]"}, {"dy", "[3e38,-3e38]"}}, {"[0.5,0.5]", "[1.5e38,-1.5e38]"}},
         {"log_softmax", "stable", {{"x", "[0,0]"}, {"dy", "[3e38,2e38]"}}, {"", "[5e37,-5e37]"}},
         {"rms_norm",
          "stable",
          {{"x", "[1e30,0]"}, {"weight", "[1,1e30]"}, {"dy", "[0,1e30]"}},
          {"", "[0,1.414214e30]"}},
         {"rms_norm",
          "stable",
          {{"x", "[0,0,0,1e9]"}, {"weight", "[1,1,1,3e38]"}, {"bias", "[0,0,0,-3e38]"}},
          {"[0,0,0,3e38]"}},
         {"layer_norm",
          "stable",
          {{"x", "[0,0,0,0,1e9]"}, {"weight", "[2,2,2,2,3e38]"}, {"bias", "[0,0,0,0,-3e38]"}},
          {"[-1,-1,-1,-1,3e38]"}},
         {"add", "stable", {{"a", "[0,0,0,0]"}, {"b", "[0]"}, {"dy", "[3e38,-3e38,3e38,-2e38]"}}, {"", "", "[1e38]"}},
         {"matmul", "stable", {{"a", "[[3e38,3e38,-3e38]]"}, {"b", "[[2],[1],[2]]"}}, {"3e38"}},
         {"matmul", "stable", {{"a", "[[inf,1e-40]]"}, {"b", "[[1e-40],[1]]"}}, {"inf"}},
         {"matmul_sum", "stable", {{"a", "[[1e38]]"}, {"b", "[[100]]"}, {"c", "[[1]]"}}, {"101"}, {{"alpha", "1e-38"}}},
         {"cross_entropy",
          "stable",
          {{"x", "[3e38,-3e38]"}, {"labels", "[0.5,0.5]"}, {"dy", "0.25"}},
          {"3e38", "[0.125,-0.125]", "[0,1.5e38]"}},
         {"exp", "stable", {{"x", "[100,1000]"}, {"dy", "[1e-10,0]"}}, {"[inf,inf]", "[2.688117e33,0]"}},
         {"div", "stable", {{"a", "[1]"}, {"b", "[1e-30]"}, {"dy", "[1e-30]"}}, {"[1e30]", "[1]", "[-1e30]"}},
         {"gelu", "stable", {{"x", "[1e20]"}, {"dy", "1"}}, {"[0]", "[0]"}, {{"derivative", "2"}}}}));
  }

  void smallTermsCountBesideAnOverflow() {
    VERIFY_CLEAN(
        check({{"rms_norm",
                "stable",
                {{"x", "[1e38,0,0,0]"}, {"weight", "[1,1e38,1e-2,1]"}, {"dy", "[0,1e38,1e10,0]"}},
                {"", "[0,2e38,2e-30,0]"}},
               {"attention",
                "stable",
                {{"q", "[[1e38,1e-38]]"}, {"k", "[[0,1.414214e38],[0,0],[-1e38,0]]"}, {"v", "[[1],[0],[9]]"}},
                {"0.7310586"}},
               {"attention",
                "stable",
                {{"q", "[[1e-38]]"}, {"k", "[[0],[0]]"}, {"v", "[[2e38],[-2e38]]"}, {"dy", "3e38"}},
                {"0"}},
               {"attention",
                "stable",
                {{"q", "[[1e6,1e6]]"}, {"k", "[[1e6,1000000.0625],[1e6,1e6]]"}, {"v", "[[1],[2]]"}, {"dy", "1"}}}}));
  }

  void stableIsRightWhereHugeAndTinyValuesMix() {
    std::mt19937 random(12);
    const auto mixed = [&](const Shape& shape, DType dtype) {
      const Tensor tensor = normalTensor(shape, dtype, random(), 1).copy();
      const int reach = -formatOf(dtype).minExponent - 3;
      for (int64_t i = 0; i < tensor.size(); ++i)
        tensor.set(i, std::ldexp(tensor.at(i), reach * (static_cast<int>(random() % 5) - 2) / 2));
      return given(tensor);
    };
    for (int draw = 0; draw < 60; ++draw) {
      const DType dtype = draw % 4 == 0 ? DType::F64 : DType::F32;
      Experiment experiment{.op = std::array{"rms_norm", "layer_norm", "attention"}[draw % 3],
                            .runs = draw < 6 ? everyBackend() : std::vector<Run>(1)};
      for (const InputInfo& input : experiment.op->inputs) {
        if (input.role == Role::PerAxis) experiment.inputs[input.name] = mixed({4}, dtype);
        if (!input.optional) experiment.inputs[input.name] = mixed({3, 4}, dtype);
      }
      experiment.inputs["dy"] = mixed({3, 4}, dtype);
      for (const RunResult& result : inspect(experiment))
        QVERIFY2(result.ran() && result.verdict <= Verdict::Imprecise,
                 (std::to_string(draw) + result.failure + result.explanation).c_str());
    }
  }

  void attentionSurvivesHugeScoresAndBroadcastValues() {
    VERIFY_CLEAN(
        check({{"attention", "stable", {{"q", "[[3e38]]"}, {"k", "[[-90],[-100]]"}, {"v", "[[5],[7]]"}}, {"5"}},
               {"attention", "stable", {{"q", "[[1e20]]"}, {"k", "[[1e20],[1]]"}, {"v", "[[1],[2]]"}}, {"1"}},
               {"attention",
                "stable",
                {{"q", "[[0]]"}, {"k", "[[1],[0]]"}, {"v", "[[[1],[0]],[[3],[0]]]"}, {"dy", "1"}},
                {"[0.5,1.5]", "0.6931472", "1"}}}));
  }

  void longSumsOfOneSignDoNotDrift() {
    VERIFY_CLEAN(
        check({{"matmul", "stable", {{"a", "constant(1,1024,scale=0.1)"}, {"b", "constant(1024,1)"}}, {"102.4"}},
               {"matmul",
                "stable",
                {{"a", "constant(2,90000,scale=0.1)"}, {"b", "constant(90000,2)"}},
                {"[9000,9000,9000,9000]"}},
               {"take_along_axis",
                "stable",
                {{"x", "[1]"}, {"indices", "constant(90000,scale=0)"}, {"dy", "0.1"}},
                {"", "9000"}}}));
  }

  void aSoftcapDoesNotHideAnOverflow() {
    // The first score is 2e40 - 3e40, though its first term alone overflows upward.
    VERIFY_CLEAN(check({{"attention",
                         "stable",
                         {{"q", "[[1e20,1e20]]"}, {"k", "[[2e20,-3e20],[0,0]]"}, {"v", "[[1],[0]]"}},
                         {"0.006692851"},
                         {{"softcap", "5"}, {"scale", "1"}}}}));
  }

  void masksIndicesAndEmptyAxes() {
    VERIFY_CLEAN(
        check({{"attention",
                "stable",
                {{"q", "[[1],[1]]"},
                 {"k", "[[1],[nan]]"},
                 {"v", "[[3],[nan]]"},
                 {"mask", "[[1,0],[0,0]]"},
                 {"dy", "[[2],[nan]]"}},
                {"[3,0]", "[1,-inf]", "[0,0]", "[0,0]", "[2,0]"}},
               {"cross_entropy",
                "stable",
                {{"x", "[[0,0],[0,-inf]]"}, {"labels", "[1,0]"}, {"dy", "1"}},
                {"[0.693147,0]", "[0.5,-0.5,0,0]"}},
               {"take_along_axis",
                "stable",
                {{"x", "[4,5,6]"}, {"indices", "[-1,2,0]"}, {"dy", "1"}},
                {"[6,6,4]", "[1,0,2]"}},
               {"max", "stable", {{"x", "[2,1,2]"}, {"dy", "1"}}, {"2", "[0.5,0,0.5]"}},
               {"sum", "stable", {{"x", "[]"}}, {"0"}},
               {"mean", "stable", {{"x", "[]"}}, {"nan"}},
               {"logsumexp", "stable", {{"x", "[]"}}, {"-inf"}},
               {"cast", "stable", {{"x", "[464,465,17]"}}, {"[448,nan,16]"}, {{"to", "e4m3"}}},
               {"cast", "stable", {{"x", "[465,-inf]"}}, {"[448,-448]"}, {{"to", "e4m3"}, {"saturate", "true"}}}}));
  }

  void modelsShowWhatTheirLibrariesDo() {
    VERIFY_CLEAN(
        check({{"softmax", "gorgonia", {{"x", "[[0,0],[100,0]]"}}, {"[0.5,0.5,nan,0]"}},
               {"softmax", "vkml", {{"x", "[-inf,-inf]"}}, {"[nan,nan]"}},
               {"softmax", "online", {{"x", "[-inf,0]"}}, {"[0,1]"}},
               {"log_softmax", "tenferro", {{"x", "[-inf,-inf]"}, {"dy", "[1,2]"}}, {"[-inf,-inf]"}},
               {"log_softmax", "pytorch", {{"x", "[0,-20]"}}, {"[0,-20]"}},
               {"log_softmax", "scipy", {{"x", "[inf,1,2]"}}, {"[nan,-inf,-inf]"}},
               {"masked_softmax", "jax", {{"x", "[1,2]"}, {"mask", "[0,0]"}, {"dy", "[1,2]"}}, {"[0,0]", "[0,0]"}},
               {"gelu", "pytorch", {{"x", "[-inf,-6]"}}, {"[nan,0]"}},
               {"gelu", "pytorch", {{"x", "[inf,3e38,1e38]"}}, {"[nan,inf,1e38]"}},
               {"gelu", "pytorch", {{"x", "[inf]"}}, {"[inf]"}},
               {"gelu", "pytorch", {{"x", "[-12,0]"}, {"dy", "1"}}, {"[0,0]", "[0,0.5]"}},
               {"gelu_tanh", "tanh_from_exp", {{"x", "[11]"}}, {"[nan]"}},
               {"layer_norm",
                "onnxruntime",
                {{"x", "ramp(8, scale=0.7, offset=10000)"}},
                {"[nan,nan,nan,nan,nan,nan,nan,nan]"}}}));
    QCOMPARE(
        resultOf(experimentOf("softmax", {{"x", "constant(65536)"}}, {{"vkml_shader", {DType::F16}}})).outputs[0].at(7),
        0.0);
  }

  void modelsRoundWhereTheirLibrariesDo() {
    const auto firstOf = [](const char* op, const char* recipe, const char* x) {
      return resultOf(experimentOf(op, {{"x", x}}, {{recipe, {DType::F16}}})).outputs[0].at(0);
    };
    // In f16, 1 + exp(-12) is 1, and the sum of 65,536 ones is infinite.
    QCOMPARE(firstOf("log_softmax", "scipy", "[0,-12]"), 0.0);
    QCOMPARE(firstOf("log_softmax", "pytorch", "[0,-12]"), 0.0);
    QCOMPARE(firstOf("softmax", "scipy", "constant(65536)"), 0.0);
    QCOMPARE(firstOf("softmax", "pytorch", "constant(65536)"), 0x1p-16);
    // NumPy adds f16 in f32, so its sum does not stall at 2,048.
    QCOMPARE(firstOf("softmax", "scipy", "constant(32768)"), 0x1p-15);
  }

  void refusalsNameTheirCause() {
    const auto refusal = [](const std::string& op, const std::map<std::string, std::string>& inputs,
                            const Run& run = {}) {
      return errorOf([&] { resultOf(experimentOf(op, inputs, {run})); });
    };
    VERIFY_HAS(refusal("max", {{"x", "[]"}}), "no maximum");
    VERIFY_HAS(refusal("softmax", {{"x", "[]"}}, {"ruda"}), "ruda refuses");
    VERIFY_HAS(refusal("softmax", {{"x", "[1]"}}, {"tenferro", {DType::BF16}}), "only f32 and f64");
    for (const DType fp8 : {DType::E4M3, DType::E5M2})
      VERIFY_HAS(refusal("softmax", {{"x", "[1]"}}, {"pytorch", {fp8}}), "PyTorch has no fp8");
    VERIFY_HAS(refusal("softmax", {{"x", "[1]"}}, {"scipy", {DType::BF16}}), "only f16, f32 and f64");
    for (const char* library : {"scipy", "onnxruntime"})
      VERIFY_HAS(refusal("softmax", {{"x", "[1]"}, {"dy", "1"}}, {library}), "has no gradients");
    VERIFY_HAS(refusal("take_along_axis", {{"x", "[1,2]"}, {"indices", "[2]"}}), "from -2 to 1");
    VERIFY_HAS(refusal("layer_norm", {{"x", "[1,2]"}, {"weight", "[1]"}}), "needs [2]");
    VERIFY_HAS(refusal("matmul", {{"a", "[[1,2]]"}, {"b", "[[1,2]]"}}), "inner extents differ");
  }
};

QTEST_GUILESS_MAIN(ConventionsTest)
#include "conventions_test.moc"
