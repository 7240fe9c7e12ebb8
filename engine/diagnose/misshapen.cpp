#include "engine/diagnose/misshapen.hpp"

#include <ranges>

#include "engine/diagnose/fewest.hpp"

namespace ulp {
namespace {

constexpr size_t mostNamed = 3;

Shape withoutOnes(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

std::vector<std::string> axesGiving(const Setting& setting, size_t output, const Shape& given) {
  std::vector<std::string> found;
  Problem problem = setting.problem;
  const int rank = problem.op->axes == AxisUse::None ? 0 : problem.first().rank();
  for (const unsigned chosen : subsetsBySize(rank) | std::views::join) {
    problem.axes.clear();
    for (int axis = 0; axis < rank; ++axis) {
      if ((chosen >> axis & 1U) != 0) problem.axes.push_back(axis);
    }
    problem.inputs.erase(seedName);  // whose shape follows the axes
    try {
      const Program program = compileInF64(problem, setting.reference.storage());
      if (output < program.outputs.size() && withoutOnes(program.outputs[output].shape) == withoutOnes(given) &&
          found.size() < mostNamed)
        found.push_back(fmt::format("{} {}", problem.axes.size() == 1 ? "axis" : "axes", joined(problem.axes, ",")));
    } catch (const Error&) {  // the op does not take those axes
    }
  }
  return found;
}

}  // namespace

std::string describeMisshapen(const Setting& setting, size_t output, const Shape& given) {
  const Reference::Output& own = setting.reference.outputs()[output];
  std::string text =
      fmt::format("Your {} has shape {}, but the op's has {}.", own.name, describe(given), describe(own.shape));
  if (const auto axes = axesGiving(setting, output, given); !axes.empty())
    return fmt::format("{} The op gives your shape over {}.", text, joined(axes, ", or over "));
  if (std::ranges::is_permutation(withoutOnes(given), withoutOnes(own.shape)))
    return text + " Those are its axes in another order.";
  return text;
}

}  // namespace ulp
