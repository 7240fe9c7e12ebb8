#include <mpfr.h>

#include <numeric>

#include "engine/cpu/executor.hpp"
#include "engine/io/tensor_file.hpp"
#include "engine/search/format_survey.hpp"
#include "tests/support/support.hpp"

using namespace ulp;
using namespace ulp::test;

namespace {

Tensor fixture(const std::string& name, const QString& file = "ml_dtypes.npz") {
  return readTensor(dataPath(file).toStdString(), name).tensor;
}

Tensor everyHalf() {
  std::vector<double> values(1U << 16U);
  for (size_t bits = 0; bits < values.size(); ++bits) values[bits] = decode(DType::F16, bits);
  return {DType::F32, {std::ssize(values)}, values};
}

/// As `differenceOf`, and a zero must have the same sign.
std::string differenceInBits(const std::vector<double>& got, const std::vector<double>& wanted) {
  for (size_t at = 0; at < std::min(got.size(), wanted.size()); ++at) {
    if (got[at] == 0 && wanted[at] == 0 && std::signbit(got[at]) != std::signbit(wanted[at]))
      return fmt::format("element {} is {} in place of {}", at, got[at], wanted[at]);
  }
  return differenceOf(got, wanted);
}

/// For a format with the special values of IEEE 754.
double roundedByMpfr(double value, const Format& format, Rounding rounding) {
  const std::map<Rounding, mpfr_rnd_t> modes{{Rounding::Nearest, MPFR_RNDN},
                                             {Rounding::Zero, MPFR_RNDZ},
                                             {Rounding::Up, MPFR_RNDU},
                                             {Rounding::Down, MPFR_RNDD}};
  const mpfr_rnd_t mode = modes.at(rounding);
  const int bias = (1 << (format.exponentBits - 1)) - 1;
  const std::pair range(mpfr_get_emin(), mpfr_get_emax());
  mpfr_set_emin(2 - bias - format.mantissaBits);
  mpfr_set_emax(bias + 1);
  mpfr_t number;
  mpfr_init2(number, format.mantissaBits + 1);
  mpfr_subnormalize(number, mpfr_set_d(number, value, mode), mode);
  const double result = mpfr_get_d(number, MPFR_RNDN);
  mpfr_clear(number);
  mpfr_set_emin(range.first);
  mpfr_set_emax(range.second);
  return result;
}

std::vector<RunResult> onEveryBackend(Experiment experiment, const Arithmetic& arithmetic = {}) {
  experiment.runs = everyBackend({.arithmetic = arithmetic});
  std::vector<RunResult> results = inspect(experiment, {.explain = false});
  for (const RunResult& result : results) {
    if (!result.ran()) throw Error("{}", result.failure);
  }
  return results;
}

RunResult checked(Experiment experiment, const Tensor& y, const Arithmetic& declared = {}) {
  experiment.runs = {{.arithmetic = declared, .subject = Recorded{{{"y", given(y)}}}}};
  return resultOf(experiment);
}

Experiment quantizeExperiment(const Tensor& x, const std::map<std::string, std::string>& parameters) {
  return {.op = "quantize", .inputs = {{"x", given(x)}}, .parameters = parameters};
}

/// In f32, one term after another.
Tensor plainProduct(const Tensor& a, const Tensor& b, const std::function<float(float)>& cut) {
  const int64_t inner = b.shape()[0];
  const int64_t columns = b.shape()[1];
  std::vector<double> y;
  for (int64_t at = 0; at < a.shape()[0] * columns; ++at) {
    float total = 0;
    for (int64_t k = 0; k < inner; ++k)
      total += cut(static_cast<float>(a.at(at / columns * inner + k))) *
               cut(static_cast<float>(b.at(k * columns + at % columns)));
    y.push_back(total);
  }
  return {DType::F32, {a.shape()[0], columns}, y};
}

}  // namespace

class FormatsTest : public QObject {
  Q_OBJECT

 private slots:
  void cleanup() { VERIFY_CLEAN(joined(takeValidationMessages(), "\n")); }

