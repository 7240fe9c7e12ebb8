#include "engine/recipe/rescue.hpp"

#include <cmath>
#include <unordered_set>

#include "engine/graph/build.hpp"
#include "engine/graph/gradient.hpp"

namespace ulp {
namespace {

/// Over a slice of one element there is no sum, but the terms that were to be summed still meet.
bool sumsUp(const Expr& gradient, const Expr& dy, const Axes& axes) {
  std::unordered_set<const Node*> dependent{dy.get()};
  return std::ranges::any_of(topologicalOrder({gradient}), [&](const Expr& node) {
    if (std::ranges::none_of(node->operands, [&](const Expr& operand) { return dependent.contains(operand.get()); }))
      return false;
    dependent.insert(node.get());
    if (node->primitive == Primitive::Sub && !axes.empty()) return true;
    return node->primitive == Primitive::Sum || node->family() == Family::Compound;
  });
}

/// Scaling can turn a true infinity into NaN.
Expr mended(const Expr& plain, const Expr& careful) {
  return where(isFinite(plain), plain, where(equal(careful, careful), careful, plain));
}

}  // namespace

void rescueGradients(Program& program, const Exprs& sources, const Axes& axes) {
  const Expr y = program.outputs[0].value;
  const Expr dy = program.scope[seedName].tensor();
  // One step leaves normal any dy that can cause an overflow; two make room for the product of any two values.
  const int octaves = dy->dtype == DType::F64 ? 640 : 80;
  const double step = std::ldexp(1.0, octaves);
  Exprs small;
  Exprs smaller;
  for (size_t index = 0; index < sources.size(); ++index) {
    Program::Output& output = program.outputs[index + 1];
    const Expr plain = output.value;
    if (!sumsUp(plain, dy, axes)) continue;
    const std::string source = fmt::format("{0} = where(isfinite({0}), {0}, grad(y, {1}, dy / 2**{2}) * 2**{2})",
                                           output.name, output.name.substr(1), octaves);
    program.labels->cover({{source}});
    if (small.empty()) {
      small = gradients(y, dy * (1 / step), sources);
      smaller = gradients(y, dy * (1 / step) * (1 / step), sources);
    }
    // A test for each slice runs in the stage that computes it.
    const Expr size = plain->shape == sources[0]->shape ? reduce(Primitive::Max, abs(plain), axes) : abs(plain);
    output.value = where(mark(Primitive::Likely, less(size, infinity)), plain,
                         mended(plain, mended(small[index], smaller[index] * step) * step));
    program.labels->claim(output.value, {source});
    program.labels->cover({});
  }
}

}  // namespace ulp
