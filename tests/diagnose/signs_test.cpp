#include <algorithm>
#include <random>

#include "engine/diagnose/suspects.hpp"
#include "tests/support/support.hpp"

using namespace ulp;
using namespace ulp::test;

namespace {

using Spoiler = std::function<double(const Tensor& y, const Coordinates& at)>;

RunResult checked(Experiment experiment, const std::map<std::string, Tensor>& outputs) {
  Recorded recorded;
  for (const auto& [name, tensor] : outputs) recorded.outputs[name] = given(tensor);
  experiment.runs = {{.subject = recorded}};
  return resultOf(experiment);
}

/// What is said of the op's right y, once `spoil` has replaced each element.
std::string saidOf(const Experiment& experiment, const Spoiler& spoil) {
  const Tensor y = resultOf(experiment).outputs[0];
  const Tensor spoilt(y.dtype(), y.shape());
  for (int64_t element = 0; element < y.size(); ++element) spoilt.set(element, spoil(y, unravel(element, y.shape())));
  return checked(experiment, {{"y", spoilt}}).explanation;
}

double valueAt(const Tensor& y, const Coordinates& at) { return y.at(ravel(at, y.shape())); }

Experiment tanhOf(const std::string& x, DType dtype = DType::F32) {
  return experimentOf("tanh", {{"x", x}}, {{.arithmetic = {dtype}}});
}

}  // namespace

/// What is said of an output's errors without knowing their fault.
class SignsTest : public QObject {
  Q_OBJECT

 private slots:
  void valuesAreDescribed() {
    const std::vector<std::pair<std::string, Spoiler>> cases{
        {"is all zeros", [](auto&, auto&) { return 0; }},
        {"is the constant 7", [](auto&, auto&) { return 7; }},
        {"is 2.5 times the true value", [](auto& y, auto& at) { return 2.5 * valueAt(y, at); }},
        {"with its sign flipped", [](auto& y, auto& at) { return -valueAt(y, at); }},
        {"is the true value less 0.25", [](auto& y, auto& at) { return valueAt(y, at) - 0.25; }},
        {"times a factor of its own", [](auto& y, auto& at) { return valueAt(y, at) * (2 + at[1]); }},
        {"plus an offset of its own", [](auto& y, auto& at) { return valueAt(y, at) + 1 + at[0]; }},
        {"with axes 1 and 2 swapped", [](auto& y, auto& at) { return valueAt(y, {at[0], at[2], at[1]}); }},
        {"in another order", [](auto& y, auto& at) { return y.at(ravel(at, y.shape()) * 7 % y.size()); }},
        {"of the place before them on axis 1",
         [](auto& y, auto& at) { return valueAt(y, {at[0], at[1] - at[1] % 2, at[2]}); }},
        {"point toward zero",
         [](auto& y, auto& at) { return valueAt(y, at) * (1 - std::abs(std::sin(ravel(at, y.shape())))); }}};
    for (const auto& [sign, spoil] : cases) VERIFY_HAS(saidOf(tanhOf("normal(3, 20, 20)"), spoil), sign);
    const Experiment experiment = tanhOf("normal(5, 9)");
    VERIFY_HAS(checked(experiment, {{"y", resultOf(experiment).setting->problem.first()}}).explanation,
               "a copy of the input x");
  }

  void anOutlierThatShrankCameFromNoNeighbour() {
    const Experiment experiment = experimentOf("relu", {{"x", "[1, 3, 900, 2, 5, 4, 6, 2, 1, 3]"}});
    VERIFY_HAS(saidOf(experiment, [](const Tensor& y, const Coordinates& at) { return valueAt(y, at) / 250; }),
               "0.004 times the true value");
    VERIFY_HAS(saidOf(experiment, [](const Tensor& y, const Coordinates& at) { return y.at(at[0] == 2 ? 1 : at[0]); }),
               "the place before");
  }

  void placesAreDescribed() {
    const std::vector<std::pair<std::string, std::function<bool(const Coordinates&)>>> cases{
        {"only in rows 4 to 7 modulo 8.", [](auto& at) { return at[1] % 8 >= 4; }},
        {"only in columns 31 modulo 32.", [](auto& at) { return at[2] % 32 == 31; }},
        {"only in columns 128 to 149 of 150, the last tile if tiles hold 32.", [](auto& at) { return at[2] >= 128; }},
        {"only in columns 0 to 15 of 150.", [](auto& at) { return at[2] < 16; }},
        {"only in index 2 of 3 on axis 0, and in row 5 of 24.", [](auto& at) { return at[0] == 2 && at[1] == 5; }}};
    for (const auto& [sign, isBad] : cases) {
      VERIFY_HAS(saidOf(tanhOf("normal(3, 24, 150)"),
                        [&](auto& y, auto& at) { return valueAt(y, at) + (isBad(at) ? 2 + std::sin(at[2]) : 0); }),
                 sign);
    }
    const Experiment masked = experimentOf("masked_softmax", {{"x", "normal(9, 9)"}, {"mask", "causal"}});
    VERIFY_HAS(saidOf(masked, [](auto& y, auto& at) { return at[1] > at[0] ? 0.1 * at[1] : valueAt(y, at); }),
               "only at masked places");
  }

