#include "engine/recipe/loops.hpp"

#include <span>

#include "engine/graph/compose.hpp"

namespace ulp {
namespace {

constexpr int64_t mostBlocks = 256;

FoldStep stepOf(const Value& function, const Context& context) {
  if (function.isNone()) return {};
  if (function.as<Function>() == nullptr) throw Error("a loop's step and merge are functions");
  return [=](const Exprs& in) { return (*function.as<Function>())(Values(in.begin(), in.end()), context).tensors(); };
}

Value oneOrTuple(const Exprs& results) {
  return results.size() == 1 ? Value(results[0]) : Value(Values(results.begin(), results.end()));
}

/// By halves, so that each element is moved only a few times.
Expr concatenated(std::span<const Expr> parts, const Context& context) {
  if (parts.size() == 1) return cast(parts[0], context.dtype);
  const size_t half = parts.size() / 2;
  return concatenate(concatenated(parts.first(half), context), concatenated(parts.subspan(half), context),
                     context.oneAxisOf(parts[0]));
}

}  // namespace

Value foldOf(const Values& in, const Context& context) {
  Exprs items = in[0].tensors();
  Exprs starts = in[1].tensors();
  if (items.empty() || starts.empty() || in[2].isNone()) throw Error("a fold needs an item, a state and a step");
  for (Expr& start : starts) start = cast(start, context.dtype);
  const Exprs states = foldInLanes(starts, items, context.axesOf(domainOf(items)), stepOf(in[2], context),
                                   in[4].isNone() ? 1 : in[4].integer(), stepOf(in[3], context));
  return oneOrTuple(states);
}

Value scanOf(const Values& in, const Context& context) {
  const Exprs items = in[0].tensors();
  Exprs states = in[1].tensors();
  if (items.empty() || in[2].isNone()) throw Error("a scan needs an item and a step");
  const auto lengthOf = [&](const Expr& item) { return item->shape[context.oneAxisOf(item)]; };
  const int64_t length = lengthOf(items[0]);
  if (std::ranges::count(items, length, lengthOf) != std::ssize(items))
    throw Error("a scan's items must be equally long on its axis");
  const int64_t block = in[3].isNone() ? 1 : in[3].integer();
  if (block < 1) throw Error("a block needs at least 1 position");
  if (divideUp(length, block) > mostBlocks) {
    throw Error("{} positions in blocks of {} are past the limit of {} blocks; use a block of at least {}", length,
                block, mostBlocks, divideUp(length, mostBlocks));
  }

  std::vector<Exprs> outputs;
  for (int64_t start = 0; start == 0 || start < length; start += block) {
    Exprs arguments = states;
    for (const Expr& item : items)
      arguments.push_back(sliceAxis(item, context.oneAxisOf(item), {start, std::min(block, length - start)}));
    const Exprs results = stepOf(in[2], context)(arguments);
    if (start == 0 && results.size() > states.size()) outputs.resize(results.size() - states.size());
    if (results.size() != states.size() + outputs.size())
      throw Error("a scan's step must give its {} first, and always as many results",
                  counted(std::ssize(states), "state"));
    std::copy_n(results.begin(), states.size(), states.begin());
    for (size_t index = 0; index < outputs.size(); ++index) outputs[index].push_back(results[states.size() + index]);
  }
  for (const Exprs& parts : outputs) states.push_back(concatenated(parts, context));
  return oneOrTuple(states);
}

}  // namespace ulp
