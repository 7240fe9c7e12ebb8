#include "engine/vulkan/flaws.hpp"

#include <random>

#include "engine/tensor/embedded.hpp"
#include "engine/vulkan/probe.hpp"

namespace ulp {
namespace {

template <class Real>
struct Operation {
  std::string_view flaw;
  std::string_view glsl;
  Real (*onCpu)(Real a, Real b);
};

template <class Real>
constexpr std::array<Operation<Real>, 9> operations{{
    {"SUM", "a + b", [](Real a, Real b) { return a + b; }},
    {"SUM", "a - b", [](Real a, Real b) { return a - b; }},
    {"PRODUCT", "a * b", [](Real a, Real b) { return a * b; }},
    {"QUOTIENT", "a / b", [](Real a, Real b) { return a / b; }},
    {"ROOT", "sqrt(b)", [](Real, Real b) { return std::sqrt(b); }},
    {"COMPARISON", "Real(int(a < b) + 2 * int(a <= b) + 4 * int(a == b))",
     [](Real a, Real b) { return static_cast<Real>((a < b ? 1 : 0) + (a <= b ? 2 : 0) + (a == b ? 4 : 0)); }},
    {"SIGN", "-a", [](Real a, Real) { return -a; }},
    {"SIGN", "abs(a)", [](Real a, Real) { return std::abs(a); }},
    {"CONVERSION", "Real(float(a))", [](Real a, Real) { return static_cast<Real>(static_cast<float>(a)); }},
}};

/// All operations share one shader, since compiling it takes longer than running it. `c` chooses among them.
template <class Real>
Flaws flawsAmong(Device& device, const OperandPairs& pairs) {
  std::string expression;
  std::vector<Real> a;
  std::vector<Real> b;
  std::vector<Real> c;
  for (size_t index = 0; index < operations<Real>.size(); ++index) {
    expression += fmt::format("int(c) == {} ? {} : ", index, operations<Real>[index].glsl);
    a.insert(a.end(), pairs.a.begin(), pairs.a.end());
    b.insert(b.end(), pairs.b.begin(), pairs.b.end());
    c.resize(a.size(), static_cast<Real>(index));
  }
  const std::vector<Real> got = probeDevice(device, Math::Strict, expression + "c", a, b, c);
  Flaws flaws;
  for (size_t at = 0; at < got.size(); ++at) {
    const Operation<Real>& operation = operations<Real>[at / pairs.a.size()];
    const Real wanted = operation.onCpu(a[at], b[at]);
    if (!sameValue(got[at], wanted) || (wanted == 0 && std::signbit(got[at]) != std::signbit(wanted)))
      flaws.insert(operation.flaw);
  }
  return flaws;
}

}  // namespace

OperandPairs awkwardPairs(DType dtype) {
  OperandPairs pairs;
  const auto add = [&](double a, double b) {
    pairs.a.push_back(roundTo(dtype, a));
    pairs.b.push_back(roundTo(dtype, b));
  };
  const Format& format = formatOf(dtype);
  std::vector<double> specials{notANumber};
  for (const double size : {0.0, format.smallestSubnormal(), 0.7 * format.smallestNormal(), format.smallestNormal(),
                            1.5 * format.smallestNormal(), 1e-40, 0.5, 3.0, format.largest, infinity})
    specials.insert(specials.end(), {size, -size});
  for (const double a : specials) {
    for (const double b : specials) add(a, b);
  }
  // For odd k, 1 / (1 - ku), sqrt(1 - ku) and sqrt(1 + 2ku) are within (ku)^2 of a tie.
  for (int k = 1; k < 128; k += 2) {
    add(1, 1 - k * format.unitRoundoff());
    add(1, 1 + 2 * k * format.unitRoundoff());
  }
  std::mt19937_64 random(1);
  std::uniform_real_distribution<double> moderate(0.25, 4);
  while (pairs.a.size() < 2048) {
    const double first = moderate(random);
    add(first, moderate(random));
    const double anywhere = decode(dtype, random());
    add(anywhere, decode(dtype, random()));
    add(anywhere, anywhere);
  }
  return pairs;
}

Flaws findFlaws(Device& device, DType dtype) {
  const OperandPairs pairs = awkwardPairs(dtype);
  return dtype == DType::F64 ? flawsAmong<double>(device, pairs) : flawsAmong<float>(device, pairs);
}

std::string carefulGlsl(const Flaws& narrow, const Flaws& wide) {
  if (narrow.empty() && wide.empty()) return "";
  const auto atWidth = [](const Flaws& flaws, bool isWide) {
    return fmt::format("#define WIDE {:d}\n{}{}{}#undef WIDE\n", isWide,
                       joined(flaws, "", [](auto flaw) { return fmt::format("#define FLAWED_{}\n", flaw); }),
                       embeddedText("shaders/careful.glsl"),
                       joined(flaws, "", [](auto flaw) { return fmt::format("#undef FLAWED_{}\n", flaw); }));
  };
  return atWidth(narrow, false) + (wide.empty() ? "" : "#if USES_F64\n" + atWidth(wide, true) + "#endif\n");
}

}  // namespace ulp