  void castsEqualMlDtypesOnEveryHalf() {
    const Tensor x = everyHalf();
    for (const std::string name :
         {"bf16", "e4m3", "e5m2", "e4m3fnuz", "e5m2fnuz", "e3m4", "e8m0", "e2m3", "e3m2", "e2m1"}) {
      const DType dtype = floatNames.parse(name);
      std::vector<double> wanted = fixture("cast " + name).values();
      for (int64_t at = 0; at < x.size(); ++at) {
        if (std::isnan(x.at(at)) && wanted[at] == 0) wanted[at] = -0.0;  // our NaN has no sign to pass on
      }
      std::vector<std::vector<double>> ways{converted(x, dtype).values(),
                                            Tensor(dtype, x.shape(), x.values()).values()};
      for (const Run& run : everyBackend())
        ways.push_back(evaluateFormula("cast(x, " + name + ")", {{"x", x}}, run).values());
      for (const std::vector<double>& got : ways) {
        const std::string difference = differenceInBits(got, wanted);
        QVERIFY2(difference.empty(), fmt::format("{}, way {}: {}", name, &got - ways.data(), difference).c_str());
      }
      if (dtype == DType::BF16) continue;
      const std::vector<double> codes = fixture("codes " + name).values();
      QCOMPARE(codes.size(), 1U << formatOf(dtype).bits());
      for (uint64_t code = 0; code < codes.size(); ++code) {
        QVERIFY(sameValue(decode(dtype, code), codes[code]));
        QVERIFY(std::isnan(codes[code]) || encode(dtype, codes[code]) == code);
      }
    }
  }

  void directedRoundingsEqualMpfr() {
    std::vector<double> values = everyHalf().values();
    for (const double scale : {1e-7, 1.0, 3e4, 1e-30, 1e38})
      values.append_range(normalTensor({2000}, DType::F32, 3, scale).values());
    const Tensor x(DType::F32, {std::ssize(values)}, values);
    for (const std::string name : {"f16", "bf16", "tf32", "e5m2", "e3m4", "e6m15"}) {
      for (const Rounding rounding : {Rounding::Nearest, Rounding::Zero, Rounding::Up, Rounding::Down}) {
        std::vector<double> wanted = values;
        for (double& value : wanted) value = roundedByMpfr(value, formatOf(floatNames.parse(name)), rounding);
        for (const Run& run : everyBackend({.arithmetic = {.rounding = rounding}}))
          VERIFY_CLEAN(differenceInBits(evaluateFormula("cast(x, " + name + ")", {{"x", x}}, run).values(), wanted));
      }
    }
  }

  void arithmeticInANarrowFormatRoundsEachResultOnce() {
    for (const std::string name : {"bf16", "e5m2", "e6m15"}) {
      const DType dtype = floatNames.parse(name);
      const Tensor a = normalTensor({4000}, dtype, 1, 1e3);
      std::vector<double> spread = normalTensor({4000}, dtype, 2, 1).values();
      for (size_t at = 0; at < spread.size(); ++at) spread[at] = std::ldexp(spread[at], -static_cast<int>(at % 24));
      const Tensor b(dtype, {4000}, spread);
      for (const Rounding rounding : {Rounding::Nearest, Rounding::Zero, Rounding::Up, Rounding::Down}) {
        std::vector<double> sums;
        std::vector<double> products;
        for (int64_t at = 0; at < a.size(); ++at) {  // f64 holds both exactly
          sums.push_back(roundedByMpfr(a.at(at) + b.at(at), formatOf(dtype), rounding));
          products.push_back(roundedByMpfr(a.at(at) * b.at(at), formatOf(dtype), rounding));
        }
        for (const Run& run : everyBackend({.arithmetic = {.rounding = rounding}})) {
          VERIFY_CLEAN(differenceOf(evaluateFormula("a + b", {{"a", a}, {"b", b}}, run).values(), sums));
          VERIFY_CLEAN(differenceOf(evaluateFormula("a * b", {{"a", a}, {"b", b}}, run).values(), products));
        }
      }
    }
  }

  void tiesGoAwayFromZeroOnRequest() {
    const Tensor x(DType::F32, {6}, {0.25, -1.25, 2.5, 5, 1.24, -0.2});
    for (const Run& run : everyBackend({.arithmetic = {.rounding = Rounding::Away}}))
      VERIFY_CLEAN(
          differenceInBits(evaluateFormula("cast(x, e2m1)", {{"x", x}}, run).values(), {0.5, -1.5, 3, 6, 1, -0.0}));
  }

