#include "engine/recipe/builtins.hpp"

#include <cmath>
#include <span>

#include "engine/graph/compose.hpp"
#include "engine/graph/gradient.hpp"
#include "engine/graph/rescue.hpp"
#include "engine/graph/rounding.hpp"
#include "engine/recipe/loops.hpp"
#include "engine/recipe/power.hpp"

namespace ulp {
namespace {

using P = Primitive;

constexpr size_t longestTuple = 1024;

/// At most how large a whole number, or arithmetic on positions, gets.
double reachOf(const Expr& root) {
  if (const auto number = knownBeforeRunning(root)) return std::abs(*number);
  NodeMap<double> reach;
  for (const Expr& node : topologicalOrder({root}, [](const Expr& other) { return other->dtype != DType::Index; })) {
    const bool multiplies = node->primitive == P::Mul;
    double most = multiplies ? 1 : 0;
    for (const Expr& operand : node->operands)
      most = multiplies ? most * reach[operand.get()] : most + reach[operand.get()];
    if (node->primitive == P::Constant) most = std::abs(node->as<Literal>().value);
    if (node->primitive == P::Position) most = static_cast<double>(sizeOf(node->shape));
    if (node->primitive == P::Input || node->primitive == P::Cast || node->primitive == P::Slot) most = maxElements;
    reach[node.get()] = isComparison(node->primitive) ? 1 : most;
  }
  return reach[root.get()];
}

/// Positions stay integers as long as they meet only whole numbers, and their products fit.
bool staysIndex(P primitive, const Exprs& operands) {
  const bool closed = isComparison(primitive) || primitive == P::Add || primitive == P::Sub || primitive == P::Mul ||
                      primitive == P::Neg || primitive == P::Abs || primitive == P::Maximum || primitive == P::Select;
  const auto values = std::span(operands).subspan(primitive == P::Select ? 1 : 0);
  const auto isIndex = [](const Expr& operand) { return operand->dtype == DType::Index; };
  const auto isWhole = [&](const Expr& operand) {
    const double number = isIndex(operand) ? 0 : knownBeforeRunning(operand).value_or(notANumber);
    return number == std::trunc(number) && std::abs(number) <= maxElements;
  };
  return closed && std::ranges::any_of(values, isIndex) && std::ranges::all_of(values, isWhole) &&
         (primitive != P::Mul || reachOf(values[0]) * reachOf(values[1]) <= 2 * maxElements);
}

/// Converts operands to the dtype that `primitive` works in.
Exprs unified(P primitive, Exprs operands, const Context& context) {
  const DType dtype = staysIndex(primitive, operands) ? DType::Index : context.dtype;
  // A test of 0.5 holds, which its integer part would not.
  if (primitive == P::Select && dtype == DType::Index && isFloat(operands[0]->dtype))
    operands[0] = equal(equal(operands[0], 0), 0);
  for (Expr& operand : operands) {
    const auto number = dtype == DType::Index ? knownBeforeRunning(operand) : std::nullopt;
    operand = number ? constant(*number, dtype) : cast(operand, dtype);
  }
  return operands;
}

Expr compute(P primitive, Exprs operands, const Context& context) {
  return apply(primitive, unified(primitive, std::move(operands), context));
}

/// (v + a) + b as v + (a + b), and likewise for products; nothing if the step is no such chain.
Expr foldedScalars(P primitive, const Expr& left, const Expr& right, const Context& context) {
  const auto isSum = [](P which) { return which == P::Add || which == P::Sub; };
  const bool chained = isSum(primitive) ? isSum(left->primitive) : primitive == P::Mul && left->primitive == P::Mul;
  if (!chained || !knownBeforeRunning(right) || !knownBeforeRunning(left->operands[1])) return {};
  const Expr first = left->primitive == P::Sub ? -left->operands[1] : left->operands[1];
  return compute(isSum(primitive) ? P::Add : P::Mul, {left->operands[0], compute(primitive, {first, right}, context)},
                 context);
}

/// As in NumPy, a vector is a matrix for the length of the product.
Expr product(const Expr& a, const Expr& b, const Context& context) {
  if (a->rank() == 0 || b->rank() == 0) throw Error("matmul needs operands of rank 1 or more");
  const Expr result = matmul(a->rank() == 1 ? reshape(a, {1, a->shape[0]}) : a,
                             cast(b->rank() == 1 ? reshape(b, {b->shape[0], 1}) : b, context.dtype));
  Shape shape = result->shape;
  if (a->rank() == 1) shape.erase(shape.end() - 2);
  if (b->rank() == 1) shape.pop_back();
  return reshape(result, shape);
}

/// `total` of `terms`, added in the order of the recipe that was called.
Expr inOrder(const Expr& total, const Expr& terms, const Context& context) {
  if (!context.order || total == terms || !addsUp(total->primitive)) return total;
  return makeNode(total->primitive, total->dtype, total->shape, total->operands,
                  Reduction{.axes = axesOf(*total.get()), .order = context.order});
}

Value numbers(const std::vector<int64_t>& list, const Context& context) {
  Values values;
  for (const int64_t item : list) values.emplace_back(constant(static_cast<double>(item), context.dtype));
  return values;
}

Shape checkedShape(const Value& value, int64_t size = 0) {
  Shape shape = value.integers();
  if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
    *open = 1;
    *open = size / std::max<int64_t>(sizeOf(shape), 1);
  }
  checkLimits(shape);
  return shape;
}

/// What a kernel reads if it takes a strided input for a row-major one.
Expr ignoringStrides(const Expr& a) {
  if (a->primitive == P::Copy && a->shape == a->operands[0]->shape) return ignoringStrides(a->operands[0]);
  if (a->primitive != P::Input) throw Error("only an input has strides to ignore");
  const auto& tensor = a->as<Tensor>();
  Layout layout = Layout::rowMajor(tensor.shape());
  layout.offset = tensor.layout().offset;
  if (layout.offset + tensor.size() > tensor.storageSize())
    throw Error("ignoring its strides would read past the input's end");
  return withBackward(input(tensor.viewed(layout), a->dtype), {a},
                      [](const Expr&, const Expr& gradient) { return Exprs{gradient}; });
}

/// Each position on `axis` stands `times` times in a row.
Expr repeated(const Expr& a, int axis, int64_t times) {
  Shape shape = a->shape;
  shape.insert(shape.begin() + axis + 1, 1);
  const Expr spaced = reshape(a, shape);
  shape[axis + 1] = times;
  checkLimits(shape);
  Shape merged = a->shape;
  merged[axis] *= times;
  return reshape(broadcast(spaced, shape), merged);
}

Value arrayOf(const Values& in, const Context& context) {
  Shape shape;
  Values level{in[0]};
  while (!level.empty() && level[0].as<Values>() != nullptr) {
    shape.push_back(std::ssize(level[0].items()));
    checkLimits(shape);
    Values next;
    for (const Value& row : level) {
      if (std::ssize(row.items()) != shape.back()) throw Error("the rows of an array must be equally long");
      std::ranges::copy(row.items(), std::back_inserter(next));
    }
    level = std::move(next);
  }
  std::vector<double> numbers;
  for (const Value& item : level) numbers.push_back(item.number());
  return input(Tensor(DType::F64, shape, numbers), context.dtype);
}

Value castOf(const Values& in, const Context& context) {
  Expr a = in[0].tensor();
  const DType to = in[1].dtype();
  if (!in[2].isNone()) {
    const Expr wide = cast(a, context.isReference ? context.dtype : defaultCompute(a->dtype));
    a = withBackward(ontoGrid(wide, formatOf(to), roundingNames.parse(in[2].word())), {wide},
                     [](const Expr&, const Expr& gradient) { return Exprs{gradient}; });
  }
  return context.isReference ? roundedExactly(cast(a, context.dtype), to) : rounded(a, to);
}

Value gradientOf(const Values& in, const Context& context) {
  // Backward steps that ask for the gradient of their own y mean the derived one, or they would call themselves.
  const auto forwardOnly = [&](const Expr& node, Exprs operands) {
    return node == context.ownResult ? operands[0] : withOperands(node, std::move(operands));
  };
  return gradients(rewrite({in[0].tensor()}, forwardOnly)[0],
                   in[2].isNone() ? constant(1, context.dtype) : in[2].tensor(), {in[1].tensor()})[0];
}

using Table = std::map<std::string_view, Builtin>;

/// For the many builtins whose first argument is a tensor.
template <class Body>
void add(Table& table, std::string_view name, std::vector<std::string_view> parameters, Body body) {
  const size_t required = parameters.size();
  table[name] = {std::move(parameters), required, [body](const Values& in, const Context& context) -> Value {
                   return body(in[0].tensor(), in, context);
                 }};
}

void addArithmetic(Table& table) {
  std::vector functions{P::Maximum, P::Ldexp, P::Select};
  for (auto unary = static_cast<int>(P::Abs); unary < static_cast<int>(P::Add); ++unary)
    functions.push_back(static_cast<P>(unary));
  for (const P primitive : functions) {
    std::vector<std::string_view> parameters{"a", "b", "c"};
    parameters.resize(infoOf(primitive).arity);
    add(table, infoOf(primitive).name, parameters, [=](const Expr&, const Values& in, const Context& context) {
      return compute(primitive, Value(in).tensors(), context);
    });
  }
  for (const P primitive : {P::Sum, P::Max}) {
    add(table, infoOf(primitive).name, {"a"}, [=](const Expr& a, const Values&, const Context& context) {
      const Expr terms = isFloat(a->dtype) ? cast(a, context.dtype) : a;
      return inOrder(reduce(primitive, terms, context.axesOf(a->shape)), terms, context);
    });
  }
  add(table, "cumsum", {"a"}, [](const Expr& a, const Values&, const Context& context) {
    const Expr terms = cast(a, context.dtype);
    return a->rank() == 0 ? a : inOrder(cumsum(terms, context.oneAxisOf(a)), terms, context);
  });
  for (const P marker : {P::Detach, P::Anchor, P::Likely}) {
    add(table, infoOf(marker).name, {"a"},
        [=](const Expr& a, const Values&, const Context&) { return mark(marker, a); });
  }
  add(table, "rescued", {"a"}, [](const Expr& a, const Values&, const Context& context) {
    return context.isReference ? a : rescued(a, context.axesOf(a->shape));
  });
  add(table, "fma", {"a", "b", "c"}, [](const Expr&, const Values& in, const Context& context) {
    const Exprs terms = unified(P::Fma, Value(in).tensors(), context);
    return context.isReference ? terms[0] * terms[1] + terms[2] : apply(P::Fma, terms);
  });
  table["cast"] = {{"a", "to", "rounding"}, 2, castOf};
  add(table, "matmul", {"a", "b"},
      [](const Expr& a, const Values& in, const Context& context) { return product(a, in[1].tensor(), context); });
  table["fold"] = {{"items", "start", "step", "merge", "lanes"}, 3, foldOf};
  table["scan"] = {{"items", "start", "step", "block"}, 3, scanOf};
  table["grad"] = {{"of", "by", "seed"}, 2, gradientOf};
}

void addViews(Table& table) {
  using In = const Values&;
  using Around = const Context&;
  add(table, "reshape", {"a", "shape"},
      [](const Expr& a, In in, Around) { return reshape(a, checkedShape(in[1], sizeOf(a->shape))); });
  add(table, "broadcast", {"a", "shape"},
      [](const Expr& a, In in, Around) { return broadcast(a, checkedShape(in[1])); });
  add(table, "transpose", {"a"}, [](const Expr& a, In, Around) { return swapLastAxes(a); });
  add(table, "contiguous", {"a"}, [](const Expr& a, In, Around) { return copy(a); });
  add(table, "ignoring_strides", {"a"}, [](const Expr& a, In, Around) { return ignoringStrides(a); });
  add(table, "permute", {"a", "order"}, [](const Expr& a, In in, Around) {
    Axes order;
    for (const int64_t axis : in[1].integers()) order.push_back(resolveAxis(axis, a->rank()));
    return permute(a, order);
  });
  add(table, "repeat", {"a", "times"},
      [](const Expr& a, In in, Around context) { return repeated(a, context.oneAxisOf(a), in[1].integer()); });
  table["array"] = {{"rows"}, 1, arrayOf};
  table["windows"] = {{"a", "size", "step", "dilation"}, 2, [](In in, Around context) -> Value {
                        const auto orOne = [](const Value& value) { return value.isNone() ? 1 : value.integer(); };
                        return windows(in[0].tensor(), in[1].integer(),
                                       {context.oneAxisOf(in[0].tensor()), orOne(in[2]), orOne(in[3])});
                      }};
  add(table, "pad", {"a", "before", "after", "fill"}, [](const Expr& a, In in, Around context) {
    checkLimits({in[1].integer(), in[2].integer()});
    const Exprs both = unified(P::Maximum, {a, in[3].tensor()}, context);
    return pad(both[0], context.oneAxisOf(a), in[1].integer(), in[2].integer(), both[1]);
  });
  add(table, "concatenate", {"a", "b"}, [](const Expr& a, In in, Around context) {
    const Exprs both = unified(P::Maximum, {a, in[1].tensor()}, context);
    return concatenate(both[0], both[1], context.oneAxisOf(a));
  });
  add(table, "gather", {"a", "indices"},
      [](const Expr& a, In in, Around context) { return gather(a, in[1].tensor(), context.oneAxisOf(a)); });
  add(table, "scatter_add", {"a", "indices", "extent"}, [](const Expr& a, In in, Around context) {
    checkLimits({in[2].integer()});
    return scatterAdd(cast(a, context.dtype), in[1].tensor(), context.oneAxisOf(a), in[2].integer());
  });
}

void addQueries(Table& table) {
  using In = const Values&;
  using Around = const Context&;
  const auto number = [](auto value, Around context) { return constant(static_cast<double>(value), context.dtype); };
  add(table, "position", {"a"},
      [](const Expr& a, In, Around context) { return positionIn(a->shape, context.axesOf(a->shape)); });
  add(table, "shape", {"a"}, [](const Expr& a, In, Around context) { return numbers(a->shape, context); });
  add(table, "count", {"a"}, [=](const Expr& a, In, Around context) {
    return number(sizeOf(extentsOn(a->shape, context.axesOf(a->shape))), context);
  });
  add(table, "is_integer", {"a"},
      [=](const Expr& a, In, Around context) { return number(a->dtype == DType::Index, context); });
  table["given"] = {{"input"}, 1, [=](In in, Around context) -> Value { return number(!in[0].isNone(), context); }};
  table["len"] = {{"tuple"}, 1, [=](In in, Around context) -> Value { return number(in[0].items().size(), context); }};
  table["fits"] = {{"shape", "within"}, 2, [=](In in, Around context) -> Value {
                     return number(broadcastsTo(in[0].integers(), in[1].integers()), context);
                   }};
  table["broadcasts"] = {
      {"shape", "other"}, 2, [=](In in, Around context) -> Value {
        const Shape a = in[0].integers();
        const Shape b = in[1].integers();
        const auto agree = [](int64_t one, int64_t other) { return one == other || one == 1 || other == 1; };
        return number(std::equal(a.rbegin(), a.rbegin() + std::min(rankOf(a), rankOf(b)), b.rbegin(), agree), context);
      }};
  table["finfo_mantissa"] = {{"dtype"}, 1, [=](In in, Around context) -> Value {
                               return number(formatOf(in[0].dtype()).mantissaBits, context);
                             }};
  table["finfo_max"] = {
      {"dtype"}, 1, [=](In in, Around context) -> Value { return number(formatOf(in[0].dtype()).largest, context); }};
}

}  // namespace

