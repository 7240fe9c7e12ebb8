#include "engine/diagnose/replay.hpp"

#include "engine/graph/build.hpp"
#include "engine/judge/measure.hpp"

namespace ulp {
namespace {

constexpr int64_t mostRunWhole = 1 << 16;  // in the elements of one step

}  // namespace

Expr Replay::exactly(const Expr& node, const NodeMap<Tensor>& given) const {
  NodeMap<Tensor> parts;
  for (const auto& [whole, tensor] : given) parts[cone.at(whole).value.get()] = tensor;
  const auto cut = [&](const Expr& part, Exprs operands) {
    return parts.contains(part.get()) ? input(parts[part.get()], part->dtype) : withOperands(part, std::move(operands));
  };
  return retype(rewrite({cone.at(node.get()).value}, cut), DType::Extended)[0];
}

double productsIn(const Expr& value) {
  double products = 0;
  for (const Expr& node : topologicalOrder({value})) {
    if (node->primitive == Primitive::Matmul)
      products += static_cast<double>(sizeOf(node->shape)) * static_cast<double>(node->operands[0]->shape.back());
  }
  return products;
}

double ulpsMade(double got, long double exact, DType dtype) {
  return std::isfinite(got) || !std::isfinite(exact) ? ulpsOff<long double>(got, exact, dtype) : infinity;
}

Replay replayPart(const Program& program, const Computed& where, const Expr& root, const Box& part,
                  const std::stop_token& stop) {
  // Draws follow positions, which a part would count afresh.
  Replay replay{coneOf(root, program.arithmetic.rounding == Rounding::Stochastic ? wholeBox(root->shape) : part)};
  const Exprs order = topologicalOrder({root});  // a fixed one, so that a shader can be used again
  // The order in which a matrix product adds depends on its shape, so only the whole gives the run's own bits.
  const bool runsWhole =
      std::ranges::any_of(order, [](const Expr& node) { return node->primitive == Primitive::Matmul; }) &&
      std::ranges::all_of(order, [](const Expr& node) { return sizeOf(node->shape) <= mostRunWhole; });
  std::vector<Wanted> wanted;
  std::vector<const Node*> nodes;
  for (const Expr& node : order) {
    if (!replay.cone.contains(node.get())) continue;
    nodes.push_back(node.get());
    wanted.push_back({runsWhole ? node : replay.cone[node.get()].value, node->dtype});
  }
  const auto tensors = prepare(wanted, program.arithmetic, where)->run(stop).outputs;
  for (size_t index = 0; index < nodes.size(); ++index)
    replay.values[nodes[index]] = runsWhole ? tensors[index].sliced(replay.cone[nodes[index]].box) : tensors[index];
  return replay;
}

Tensor runPart(const Expr& root, const Box& part, DType storage, const Arithmetic& arithmetic, const Computed& where,
               const std::stop_token& stop) {
  return prepare({{partOf(root, part), storage}}, arithmetic, where)->run(stop).outputs[0];
}

}  // namespace ulp