  void stochasticRoundingIsUnbiasedAndTheSameEverywhere() {
    constexpr int64_t draws = 1 << 16;
    for (const double share : {0.0, 0.01, 0.3, 0.5, 0.97}) {
      const Tensor x(DType::F32, {64, draws / 64}, std::vector(draws, -1 - share / 128));
      std::vector<std::vector<double>> got;
      for (const Run& run : everyBackend({.arithmetic = {.rounding = Rounding::Stochastic}}))
        got.push_back(evaluateFormula("cast(x, bf16)", {{"x", x}}, run).values());
      VERIFY_CLEAN(differenceOf(got.back(), got[0]));
      const auto outward = static_cast<double>(std::ranges::count(got[0], -1 - 1.0 / 128));
      QCOMPARE(outward + static_cast<double>(std::ranges::count(got[0], -1)), draws);
      QVERIFY(std::abs(outward - share * draws) <= 4 * std::sqrt(draws * share * (1 - share)));
    }
  }

  void aStochasticSumDoesNotStall() {
    const Experiment ones = experimentOf("sum", {{"x", "constant(400,2000)"}});
    const DType bf16 = DType::BF16;
    QCOMPARE(onEveryBackend(ones, {bf16, bf16, bf16, SumOrder::Sequential})[0].outputs[0].at(0), 256);
    for (const SumOrder order : {SumOrder::Sequential, SumOrder::Auto}) {
      const auto results = onEveryBackend(ones, {bf16, bf16, bf16, order, false, false, Rounding::Stochastic});
      const std::vector<double> totals = results[0].outputs[0].values();
      VERIFY_CLEAN(differenceOf(results.back().outputs[0].values(), totals));
      QVERIFY(std::abs(std::reduce(totals.begin(), totals.end()) / 400 - 2000) < 20);  // 4 deviations
    }
  }

  void everyFormatServesAsStorageComputeAndAccumulator() {
    for (const std::string_view name :
         {"tf32", "e4m3", "e4m3fnuz", "e5m2fnuz", "e3m4", "e2m3", "e3m2", "e2m1", "e7m13"}) {
      const DType dtype = floatNames.parse(name);
      const Experiment sum = experimentOf("sum", {{"x", "normal(9,50)"}});
      for (const RunResult& result : onEveryBackend(sum, {dtype, dtype, dtype, SumOrder::Sequential})) {
        std::vector<double> wanted(9);
        for (int64_t at = 0; at < 450; ++at)
          wanted[at / 50] = roundTo(dtype, wanted[at / 50] + result.setting->problem.first().at(at));
        VERIFY_CLEAN(differenceOf(result.outputs[0].values(), wanted));
      }
      for (const Rounding rounding : {Rounding::Nearest, Rounding::Down, Rounding::Stochastic}) {
        const Experiment softmax = experimentOf("softmax", {{"x", "normal(9,50)"}, {"dy", "normal(9,50,seed=2)"}});
        for (const RunResult& result : onEveryBackend(softmax, {.storage = dtype, .rounding = rounding}))
          QVERIFY2(result.verdict <= (rounding == Rounding::Nearest ? Verdict::Rounding : Verdict::Imprecise),
                   std::string(name).c_str());
      }
    }
  }

  void tensorCoresGiveTheMeasuredBits() {
    const std::filesystem::path path = publishedPath("tensor_cores.npz").toStdString();
    if (!std::filesystem::exists(path)) QSKIP("the measurements are absent");
    int64_t products = 0;
    for (const TensorEntry& entry : listTensors(path)) {
      if (!entry.name.ends_with("_d")) continue;
      const std::vector<std::string_view> words = split(entry.name, '_');
      const auto read = [&](char part) {
        return readTensor(path, fmt::format("{}_{}_{}", words[0], words[1], part)).tensor;
      };
      const int64_t count = read('d').size();
      const int64_t terms = read('a').size() / count;
      const Experiment experiment{.op = "matmul_sum",
                                  .inputs = {{"a", given(read('a').reshaped({count, 1, terms}))},
                                             {"b", given(read('b').reshaped({count, terms, 1}))},
                                             {"c", given(read('c').reshaped({count, 1, 1}))}}};
      const TensorCore core = TensorCore::parse(fmt::format("{}:{}", words[0], words[1]));
      for (const RunResult& result : onEveryBackend(experiment, {.storage = DType::F32, .tensorCore = core}))
        VERIFY_CLEAN(differenceOf(result.outputs[0].values(), read('d').values()));
      products += count;
    }
    QCOMPARE(products, 13000);
  }

