#include "tests/support/formulas.hpp"
#include "tests/support/support.hpp"

using namespace ulp;
using namespace ulp::test;

namespace {

/// Mild inputs for any op, from its file alone.
Experiment mildExperiment(const Op& op, double scale = 1) {
  Experiment experiment{.op = op.name};
  uint64_t seed = 0;
  for (const InputInfo& input : op.inputs) {
    const std::array patterns{Pattern::Normal, Pattern::Causal, Pattern::Integers, Pattern::Uniform, Pattern::Normal};
    Generator generator{op.name == "log" ? Pattern::Uniform : patterns.at(static_cast<size_t>(input.role)), {}, ++seed};
    if (seed == 1) generator = {generator.pattern, Shape{3, 7}, seed, scale};
    experiment.inputs[input.name] = {generator};
  }
  experiment.inputs["dy"] = {Generator{.seed = 9}};
  return experiment;
}

/// The outputs against the oracle: within `ulps`. If `budgeted`, also within the lesser of the element's budget and a
/// tolerance that owes nothing to the engine: 24 roundoffs of the output's largest value.
std::string checkAgainstOracle(const RunResult& result, double ulps, bool budgeted) {
  if (!result.ran()) return result.failure;
  const auto truth = oracleOutputs(result.setting->problem);
  for (size_t index = 0; index < truth.size(); ++index) {
    const Tensor& got = result.outputs.at(index);
    const DType storage = result.setting->reference.outputs()[index].storage;
    const Tensor budget =
        budgeted ? result.budgetOn(index, wholeBox(result.setting->reference.outputs()[index].value->shape)) : Tensor();
    long double largest = 0;
    for (const long double value : truth[index])
      largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
    const auto tolerance = static_cast<double>(24 * formatOf(*result.arithmetic.compute).unitRoundoff() * largest);
    for (int64_t element = 0; element < got.size(); ++element) {
      const auto wanted = static_cast<double>(truth[index].at(element));
      const double allowed = ulps * ulpAt(storage, wanted) + ulpAt(got.dtype(), wanted) / 2 +
                             (budgeted ? std::min(tolerance, (budget.at(element) - 0.5) * ulpAt(storage, wanted)) : 0);
      if (std::isinf(wanted) ? sameValue(got.at(element), roundTo(got.dtype(), wanted))
                             : std::abs(got.at(element) - truth[index][element]) <= allowed)
        continue;
      return fmt::format("{} in {} on {}: element {} of output {} is {} in place of {}",
                         result.setting->problem.op->name, nameOf(storage),
                         backendNames[result.run.computed()->backend], element, index, got.at(element), wanted);
    }
  }
  return "";
}

}  // namespace

class RegistryTest : public QObject {
  Q_OBJECT

 private slots:
  void initTestCase_data() {  // NOLINT(readability-identifier-naming): Qt Test's name
    QTest::addColumn<QString>("name");
    for (const std::string& name : Catalog::current().names())
      QTest::newRow(name.c_str()) << QString::fromStdString(name);
  }

  void cleanup() { VERIFY_CLEAN(joined(takeValidationMessages(), "\n")); }

  void stableAndTheReferenceAgreeWithTheOracle() {
    QFETCH_GLOBAL(QString, name);
    Experiment experiment = mildExperiment(*OpHandle(name.toStdString()), 3);
    for (const DType dtype : {DType::F64, DType::F32, DType::F16, DType::BF16, DType::E4M3}) {
      experiment.runs = everyBackend({.arithmetic = {dtype}});
      for (const RunResult& result : inspect(experiment)) {
        VERIFY_CLEAN(checkAgainstOracle(result, 0, true));
        QVERIFY2(result.verdict == Verdict::Rounding, result.explanation.c_str());
      }
      experiment.runs = {{.arithmetic = {dtype}, .subject = Computed{Backend::Reference}}};
      VERIFY_CLEAN(checkAgainstOracle(resultOf(experiment), 0.01, false));
    }
    experiment.runs = everyBackend({.arithmetic = {DType::F32, DType::F64}});
    for (const RunResult& result : inspect(experiment)) VERIFY_CLEAN(checkAgainstOracle(result, 0.01, false));
  }

  void everyRecipeComputesItsOp() {
    QFETCH_GLOBAL(QString, name);
    const Op& op = *OpHandle(name.toStdString());
    Experiment experiment = mildExperiment(op);
    // Unguarded recipes let dy at masked entries count, so there it is zero.
    if (op.name.starts_with("masked")) experiment.inputs["dy"] = experiment.inputs["mask"];
    if (std::ranges::count(op.parameters, "fill", &ParameterInfo::name) > 0) experiment.parameters["fill"] = "-inf";
    for (const Recipe& recipe : op.recipes) {
      experiment.runs.clear();
      for (const DType dtype : {DType::F64, DType::F32, DType::F16, DType::BF16}) {
        std::ranges::copy(everyBackend({recipe.name, {dtype}}), std::back_inserter(experiment.runs));
      }
      std::vector<RunResult> results = inspect(experiment, {.explain = false});
      if (results[0].failure.ends_with("has no gradients")) {
        Experiment forward = experiment;
        forward.inputs.erase("dy");
        results = inspect(forward, {.explain = false});
      }
      for (const RunResult& result : results) {
        if (result.arithmetic.storage != DType::F32 && result.failure.find("takes only") != std::string::npos) continue;
        VERIFY_CLEAN(result.failure);
        QVERIFY2(result.verdict <= Verdict::Imprecise,
                 fmt::format("{} in {} on {}", recipe.name, nameOf(*result.arithmetic.storage),
                             backendNames[result.run.computed()->backend])
                     .c_str());
      }
    }
  }
};

QTEST_GUILESS_MAIN(RegistryTest)
#include "registry_test.moc"
