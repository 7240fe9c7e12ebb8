#include "engine/recipe/subscript.hpp"

#include "engine/graph/build.hpp"

namespace ulp {
namespace {

Range rangeOf(const Values& span, int64_t extent) {
  const int64_t step = span[2].isNone() ? 1 : span[2].integer();
  if (step == 0 || std::abs(step) > maxElements) throw Error("a slice cannot have the step {}", step);
  const int64_t low = step > 0 ? 0 : -1;
  const auto end = [&](const Value& value, bool atLow) {
    if (value.isNone()) return atLow ? low : extent + low;
    return std::clamp(value.integer() < 0 ? value.integer() + extent : value.integer(), low, extent + low);
  };
  const int64_t start = end(span[0], step > 0);
  const int64_t distance = (end(span[1], step < 0) - start) * (step > 0 ? 1 : -1);
  return distance > 0 ? Range{start, divideUp(distance, std::abs(step)), step} : Range{};
}

const Values* spanIn(const Value& index) {
  const auto* span = index.as<Values>();
  return span != nullptr && span->size() == 3 ? span : nullptr;
}

int64_t placeOf(const Value& value, int64_t extent) {
  const int64_t index = value.integer();
  if (index < -extent || index >= extent) throw Error("index {} is out of range for extent {}", index, extent);
  return index < 0 ? index + extent : index;
}

Value partOfTuple(const Values& tuple, const Values& indices) {
  if (indices.size() != 1) throw Error("a tuple takes one index");
  if (spanIn(indices[0]) == nullptr) return tuple[placeOf(indices[0], std::ssize(tuple))];
  const Range range = rangeOf(*spanIn(indices[0]), std::ssize(tuple));
  Values part;
  for (int64_t item = 0; item < range.count; ++item) part.push_back(tuple[range.start + item * range.step]);
  return part;
}

Expr partOfTensor(const Expr& a, Values indices) {
  const auto isEllipsis = [](const Value& index) { return index.as<Ellipsis>() != nullptr; };
  if (std::ranges::none_of(indices, isEllipsis)) indices.emplace_back(Ellipsis());
  if (std::ranges::count_if(indices, isEllipsis) > 1) throw Error("only one index may be ...");
  const int64_t named = std::ssize(indices) - 1 - std::ranges::count_if(indices, &Value::isNone);
  if (named > a->rank()) throw Error("{} indices are too many for shape {}", named, describe(a->shape));
  indices.insert(indices.erase(std::ranges::find_if(indices, isEllipsis)), a->rank() - named, Value(Values(3)));

  Box box;
  Shape shape;
  for (const Value& index : indices) {
    if (index.isNone()) {
      shape.push_back(1);
    } else if (const Values* span = spanIn(index)) {
      box.push_back(rangeOf(*span, a->shape[box.size()]));
      shape.push_back(box.back().count);
    } else {
      box.push_back({placeOf(index, a->shape[box.size()]), 1});
    }
  }
  checkLimits(shape);
  return reshape(slice(a, box), shape);
}

}  // namespace

Value subscript(const Value& whole, const Values& indices) {
  if (const auto* tuple = whole.as<Values>()) return partOfTuple(*tuple, indices);
  return partOfTensor(whole.tensor(), indices);
}

}  // namespace ulp
