#include "engine/vulkan/report_card.hpp"

#include <cmath>
#include <numbers>

#include "engine/vulkan/probe.hpp"
#include "engine/vulkan/target.hpp"

namespace ulp {
namespace {

constexpr int64_t probeCount = 1 << 17;

using Floats = std::vector<float>;

/// Multiples of an irrational number fill [0, 1) evenly, and use all of a value's bits.
Floats evenly(double low, double high, double step = std::numbers::phi) {
  Floats values;
  for (int64_t index = 1; index <= probeCount; ++index)
    values.push_back(static_cast<float>(low + (high - low) * std::fmod(static_cast<double>(index) * step, 1.0)));
  return values;
}

Floats byOctaves(double low, double high, double step = std::numbers::phi) {
  Floats values = evenly(0, 1, step);
  for (float& value : values) value = static_cast<float>(std::exp2(low + (high - low) * value));
  return values;
}

struct Probe {
  ReportCard::Accuracy heading;
  std::string_view expression;
  Floats a;
  double (*truth)(double a, double b);
  double (*allowed)(double a, double ulp);  ///< as an absolute error
};

/// The allowances are those of the specification's table "Precision of GLSL.std.450 Instructions".
std::vector<Probe> probes() {
  const auto logarithm = [](double a, double) { return std::log(a); };
  const auto logAllowance = [](double a, double ulp) { return a >= 0.5 && a <= 2 ? 0x1p-21 : 3 * ulp; };
  // tanh is sinh / cosh, and each of those two exps, whose errors are relative to cosh.
  const auto tanhAllowance = [](double a, double ulp) { return 2 * (4 + 2 * std::abs(a)) * 0x1p-23 + 2.5 * ulp; };
  return {{{"exp", "-87 to 88", "3 + 2|x| ULP"},
           "exp(a)",
           evenly(-87, 88),
           [](double a, double) { return std::exp(a); },
           [](double a, double ulp) { return (3 + 2 * std::abs(a)) * ulp; }},
          {{"log", "2 to 2^126", "3 ULP"}, "log(a)", byOctaves(1.001, 126), logarithm, logAllowance},
          {{"log near 1", "0.5 to 2", "2^-21 absolute"}, "log(a)", byOctaves(-1, 1), logarithm, logAllowance},
          {{"tanh", "2^-20 to 16", "what sinh / cosh inherits"},
           "tanh(a)",
           byOctaves(-20, 4),
           [](double a, double) { return std::tanh(a); },
           tanhAllowance},
          {{"division", "2^-60 to 2^60", "2.5 ULP"},
           "a / b",
           byOctaves(-60, 60),
           [](double a, double b) { return a / b; },
           [](double, double ulp) { return 2.5 * ulp; }},
          {{"rsqrt", "2^-126 to 2^126", "2 ULP"},
           "inversesqrt(a)",
           byOctaves(-126, 126),
           [](double a, double) { return 1 / std::sqrt(a); },
           [](double, double ulp) { return 2 * ulp; }}};
}

ReportCard::Accuracy measured(const Probe& probe, const Floats& divisors, Device& device) {
  ReportCard::Accuracy accuracy = probe.heading;
  const Floats got = probeDevice(device, Math::Native, probe.expression, probe.a, divisors);
  for (size_t index = 0; index < got.size(); ++index) {
    const double truth = probe.truth(probe.a[index], divisors[index]);
    const double ulp = ulpAt(DType::F32, truth);
    const double error = std::fmin(std::abs(got[index] - truth), infinity);
    accuracy.share = std::max(accuracy.share, error / probe.allowed(probe.a[index], ulp));
    if (error / ulp <= accuracy.maxUlps) continue;
    accuracy.maxUlps = error / ulp;
    accuracy.at = probe.a[index];
  }
  return accuracy;
}

std::vector<ReportCard::Habit> habitsOf(Device& device) {
  const auto said = [](bool yes) { return std::string(yes ? "yes" : "no"); };
  const auto shown = [](float value) { return shortestDecimal(DType::F32, value); };
  const float nan = std::numeric_limits<float>::quiet_NaN();
  const Floats scaled = probeDevice(device, Math::Native, "a * b", {0x1p-126F, 0x1p-130F}, {0.5F, 1024});
  // (1 + e)(1 - e) - 1 is -e^2, which rounding the product first loses.
  const auto residual = [&](std::string_view expression) {
    return probeDevice(device, Math::Native, expression, {1 + 0x1p-15F}, {1 - 0x1p-15F}, {-1})[0];
  };
  const float contracted = residual("a * b + c");
  const float fused = residual("fma(a, b, c)");
  const Floats larger = probeDevice(device, Math::Native, "max(a, b)", {nan, 0}, {0, nan});
  const float saturated = probeDevice(device, Math::Native, "tanh(a)", {100})[0];
  // Three quarters of a spacing above 1, then the ties at one half and at three halves of it.
  const Floats halves = probeDevice(device, Math::Native, "float(packHalf2x16(vec2(a, 0.0)) & 0x3FFu)",
                                    {1 + 0x3p-12F, 1 + 0x1p-11F, 1 + 0x3p-11F});
  const std::string rounding = halves == Floats{1, 0, 2} ? "to nearest, ties to even"
                                                         : (halves == Floats{0, 0, 1} ? "toward zero" : "another way");
  return {{"flushes_subnormals", "Flushes subnormals", said(scaled[0] == 0 || scaled[1] == 0),
           fmt::format("2^-126 * 0.5 = {}; 2^-130 * 1024 = {}", shown(scaled[0]), shown(scaled[1]))},
          {"fuses_multiply_add", "Fuses a * b + c", said(contracted != 0),
           fmt::format("(1 + 2^-15)(1 - 2^-15) - 1 = {}", shown(contracted))},
          {"fma_is_fused", "fma() is fused", said(fused != 0), fmt::format("the same by fma() = {}", shown(fused))},
          {"max_keeps_nan", "max keeps NaN",
           std::isnan(larger[0]) == std::isnan(larger[1]) ? said(std::isnan(larger[0])) : "on one side only",
           fmt::format("max(NaN, 0) = {}; max(0, NaN) = {}", shown(larger[0]), shown(larger[1]))},
          {"tanh_saturates", "tanh saturates", said(saturated == 1), fmt::format("tanh(100) = {}", shown(saturated))},
          {"f16_rounding", "Rounds to f16", rounding,
           fmt::format("1 + 0.75, 0.5 and 1.5 ULP become 1 + {}, {} and {}", halves[0], halves[1], halves[2])}};
}

}  // namespace

ReportCard measureDevice(const VulkanOptions& options) {
  const Target target = openTarget(options);
  ReportCard card{target.info, {}, habitsOf(*target.device)};
  const Floats divisors = byOctaves(-60, 60, std::numbers::sqrt2);
  for (const Probe& probe : probes()) card.accuracies.push_back(measured(probe, divisors, *target.device));
  return card;
}

}  // namespace ulp