  void anFp8SumStallsUnlessItIsPromoted() {
    const Experiment ones = experimentOf("matmul", {{"a", "constant(2,20001)"}, {"b", "constant(20001,3)"}});
    for (const auto& [unit, total] : {std::pair("h100:e4m3", 16384), {"h100:e4m3:128", 20001}, {"a100:f16", 20001}}) {
      for (const RunResult& result : onEveryBackend(ones, {.tensorCore = TensorCore::parse(unit)}))
        QCOMPARE(result.outputs[0].at(5), total);
    }
    VERIFY_HAS(errorOf([] { TensorCore::parse("b200:e4m3"); }), "choose from v100:f16");
    VERIFY_HAS(errorOf([] { TensorCore::parse("h100:e4m3:100"); }), "32 terms a step");
  }

  void tensorCoresPassOnInfinitiesAndNan() {
    const Experiment specials = experimentOf(
        "matmul", {{"a", "[[1, inf], [nan, 1], [-inf, 2], [0, 0], [1e38, 1e38]]"}, {"b", "[[2, 0], [2, 1]]"}});
    const double large = roundTo(DType::BF16, 1e38);
    for (const RunResult& result : onEveryBackend(specials, {.tensorCore = TensorCore::parse("h100:bf16")})) {
      VERIFY_CLEAN(differenceOf(result.outputs[0].values(), {infinity, infinity, notANumber, notANumber, -infinity,
                                                             notANumber, 0, 0, infinity, large}));
    }
  }

  void factorsCutToTf32AreNamed() {
    const Tensor a = normalTensor({23, 150}, DType::F32, 1, 1);
    const Tensor b = normalTensor({150, 31}, DType::F32, 2, 1);
    const Experiment experiment{.op = "matmul", .inputs = {{"a", given(a)}, {"b", given(b)}}};
    const Arithmetic declared{.tensorCore = TensorCore::parse("a100:tf32")};
    for (const uint32_t half : {0U, 0x1000U}) {  // kernels truncate, or round first
      const auto cut = [=](float value) {
        return std::bit_cast<float>((std::bit_cast<uint32_t>(value) + half) & ~0x1FFFU);
      };
      const Tensor y = plainProduct(a, b, cut);
      const RunResult result = checked(experiment, y);
      QCOMPARE(result.verdict, Verdict::Imprecise);
      VERIFY_HAS(result.explanation, "tf32");
      QCOMPARE(checked(experiment, y, declared).verdict, Verdict::Rounding);
    }
    const auto toBf16 = [](float value) { return static_cast<float>(roundTo(DType::BF16, value)); };
    QVERIFY(checked(experiment, plainProduct(a, b, toBf16), declared).verdict != Verdict::Rounding);
    QCOMPARE(checked(experiment, plainProduct(a, b, [](float value) { return value * 1.01F; }), declared).verdict,
             Verdict::Wrong);
  }

  void blockFormatsEqualNumPy() {
    for (const Scheme& scheme : allSchemes()) {
      if (scheme.format.starts_with("q")) continue;
      const std::string key = scheme.name() + (scheme.format.starts_with("mx") && scheme.rule.empty() ? ":floor" : "");
      const Experiment experiment = quantizeExperiment(
          fixture("x"), {{"format", scheme.format}, {"rule", scheme.rule.empty() ? "floor" : scheme.rule}});
      for (const RunResult& result : onEveryBackend(experiment)) {
        const std::string difference = differenceOf(result.outputs[0].values(), fixture(key).values());
        QVERIFY2(difference.empty(), fmt::format("{}: {}", key, difference).c_str());
        QVERIFY2(result.maxUlps() == 0, key.c_str());
      }
    }
  }

