#include "engine/recipe/value.hpp"

#include "engine/graph/scalar.hpp"

namespace ulp {

Axes Context::axesOf(const Shape& shape) const {
  std::vector<int64_t> present = axes;
  std::erase_if(present, [&](int64_t axis) { return axis < -rankOf(shape) && axis >= -maxRank; });
  return resolveAxes(present, rankOf(shape));
}

int Context::oneAxisOf(const Expr& a) const {
  if (axes.size() != 1) throw Error("this needs exactly one axis; name it with axis=");
  return resolveAxis(axes[0], a->rank());
}

Expr Value::tensor() const {
  if (const auto* tensor = as<Expr>()) return *tensor;
  throw Error("expected a tensor or a number{}", isNone() ? ", but that input was not given" : "");
}

DType Value::dtype() const {
  if (const auto* dtype = as<DType>()) return *dtype;
  throw Error("expected a dtype: {}", joined(floatNames.listed()));
}

double Value::number() const {
  if (const auto number = knownBeforeRunning(tensor())) return *number;
  throw Error("expected a number that is known before running; to choose by element, use where()");
}

int64_t Value::integer() const {
  const double value = number();
  if (value != std::trunc(value) || std::abs(value) > 1e15) throw Error("expected a whole number, found {}", value);
  return static_cast<int64_t>(value);
}

std::string Value::word() const {
  if (const auto* word = as<Word>()) return word->text;
  throw Error("expected a word in quotes");
}

Values Value::items() const { return as<Values>() != nullptr ? *as<Values>() : Values(1, *this); }

std::vector<int64_t> Value::integers() const {
  std::vector<int64_t> all;
  for (const Value& item : items()) all.push_back(item.integer());
  return all;
}

Exprs Value::tensors() const {
  Exprs all;
  for (const Value& item : items()) all.push_back(item.tensor());
  return all;
}

std::optional<double> knownBeforeRunning(const Expr& node) {
  if (!node->shape.empty()) return std::nullopt;
  NodeMap<double> values;
  for (const Expr& part : topologicalOrder({node})) {
    const bool isConstant = part->primitive == Primitive::Constant;
    if (part->primitive == Primitive::Custom || isAnchor(part->primitive)) {
      values[part.get()] = values[part->operands[0].get()];
      continue;
    }
    if (!isConstant && part->family() != Family::Arithmetic && part->primitive != Primitive::Cast) return std::nullopt;
    std::array<double, 3> in{};
    std::ranges::transform(part->operands, in.begin(), [&](const Expr& operand) { return values[operand.get()]; });
    values[part.get()] = isConstant ? part->as<Literal>().value : applyScalar(part->primitive, in[0], in[1], in[2]);
  }
  return values[node.get()];
}

}  // namespace ulp