  void scatteredErrorsGetNoPlaceAndNoName() {
    std::mt19937 random(5);
    int described = 0;
    for (int round = 0; round < 20; ++round) {
      std::bernoulli_distribution isBad(0.02 + 0.02 * round);
      const std::string said = saidOf(tanhOf("normal(17, 90)"), [&](auto& y, auto& at) {
        return isBad(random) ? std::normal_distribution()(random) : valueAt(y, at);
      });
      QVERIFY2(!said.contains("matches"), said.c_str());
      described += said.contains("No listed recipe or known fault") ? 0 : 1;
    }
    QVERIFY(described <= 1);
  }

  void aNanIsTracedToTheInputsThatBringIt() {
    const auto nanFrom = [](int64_t first) {
      return [=](const Tensor& y, const Coordinates& at) { return at.back() >= first ? notANumber : valueAt(y, at); };
    };
    VERIFY_HAS(saidOf(tanhOf("[1, 2, -inf, 4, inf, inf]"), nanFrom(4)), "only where x is inf.");
    VERIFY_HAS(saidOf(tanhOf("[1, -2, 3, -40, 5, 6, 7, 8, 50, 45]"), nanFrom(8)), "only where x is 45 or more.");
    const Experiment rows = experimentOf("softmax", {{"x", "[[1, 2, 3], [1, -inf, 0], [4, 0, 1]]"}});
    VERIFY_HAS(saidOf(rows, [](auto& y, auto& at) { return at[0] == 1 ? notANumber : valueAt(y, at); }),
               "x, along axis 1, holds -inf");
  }

  void theRightOutputsAreNamed() {
    const Experiment experiment =
        experimentOf("mul", {{"a", "normal(4, 5)"}, {"b", "normal(seed=1)"}, {"dy", "normal(seed=2)"}});
    const std::vector<Tensor> right = resultOf(experiment).outputs;
    VERIFY_HAS(checked(experiment, {{"y", right[0]}, {"da", right[1]}, {"db", right[1]}}).explanation,
               "Your y and da are right, and db is not.");
  }

  void aWrongShapeGetsAVerdictAndItsAxes() {
    const RunResult sums = checked(experimentOf("sum", {{"x", "normal(4, 5, 6)"}}), {{"y", normalTensor({4, 6})}});
    QCOMPARE(sums.verdict, Verdict::Wrong);
    QCOMPARE(sums.explanation,
             "Your y has shape [4, 6], but the op's has [4, 5]. The op gives your shape over axis 1.");
    VERIFY_HAS(checked(tanhOf("normal(2, 3)"), {{"y", normalTensor({3, 2})}}).explanation, "its axes in another order");
  }

  void rivalsThatFitAsWellAreToldApart() {
    const std::string said =
        saidOf(experimentOf("softmax", {{"x", "normal(3, 40, offset=-150)"}}), [](auto&, auto&) { return notANumber; });
    VERIFY_HAS(said, "underflowed f32");
    VERIFY_HAS(said, "\"naive\" fits as well; the input abs(x) would tell them apart");
  }

  /// A fault that never compiles would be passed over in silence.
  void everyFaultFitsSomeProblem() {
    std::map<std::string, bool> fits;
    for (const std::string& name : Catalog().names()) {
      Experiment experiment{name, {{seedName, {Generator{.seed = 1}}}}};
      experiment.runs = {{}};
      if (experiment.op->has("window")) experiment.parameters["window"] = "5";
      for (const InputInfo& input : experiment.op->inputs)
        experiment.inputs[input.name] = {Generator{patternsFor(input)[0]}};
      std::get<Generator>(experiment.inputs[experiment.op->inputs[0].name].source).shape =
          name == "conv1d" ? Shape{2, 4, 37} : Shape{2, 4, 37, 38};
      const Problem problem = resultOf(experiment).setting->problem;
      for (const Suspect& suspect : suspectsFor(problem, DType::F32)) {
        if (suspect.base.empty() || fits[suspect.name]) continue;
        const std::string error =
            errorOf([&] { compile(problem, recipeOf(*problem.op, suspect.run), settle({}, {}, DType::F32)); });
        // An assert's message has no place in the text.
        fits[suspect.name] = !error.starts_with("line");
      }
    }
    std::erase_if(fits, [](const auto& entry) { return entry.second; });
    VERIFY_CLEAN(joined(fits, ", ", [](const auto& entry) { return entry.first; }));
  }
};

QTEST_GUILESS_MAIN(SignsTest)
#include "signs_test.moc"
