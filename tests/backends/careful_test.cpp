#include <random>

#include "engine/vulkan/flaws.hpp"
#include "tests/support/fault_layer.hpp"

using namespace ulp;
using namespace ulp::test;

namespace {

const Run strict{.subject = Computed{Backend::Vulkan}};

/// Far more than the probe tries, and made in another way.
OperandPairs hardPairs(DType dtype) {
  const Format& format = formatOf(dtype);
  OperandPairs pairs;
  const auto add = [&](long double a, long double b) {
    pairs.a.push_back(roundTo(dtype, static_cast<double>(a)));
    pairs.b.push_back(roundTo(dtype, static_cast<double>(b)));
  };
  std::vector<double> edges{notANumber, infinity, -infinity};
  for (const double size : {0.0, format.smallestNormal(), 2 * format.smallestNormal(), 0x1p-150, 0x1p-126, 0.5, 1.0,
                            2.0, 4.0, std::sqrt(format.smallestNormal()), std::sqrt(format.largest), format.largest}) {
    const double edge = roundTo(dtype, size);
    for (const double near : {neighbour(dtype, edge, -1), size, neighbour(dtype, edge, 1)})
      edges.insert(edges.end(), {near, -near});
  }
  for (const double a : edges) {
    for (const double b : edges) add(a, b);
  }
  std::mt19937_64 random(5);
  const auto within = [&](int low, int high) { return low + static_cast<int>(random() % (high - low + 1)); };
  const auto sized = [&](int low, int high) {
    const double mantissa = std::uniform_real_distribution(-2.0, 2.0)(random);
    return roundTo(dtype, std::ldexp(mantissa, within(low, high)));
  };
  const int lowest = format.minExponent - format.mantissaBits;
  for (int draw = 0; draw < 20000; ++draw) {
    add(decode(dtype, random()), decode(dtype, random()));
    const double tiny = sized(lowest, format.minExponent + 2 * format.mantissaBits);
    const double moderate = sized(-4, 4);
    add(tiny, sized(lowest, format.minExponent + 2 * format.mantissaBits));
    add(tiny, moderate);
    add(moderate, tiny);
    add(tiny, -neighbour(dtype, tiny, 1));
    add(tiny, std::ldexp(1.0, within(-30, 30)));  // exact ties among the subnormals
    add(moderate, moderate);
    // Quotients, products and roots that lie beside a tie, normal or subnormal, and roots that are exact.
    for (const long double value : {tiny, moderate}) {
      const long double tie = value + static_cast<long double>(ulpAt(dtype, static_cast<double>(value))) / 2;
      const double other = sized(0, 20);
      add(tie * other, other);
      add(tie / other, other);
      add(tie * tie, other);
    }
    const double whole = within(1, 1 << (format.mantissaBits / 2));
    add(whole * whole, whole);
    add(1 + within(-4000, 4000) * format.unitRoundoff(), 1 + within(-4000, 4000) * format.unitRoundoff());
    add(sized(-152, -120), moderate);  // about the subnormals of f32
  }
  return pairs;
}

/// Unlike `differenceOf`, it tells -0 from 0.
std::string bitDifferenceOf(const std::vector<double>& got, const std::vector<double>& wanted) {
  for (size_t at = 0; at < std::min(got.size(), wanted.size()); ++at) {
    if (got[at] == wanted[at] && std::signbit(got[at]) != std::signbit(wanted[at]))
      return fmt::format("element {} is {} in place of {}", at, got[at], wanted[at]);
  }
  return differenceOf(got, wanted);
}

/// The oracle is the processor's own IEEE arithmetic.
template <class Real>
std::string checkOperations(DType dtype) {
  const OperandPairs pairs = hardPairs(dtype);
  const Shape shape{std::ssize(pairs.a)};
  const std::map<std::string, Tensor> tensors{{"a", {dtype, shape, pairs.a}}, {"b", {dtype, shape, pairs.b}}};
  const std::map<std::string, double (*)(Real, Real)> formulas{
      {"a + b", [](Real a, Real b) -> double { return a + b; }},
      {"a - b", [](Real a, Real b) -> double { return a - b; }},
      {"a * b", [](Real a, Real b) -> double { return a * b; }},
      {"a / b", [](Real a, Real b) -> double { return a / b; }},
      {"sqrt(a)", [](Real a, Real) -> double { return std::sqrt(a); }},
      {"sqrt(abs(a))", [](Real a, Real) -> double { return std::sqrt(std::abs(a)); }},
      {"-a", [](Real a, Real) -> double { return -a; }},
      {"a < b", [](Real a, Real b) { return a < b ? 1.0 : 0.0; }},
      {"a <= b", [](Real a, Real b) { return a <= b ? 1.0 : 0.0; }},
      {"a == b", [](Real a, Real b) { return a == b ? 1.0 : 0.0; }},
      {"maximum(a, b)", [](Real a, Real b) -> double { return std::isnan(a) || a > b ? a : b; }},
      {"cast(a, f32)", [](Real a, Real) -> double { return static_cast<float>(a); }},
      {"cast(a, f64)", [](Real a, Real) -> double { return a; }}};
  std::string faults;
  for (const auto& [formula, oracle] : formulas) {
    std::vector<double> wanted;
    for (size_t at = 0; at < pairs.a.size(); ++at)
      wanted.push_back(oracle(static_cast<Real>(pairs.a[at]), static_cast<Real>(pairs.b[at])));
    const std::string fault = bitDifferenceOf(evaluateFormula(formula, tensors, strict).values(), wanted);
    if (!fault.empty()) faults += fmt::format("{} in {}: {}\n", formula, nameOf(dtype), fault);
  }
  return faults;
}

std::string flawsOf(DType dtype) { return joined(findFlaws(*Device::open(0), dtype)); }

}  // namespace

