#include <random>

#include "engine/cpu/fused_loop.hpp"
#include "engine/cpu/kernels.hpp"
#include "engine/reference/big_float.hpp"
#include "tests/support/support.hpp"

using namespace ulp;
using namespace ulp::test;

namespace {

/// Special values, every binade with subnormals, and a dense cover of the range where the functions bend.
Tensor sweep(DType dtype) {
  std::mt19937_64 random(3);
  const Format& format = formatOf(dtype);
  std::vector<double> values{
      0, -0.0, 1, -1, infinity, -infinity, notANumber, format.largest, -format.largest, format.smallestSubnormal()};
  for (int draw = 0; draw < 4000; ++draw) {
    values.push_back(decode(dtype, random()));
    values.push_back(decode(dtype, random() >> (64 - format.mantissaBits)));
    for (const double reach : {0.5, 1.0, 2.0, 11.0, 28.0, 105.0, 160.0, 750.0, 1100.0})
      values.push_back(std::uniform_real_distribution(-reach, reach)(random));
  }
  // Nearest to multiples of pi / 2, and the two values of all that come nearest to one.
  for (int quarters = 1; quarters <= 200; ++quarters) values.push_back(quarters * std::numbers::pi / 2);
  values.insert(values.end(), {std::ldexp(16367173.0, 72), std::ldexp(6381956970095103.0, 797)});
  return {dtype, {std::ssize(values)}, values};
}

/// Runs `check` on every SIMD target and on strict Vulkan, and gathers its complaints.
std::string everywhere(const std::function<std::string(const Run&)>& check) {
  std::string complaints;
  const auto note = [&](const char* where, const std::string& fault) {
    complaints += fault.empty() ? "" : fmt::format("{}: {}\n", where, fault);
  };
  note("CPU", check({}));
  const int64_t usual = leastFusedElements.exchange(maxElements);
  forEachSimdTarget([&](const char* target) { note(target, check({})); });
  leastFusedElements = usual;
  note("Vulkan", check({.subject = Computed{Backend::Vulkan}}));
  return complaints;
}

struct Elementary {
  const char* name;
  int (*exact)(mpfr_ptr, mpfr_srcptr, mpfr_rnd_t);
  double ulps;
};

std::string checkFunction(const Elementary& function, const Tensor& x) {
  std::vector<long double> truth;
  MPFR_DECL_INIT(value, 80);
  for (const double argument : x.values()) {
    mpfr_set_d(value, argument, MPFR_RNDN);
    function.exact(value, value, MPFR_RNDN);
    truth.push_back(mpfr_get_ld(value, MPFR_RNDN));
  }
  return everywhere([&](const Run& run) {
    const Tensor got = evaluateFormula(fmt::format("{}(x)", function.name), {{"x", x}}, run);
    std::string fault;
    long double worst = function.ulps;
    for (int64_t element = 0; element < x.size(); ++element) {
      const auto nearest = static_cast<double>(truth[element]);
      const long double ulps = std::abs(got.at(element) - truth[element]) / ulpAt(x.dtype(), nearest);
      if (sameValue(got.at(element), roundTo(x.dtype(), nearest)) || ulps <= worst) continue;
      worst = ulps;
      fault = fmt::format("{} {}({}) = {}, off by {:.2f} ULP", nameOf(x.dtype()), function.name, x.at(element),
                          got.at(element), ulps);
    }
    return fault;
  });
}

/// a b + c to nearest-even by MPFR, in the format's exponent range.
double roundedByMpfr(DType dtype, double a, double b = 1, double c = -0.0) {
  const Format& format = formatOf(dtype);
  BigFloat::setPrecision(64);
  const mpfr_exp_t usualMinimum = mpfr_get_emin();
  mpfr_t number;
  mpfr_init2(number, format.mantissaBits + 1);
  const int error = mpfr_fma(number, BigFloat(a).raw(), BigFloat(b).raw(), BigFloat(c).raw(), MPFR_RNDN);
  mpfr_set_emin(format.minExponent - format.mantissaBits + 1);
  mpfr_subnormalize(number, mpfr_check_range(number, error, MPFR_RNDN), MPFR_RNDN);
  const double rounded = mpfr_get_d(number, MPFR_RNDN);
  mpfr_clear(number);
  mpfr_set_emin(usualMinimum);
  return std::abs(rounded) > format.largest ? std::copysign(format.overflow, rounded) : rounded;
}

/// Factors and addends of any size, among them short mantissas that make ties, and sums that cancel or are subnormal.
std::array<std::vector<double>, 3> awkwardTriples(DType dtype) {
  std::mt19937_64 random(5);
  const Format& format = formatOf(dtype);
  const auto upTo = [&](int most) { return static_cast<int>(random() % (most + 1)); };
  const auto near = [&](int octave) {
    const double mantissa = 1 + std::ldexp(upTo(8) - 4, -3 - upTo(format.mantissaBits - 3));
    return roundTo(dtype, std::ldexp(upTo(1) == 0 ? mantissa : -mantissa, octave));
  };
  std::array<std::vector<double>, 3> terms;
  const auto add = [&](double a, double b, double c) {
    terms[0].push_back(a);
    terms[1].push_back(b);
    terms[2].push_back(c);
  };
  const std::array specials{0.0, -0.0, 1.0, -format.largest, format.smallestSubnormal(), infinity, notANumber};
  for (size_t n = 0; n < 343; ++n) add(specials[n % 7], specials[n / 7 % 7], specials[n / 49]);
  for (int draw = 0; draw < 10000; ++draw) {
    add(decode(dtype, random()), decode(dtype, random()), decode(dtype, random()));
    for (const int octave : {0, (format.minExponent - upTo(format.mantissaBits)) / 2, 1 - format.minExponent / 2}) {
      const double a = near(octave);
      const double b = near(octave);
      add(a, b,
          upTo(3) == 0 ? roundTo(dtype, -a * b)
                       : near(2 * octave + upTo(5 * format.mantissaBits) - 3 * format.mantissaBits));
    }
  }
  return terms;
}

}  // namespace