const std::map<std::string_view, Builtin>& builtins() {
  static const Table table = [] {
    Table all;
    addArithmetic(all);
    addViews(all);
    addQueries(all);
    return all;
  }();
  return table;
}

Value applyOperator(std::string_view symbol, const Values& operands, const Context& context) {
  if (operands.size() == 2 && operands[0].as<Word>() != nullptr && (symbol == "==" || symbol == "!="))
    return constant((operands[0].word() == operands[1].word()) == (symbol == "==") ? 1 : 0, context.dtype);
  if (symbol == "+" && operands.size() == 2 && std::ranges::all_of(operands, &Value::as<Values>)) {
    Values both = operands[0].items();
    std::ranges::copy(operands[1].items(), std::back_inserter(both));
    if (both.size() > longestTuple) throw Error("the tuple is past the limit of {} items", longestTuple);
    return both;
  }
  const Expr a = operands.front().tensor();
  const Expr b = operands.back().tensor();
  const auto negated = [&](const Expr& test) { return compute(P::Equal, {test, constant(0, context.dtype)}, context); };
  if (operands.size() == 1) {
    if (symbol == "-" && a->primitive == P::Constant && a->as<Literal>().exact.empty())
      return constantLike(-a->as<Literal>().value, a);
    if (symbol == "-") return compute(P::Neg, {a}, context);
    return symbol == "+" ? a : negated(a);
  }
  if (symbol == "**") return power(cast(a, context.dtype), b);
  if (symbol == "@") return product(a, b, context);
  if (symbol == "!=") return negated(compute(P::Equal, {a, b}, context));
  if (symbol == ">" || symbol == ">=") return compute(symbol == ">" ? P::Less : P::LessEqual, {b, a}, context);
  if (symbol == "//" || symbol == "%") {
    const double whole = std::floor(operands[0].number() / operands[1].number());
    return constant(symbol == "//" ? whole : operands[0].number() - whole * operands[1].number(), context.dtype);
  }
  if (symbol == "&" || symbol == "and") return compute(P::Select, {a, b, a}, context);
  static const std::map<std::string_view, P> simple{{"+", P::Add},    {"-", P::Sub},     {"*", P::Mul},
                                                    {"/", P::Div},    {"<", P::Less},    {"<=", P::LessEqual},
                                                    {"==", P::Equal}, {"|", P::Maximum}, {"or", P::Maximum}};
  const Expr folded = context.foldScalars ? foldedScalars(simple.at(symbol), a, b, context) : Expr{};
  return folded ? folded : compute(simple.at(symbol), {a, b}, context);
}

}  // namespace ulp