/// Strict math on devices that tests/support/fault_layer.cpp makes sloppy.
class CarefulTest : public QObject {
  Q_OBJECT

 private slots:
  void initTestCase() { qputenv("LP_NUM_THREADS", "0"); }
  void cleanup() { VERIFY_CLEAN(joined(takeValidationMessages(), "\n")); }

  void onlyWhatIsFlawedIsMended() {
    for (const DType dtype : {DType::F32, DType::F64}) {
      replaceDevice("");
      QCOMPARE(flawsOf(dtype).c_str(), "");
      replaceDevice("sloppy");
      QCOMPARE(flawsOf(dtype).c_str(), "QUOTIENT, ROOT, SIGN");
      replaceDevice("flush");
      for (const char* flaw : {"SUM", "PRODUCT", "QUOTIENT", "ROOT", "COMPARISON"}) VERIFY_HAS(flawsOf(dtype), flaw);
    }
    QVERIFY(carefulGlsl({}, {}).empty());
  }

  void operationsAreCorrectlyRounded() {
    for (const char* faults : {"", "sloppy", "sloppy flush"}) {
      replaceDevice(faults);
      const std::string wrong = checkOperations<float>(DType::F32) + checkOperations<double>(DType::F64);
      VERIFY_CLEAN(wrong.empty() ? "" : fmt::format("with the faults '{}': {}", faults, wrong));
    }
  }

  // Other suites hold the sound device to MPFR.
  void formulasKeepTheBitsOfASoundDevice() {
    for (const DType dtype : {DType::F32, DType::F64}) {
      const OperandPairs pairs = awkwardPairs(dtype);
      const double root = std::sqrt(formatOf(dtype).smallestNormal());
      const std::map<std::string, Tensor> tensors{
          {"a", {dtype, {std::ssize(pairs.a)}, pairs.a}},
          {"wide", normalTensor({4, 600}, dtype, 1, dtype == DType::F64 ? 300 : 40)},
          {"small", normalTensor({40, 40}, dtype, 2, root / 16)}};
      const std::vector<std::string> formulas{
          "exp(a)",       "expm1(a)",        "log(a)",        "log1p(a)",          "tanh(a)",
          "erf(a)",       "erfc(wide / 10)", "ldexp(a, -20)", "exponent(a)",       "cast(a, bf16)",
          "cast(a, f16)", "softmax(wide)",   "small @ small", "sum(small * small)"};
      std::map<std::string, std::vector<double>> sound;
      replaceDevice("");
      for (const std::string& formula : formulas) sound[formula] = evaluateFormula(formula, tensors, strict).values();
      replaceDevice("sloppy flush");
      for (const std::string& formula : formulas) {
        const std::string fault = bitDifferenceOf(evaluateFormula(formula, tensors, strict).values(), sound[formula]);
        VERIFY_CLEAN(fault.empty() ? "" : fmt::format("{} in {}: {}", formula, nameOf(dtype), fault));
      }
    }
  }

  // The loops of a careful division must not count against lavapipe's limit.
  void aLongFoldOfQuotientsReachesItsEnd() {
    replaceDevice("sloppy");
    Run sequential = strict;
    sequential.arithmetic.order = SumOrder::Sequential;
    const Tensor x(DType::F64, {60000}, std::vector<double>(60000, 49));
    QCOMPARE(evaluateFormula("sum(x / (sqrt(x) * 7))", {{"x", x}}, sequential).values(), std::vector<double>{60000});
  }

  void nativeMathKeepsTheDevicesFlaws() {
    replaceDevice("sloppy flush");
    const std::map<std::string, Tensor> tensors{{"a", {DType::F32, {2}, {41, 0x1p-140}}},
                                                {"b", {DType::F32, {2}, {41, 1}}}};
    VERIFY_CLEAN(differenceOf(evaluateFormula("a / b", tensors, strict).values(), {1, 0x1p-140}));
    VERIFY_CLEAN(
        differenceOf(evaluateFormula("a / b", tensors, {.subject = Computed{Backend::Vulkan, {Math::Native}}}).values(),
                     {1 - 0x1p-24, 0}));
  }

  void f64ThatCannotBeMendedIsRefused() {
    replaceDevice("sloppy int64");
    const auto third = [](DType dtype) { return evaluateFormula("x / 3", {{"x", {dtype, {1}, {1}}}}, strict).at(0); };
    VERIFY_CLEAN(differenceOf({third(DType::F32)}, {1.0F / 3}));
    VERIFY_HAS(errorOf([&] { third(DType::F64); }), "lacks the 64-bit integers");
  }
};

QTEST_GUILESS_MAIN(CarefulTest)
#include "careful_test.moc"
