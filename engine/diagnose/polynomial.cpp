#include "engine/diagnose/polynomial.hpp"

#include <charconv>
#include <cmath>

#include "engine/tensor/text.hpp"

namespace ulp {
namespace {

using Kind = Syntax::Kind;
using Coefficients = std::vector<long double>;

constexpr size_t highestDegree = 32;

long double decimalValue(const std::string& text) {
  long double value = 0;
  std::from_chars(text.data(), text.data() + text.size(), value);
  return value;
}

Coefficients product(const Coefficients& a, const Coefficients& b) {
  if (a.size() + b.size() > highestDegree + 2) return {};
  Coefficients result(a.size() + b.size() - 1);
  for (size_t i = 0; i < a.size(); ++i) {
    for (size_t j = 0; j < b.size(); ++j) result[i + j] += a[i] * b[j];
  }
  return result;
}

/// Empty if it is no polynomial in `variable`, which is the first name that is met.
Coefficients coefficientsOf(const Syntax& syntax, std::string& variable) {
  if (syntax.kind == Kind::Number) return {decimalValue(syntax.text)};
  if (syntax.kind == Kind::Name && variable.empty()) variable = syntax.text;
  if (syntax.kind == Kind::Name && syntax.text == variable) return {0, 1};
  if (syntax.kind != Kind::Operator) return {};
  Coefficients a = syntax.children.size() == 1 ? Coefficients{0} : coefficientsOf(syntax.children[0], variable);
  const Coefficients b = coefficientsOf(syntax.children.back(), variable);
  if (a.empty() || b.empty()) return {};
  if (syntax.text == "*") return product(a, b);
  if (syntax.text == "/" && b.size() == 1) return product(a, {1 / b[0]});
  if (syntax.text == "**" && b.size() == 1 && b[0] == std::round(std::abs(b[0])) && b[0] <= highestDegree) {
    Coefficients power{1};
    for (int count = 0; count < b[0] && !power.empty(); ++count) power = product(power, a);
    return power;
  }
  if (syntax.text != "+" && syntax.text != "-") return {};
  a.resize(std::max(a.size(), b.size()));
  for (size_t at = 0; at < b.size(); ++at) a[at] += syntax.text == "+" ? b[at] : -b[at];
  return a;
}

}  // namespace

std::optional<Polynomial> Polynomial::read(const Syntax& syntax) {
  Polynomial polynomial;
  Coefficients& own = polynomial.coefficients = coefficientsOf(syntax, polynomial.variable);
  while (!own.empty() && own.back() == 0) own.pop_back();
  return own.size() > 2 ? std::optional(polynomial) : std::nullopt;
}

double Polynomial::centre() const {
  return static_cast<double>(-coefficients.end()[-2] / coefficients.back() / (coefficients.size() - 1));
}

std::string Polynomial::distanceFrom(double centre) const {
  return fmt::format("{} {} {}", variable, centre < 0 ? '+' : '-', std::abs(centre));
}

std::string Polynomial::shiftedTo(double centre) const {
  // The centre is the decimal that the text will show. `sizes` tells which results are only this loop's own rounding.
  const long double shift = decimalValue(fmt::format("{}", centre));
  Coefficients shifted = coefficients;
  Coefficients sizes;
  for (const long double coefficient : coefficients) sizes.push_back(std::abs(coefficient));
  for (size_t done = 0; done + 1 < shifted.size(); ++done) {
    for (size_t at = shifted.size() - 1; at-- > done;) {
      shifted[at] += shift * shifted[at + 1];
      sizes[at] += std::abs(shift) * sizes[at + 1];
    }
  }
  std::string text;
  for (size_t power = shifted.size(); power-- > 0;) {
    const auto size = static_cast<double>(std::abs(shifted[power]));
    if (size <= 0x1p-58L * sizes[power]) continue;
    std::vector<std::string> factors;
    if (size != 1 || power == 0) factors.push_back(fmt::format("{}", size));
    if (power > 0)
      factors.push_back(fmt::format("({}){}", distanceFrom(centre), power > 1 ? fmt::format("^{}", power) : ""));
    text += shifted[power] < 0 ? (text.empty() ? "-" : " - ") : (text.empty() ? "" : " + ");
    text += joined(factors, " * ");
  }
  return text;
}

}  // namespace ulp
