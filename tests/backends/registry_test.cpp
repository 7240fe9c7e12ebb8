#include <QJsonArray>
#include <QJsonDocument>
#include <QJsonObject>

#include "engine/io/tensor_file.hpp"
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
    const std::array patterns{Pattern::Normal, Pattern::Causal,   Pattern::Integers, Pattern::Uniform,
                              Pattern::Normal, Pattern::Integers, Pattern::Uniform};
    Generator generator{op.name == "log" ? Pattern::Uniform : patterns.at(static_cast<size_t>(input.role)), {}, ++seed};
    if (seed == 1) generator = {generator.pattern, Shape{3, op.name == "rope" ? 8 : 7}, seed, scale};
    experiment.inputs[input.name] = {generator};
  }
  experiment.inputs["dy"] = {Generator{.seed = 9}};
  return experiment;
}

/// Other shapes, axes and parameters for an op, by their places in the file of cases.
std::map<int, Experiment> listedExperiments(const std::string& op) {
  std::map<int, Experiment> experiments;
  const QJsonArray cases = QJsonDocument::fromJson(bytesIn(dataPath("op_cases.json"))).array();
  for (int number = 0; number < cases.size(); ++number) {
    const QJsonObject entry = cases[number].toObject();
    if (!entry["ops"].toArray().contains(op.c_str())) continue;
    const auto textsOf = [&](const char* key) {
      std::map<std::string, std::string> texts;
      for (const QString& name : entry[key].toObject().keys())
        texts[name.toStdString()] = entry[key][name].toString().toStdString();
      return texts;
    };
    Experiment& experiment = experiments[number] = experimentOf(op, textsOf("in"));
    experiment.inputs["dy"] = {Generator{.seed = 9}};
    experiment.axes = entry["axis"].toString("-1").toStdString();
    experiment.parameters = textsOf("set");
  }
  return experiments;
}

using Outputs = std::vector<std::vector<long double>>;

/// The outputs against the oracle: within `ulps`. If `budgeted`, also within the lesser of the element's budget and a
/// tolerance that owes nothing to the engine: 24 roundoffs of the output's largest value.
std::string checkAgainstOracle(const RunResult& result, const Outputs& truth, double ulps, bool budgeted) {
  if (!result.ran()) return result.failure;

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

std::string checkStableAndReference(Experiment experiment, const std::vector<DType>& dtypes) {
  std::string faults;
  for (const DType dtype : dtypes) {
    experiment.runs = everyBackend({.arithmetic = {dtype}});
    const size_t plain = experiment.runs.size();
    experiment.runs.push_back({.arithmetic = {dtype}, .subject = Computed{Backend::Reference}});
    if (dtype == DType::F32)
      std::ranges::copy(everyBackend({.arithmetic = {dtype, DType::F64}}), std::back_inserter(experiment.runs));
    const std::vector<RunResult> results = inspect(experiment);
    const Outputs truth = oracleOutputs(results[0].setting->problem);
    for (size_t run = 0; run < results.size(); ++run) {
      faults += checkAgainstOracle(results[run], truth, run < plain ? 0 : 0.01, run < plain);
      if (run < plain && results[run].verdict != Verdict::Rounding) faults += results[run].explanation;
    }
  }
  return faults;
}

std::string checkRecipe(Experiment experiment, const Recipe& recipe, const std::vector<DType>& dtypes) {
  // Unguarded recipes let dy at masked entries count, so there it is zero.
  if (experiment.op->name.starts_with("masked")) experiment.inputs["dy"] = experiment.inputs["mask"];
  if (experiment.op->has("fill")) experiment.parameters["fill"] = "-inf";
  experiment.runs.clear();
  for (const DType dtype : dtypes)
    std::ranges::copy(everyBackend({recipe.name, {dtype}}), std::back_inserter(experiment.runs));
  std::vector<RunResult> results = inspect(experiment, {.explain = false});
  if (results[0].failure.ends_with("has no gradients")) {
    experiment.inputs.erase("dy");
    results = inspect(experiment, {.explain = false});
  }
  std::string faults;
  for (const RunResult& result : results) {
    const bool declines = result.failure.contains("takes only") || result.failure.ends_with("has no softcap");
    if ((declines && (dtypes.size() == 1 || result.arithmetic.storage != DType::F32)) ||
        (result.ran() && result.verdict <= Verdict::Imprecise))
      continue;
    faults += fmt::format("{} in {} on {}: {}\n", recipe.name, nameOf(*result.arithmetic.storage),
                          backendNames[result.run.computed()->backend],
                          result.ran() ? verdictNames[result.verdict] : result.failure);
  }
  return faults;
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
    const Op& op = *OpHandle(name.toStdString());
    if (op.isExact) return;  // formats_test holds it to its oracle bit for bit
    VERIFY_CLEAN(
        checkStableAndReference(mildExperiment(op, 3), {DType::F64, DType::F32, DType::F16, DType::BF16, DType::E4M3}));
    const std::map<int, Experiment> listed = listedExperiments(op.name);
    QVERIFY(op.isOpen || listed.size() >= 2);
    for (const auto& entry : listed) VERIFY_CLEAN(checkStableAndReference(entry.second, {DType::F64, DType::F32}));
  }

  void stableAgreesWithPyTorchInF64() {
    QFETCH_GLOBAL(QString, name);
    const QStringList layers{
        "attention", "batch_norm", "binary_cross_entropy", "conv1d",       "conv2d", "cross_entropy",
        "cumsum",    "geglu",      "group_norm",           "l2_normalize", "rope",   "swiglu"};
    if (!layers.contains(name)) return;
    for (auto [number, experiment] : listedExperiments(name.toStdString())) {
      experiment.runs = everyBackend({.arithmetic = {DType::F64}});
      for (const RunResult& result : inspect(experiment, {.explain = false})) {
        for (size_t index = 0; index < result.setting->reference.outputs().size(); ++index) {
          const std::string key =
              fmt::format("{} {} {}", number, name.toStdString(), result.setting->reference.outputs()[index].name);
          const Tensor wanted = readTensor(dataPath("pytorch_f64.safetensors").toStdString(), key).tensor;
          const Tensor& got = result.outputs.at(index);
          QCOMPARE(got.shape(), wanted.shape());
          for (int64_t i = 0; i < got.size(); ++i)
            QVERIFY2(sameValue(got.at(i), wanted.at(i)) ||
                         std::abs(got.at(i) - wanted.at(i)) <= 1e-13 * (1 + std::abs(wanted.at(i))),
                     key.c_str());
        }
      }
    }
  }

  void everyRecipeComputesItsOp() {
    QFETCH_GLOBAL(QString, name);
    const Op& op = *OpHandle(name.toStdString());
    for (const Recipe& recipe : op.recipes) {
      const bool roundsToF16 = recipe.name == "f16_angles";  // a wider dtype shows its roundings
      VERIFY_CLEAN(checkRecipe(
          mildExperiment(op), recipe,
          roundsToF16 ? std::vector{DType::BF16} : std::vector{DType::F64, DType::F32, DType::F16, DType::BF16}));
      for (const auto& [number, experiment] : roundsToF16 ? std::map<int, Experiment>() : listedExperiments(op.name))
        VERIFY_CLEAN(checkRecipe(experiment, recipe, {DType::F32}));
    }
  }
};

QTEST_GUILESS_MAIN(RegistryTest)
#include "registry_test.moc"