  void blockFormatsEqualGgml() {
    for (const std::string format : {"q8_0", "q4_0", "mxfp4"}) {
      const Experiment experiment = quantizeExperiment(
          fixture("f32", "model.gguf"),
          {{"format", format}, {"scaling", "reciprocal"}, {"ties", format == "mxfp4" ? "zero" : "usual"}});
      for (const RunResult& result : onEveryBackend(experiment))
        VERIFY_CLEAN(differenceOf(result.outputs[0].values(), fixture(format, "model.gguf").values()));
    }
  }

  void aLastBlockMayBeShort() {
    const Tensor x(DType::F32, {1, 34}, std::vector(34, 7.0));
    for (const RunResult& result : onEveryBackend(quantizeExperiment(x, {}))) {
      VERIFY_CLEAN(differenceOf(result.outputs[0].values(), std::vector(34, 6.0)));
      QCOMPARE(result.outputs[1].values(), std::vector({1.0, 1.0}));
    }
  }

  void aQuantisersRuleAndTiesAreNamed() {
    QCOMPARE(checked(quantizeExperiment(fixture("x"), {}), fixture("mxfp4:floor")).verdict, Verdict::Rounding);
    for (const std::string rule : {"rceil", "ceil", "even"}) {
      const RunResult result = checked(quantizeExperiment(fixture("x"), {}), fixture("mxfp4:" + rule));
      QCOMPARE(result.verdict, Verdict::Wrong);
      VERIFY_HAS(result.explanation, "the rule " + rule + ", and ties go to even");
    }
    const RunResult ggml =
        checked(quantizeExperiment(fixture("f32", "model.gguf"), {}), fixture("mxfp4", "model.gguf"));
    VERIFY_HAS(ggml.explanation, "the rule floor, and ties go toward zero");
  }

  void aQuantisedInputIsTakenAsGivenAndItsCostIsTold() {
    // Blocks run along the inner axis, which is the first one of b.
    const Tensor x = fixture("x");
    const Tensor ones(DType::F32, {1, 256}, std::vector(256, 1.0));
    Experiment experiment{.op = "matmul",
                          .inputs = {{"a", given(ones)}, {"b", given(x.viewed(x.layout().permuted({1, 0})))}}};
    experiment.runs = {{}};
    experiment.inputs["b"].scheme = Scheme::parse("mxfp4:rceil");
    const RunResult result = resultOf(experiment);
    QCOMPARE(result.verdict, Verdict::Rounding);
    const Tensor coded = fixture("mxfp4:rceil");
    double noise = 0;
    double signal = 0;
    for (int64_t row = 0; row < 5; ++row) {
      const auto total = [&](const Tensor& t) {
        return std::ranges::fold_left(t.sliceAt({row, 0}, {1}).values(), 0.0, std::plus());
      };
      QCOMPARE(result.outputs[0].at(row), total(coded));
      noise += std::pow(total(coded) - total(x), 2);
      signal += std::pow(total(x), 2);
    }
    QVERIFY(std::abs(result.tallies[0].sinceQuantizing->relativeRms() / std::sqrt(noise / signal) - 1) < 1e-5);
  }

  void theSurveyCountsWhatAFormatWouldLose() {
    const Tensor x = everyHalf();
    for (const FormatFit& fit : surveyRanges(x).fits) {
      if (fit.dtype != DType::E4M3 && fit.dtype != DType::E5M2 && nameOf(fit.dtype) != "e4m3fnuz") continue;
      const Tensor y = fixture(fmt::format("cast {}", nameOf(fit.dtype)));
      double all = 0;
      double overflows = 0;
      double flushes = 0;
      for (int64_t at = 0; at < x.size(); ++at) {
        if (!std::isfinite(x.at(at)) || x.at(at) == 0) continue;
        all += 1;
        overflows += std::isfinite(y.at(at)) ? 0 : 1;
        flushes += y.at(at) == 0 ? 1 : 0;
      }
      QCOMPARE(fit.overflowShare, overflows / all);
      QCOMPARE(fit.flushShare, flushes / all);
    }
    const SchemeFit fit = tryScheme(Tensor(DType::F32, {4}, {7, 0.1, 0, 2}), {"mxfp4"}, -1);
    QCOMPARE(fit.clippedShare, 0.25);
    QCOMPARE(fit.flushedShare, 0.25);
  }
};

QTEST_GUILESS_MAIN(FormatsTest)
#include "formats_test.moc"