class ElementaryTest : public QObject {
  Q_OBJECT

 private slots:
  void cleanup() { VERIFY_CLEAN(joined(takeValidationMessages(), "\n")); }

  void functionsMeetTheirBounds() {
    const std::vector<Elementary> functions{{"exp", mpfr_exp, 1.5},
                                            {"expm1", mpfr_expm1, 2},
                                            {"log", mpfr_log, 1.5},
                                            {"log1p", mpfr_log1p, 2},
                                            {"tanh", mpfr_tanh, 2},
                                            {"erf", mpfr_erf, 2},
                                            {"erfc", mpfr_erfc, 5},
                                            {"sin", mpfr_sin, 1},
                                            {"cos", mpfr_cos, 1},
                                            {"tan", mpfr_tan, 3},
                                            {"atan", mpfr_atan, 1.5},
                                            {"sinh", mpfr_sinh, 3},
                                            {"cosh", mpfr_cosh, 2},
                                            {"log2", mpfr_log2, 2},
                                            {"exp2", mpfr_exp2, 1.5},
                                            {"sqrt", mpfr_sqrt, 0.5},
                                            {"floor", mpfr_rint_floor, 0},
                                            {"ceil", mpfr_rint_ceil, 0},
                                            {"round", mpfr_rint_roundeven, 0}};
    std::string faults;
    for (const DType dtype : {DType::F32, DType::F64}) {
      for (const Elementary& function : functions) faults += checkFunction(function, sweep(dtype));
    }
    VERIFY_CLEAN(faults);
  }

  void fmaRoundsOnce() {
    for (const DType dtype : {DType::F32, DType::F64}) {
      const std::array<std::vector<double>, 3> terms = awkwardTriples(dtype);
      const Shape shape{std::ssize(terms[0])};
      std::vector<double> wanted;
      for (int64_t i = 0; i < shape[0]; ++i)
        wanted.push_back(roundedByMpfr(dtype, terms[0][i], terms[1][i], terms[2][i]));
      const std::map<std::string, Tensor> tensors{
          {"a", {dtype, shape, terms[0]}}, {"b", {dtype, shape, terms[1]}}, {"c", {dtype, shape, terms[2]}}};
      VERIFY_CLEAN(everywhere([&](const Run& run) {
        return differenceOf(evaluateFormula("fma(a, b, c)", tensors, run).values(), wanted);
      }));
    }
  }

  void castsRoundEveryValueAndTieToEven() {
    for (const DType narrow : {DType::F16, DType::BF16, DType::E4M3, DType::E5M2}) {
      std::vector<double> stored;
      for (uint64_t bits = 0; bits < uint64_t{1} << (8 * bytesOf(narrow)); ++bits)
        stored.push_back(decode(narrow, bits));
      VERIFY_CLEAN(everywhere([&](const Run& run) {
        return differenceOf(
            evaluateFormula("cast(x, f32)", {{"x", {narrow, {std::ssize(stored)}, stored}}}, run).values(), stored);
      }));
      for (const DType wide : {DType::F32, DType::F64}) {
        std::vector<double> values;
        for (const double value : stored) {
          const double tie = value + std::copysign(ulpAt(narrow, value) / 2, value);
          values.insert(values.end(), {value, tie, neighbour(wide, tie, 1), neighbour(wide, tie, -1)});
        }
        std::vector<double> wanted;
        for (const double value : values) wanted.push_back(roundedByMpfr(narrow, value));
        const Tensor x(wide, {std::ssize(values)}, values);
        VERIFY_CLEAN(differenceOf(Tensor(narrow, x.shape(), values).values(), wanted));
        for (const std::string_view form : {"cast(x, {})", "cast(cast(x, {}), f32)"}) {
          VERIFY_CLEAN(everywhere([&](const Run& run) {
            return differenceOf(
                evaluateFormula(fmt::format(fmt::runtime(form), nameOf(narrow)), {{"x", x}}, run).values(), wanted);
          }));
        }
      }
    }
  }

  void nothingIsFoldedContractedOrDropped() {
    const double nan = notANumber;
    const Tensor x(DType::F32, {4}, {infinity, nan, 1 + 0x1p-12, 200});
    const std::map<std::string, std::vector<double>> cases{
        {"x - x", {nan, nan, 0, 0}},
        {"x * 0", {nan, nan, 0, 0}},
        {"(x + 1e8) - 1e8", {infinity, nan, 0, 200}},
        {"log(exp(x)) == inf", {1, 0, 0, 1}},
        {"x * x - 1", {infinity, nan, 0x1p-11, 39999}},
        {"maximum(x, 2) + maximum(2, x)", {infinity, nan, 4, 400}},
        {"max(x)", {nan}},
        {"ldexp(x, -140)", {infinity, nan, 0x1p-140, 200 * 0x1p-140}},
        {"exponent(x)", {0, 0, 0, 7}}};
    for (const auto& entry : cases) {
      VERIFY_CLEAN(everywhere([&](const Run& run) {
        return differenceOf(evaluateFormula(entry.first, {{"x", x}}, run).values(), entry.second);
      }));
    }
  }
};

QTEST_GUILESS_MAIN(ElementaryTest)
#include <numbers>

#include "elementary_test.moc"
