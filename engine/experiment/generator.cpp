#include "engine/experiment/generator.hpp"

#include <cmath>
#include <list>
#include <mutex>
#include <numbers>
#include <span>

#include "engine/cpu/executor.hpp"
#include "engine/cpu/threads.hpp"
#include "engine/graph/build.hpp"
#include "engine/recipe/interpreter.hpp"
#include "engine/tensor/hash.hpp"

namespace ulp {
namespace {

class Draws {
 public:
  Draws() = default;
  Draws(uint64_t seed, int64_t element) : state_(mixed(mixed(seed + 1) + static_cast<uint64_t>(element))) {}

  double uniform() { return static_cast<double>(mixed(state_ += 0x9E3779B97F4A7C15U) >> 11U) * 0x1p-53; }

 private:
  uint64_t state_ = 0;
};

constexpr int64_t batchLength = 512;
using Batch = std::array<double, batchLength>;

/// libm's log differs between machines; this series uses only operations that IEEE 754 fixes.
double portableLog(double x) {
  const auto bits = std::bit_cast<uint64_t>(x);  // of a normal value
  const int exponent = static_cast<int>(bits >> 52U) - 1023;
  const auto mantissa = std::bit_cast<double>(bits - (static_cast<uint64_t>(exponent) << 52U));
  const double s = (mantissa - 1) / (mantissa + 1);
  double series = 0;
#pragma GCC unroll 7
  for (const double term : {1 / 13.0, 1 / 11.0, 1 / 9.0, 1 / 7.0, 1 / 5.0, 1 / 3.0, 1.0})
    series = series * (s * s) + term;
  return 2 * s * series + exponent * std::numbers::ln2;
}

/// Marsaglia's polar method. Points outside the circle are drawn again in rounds, since a branch on each would be
/// mispredicted, and hold up the slow arithmetic behind it.
void drawNormals(uint64_t seed, int64_t first, int64_t count, Batch& values) {
  std::array<Draws, batchLength> draws;
  std::array<int32_t, batchLength> open{};
  Batch radii{};
  for (int32_t index = 0; index < count; ++index) {
    draws[index] = {seed, first + index};
    open[index] = index;
  }
  for (int64_t left = count; left > 0;) {
    for (const int32_t index : std::span(open).first(std::exchange(left, 0))) {
      const double x = values[index] = 2 * draws[index].uniform() - 1;
      const double y = 2 * draws[index].uniform() - 1;
      radii[index] = x * x + y * y;
      open[left] = index;
      left += static_cast<int>(radii[index] == 0) + static_cast<int>(radii[index] >= 1);
    }
  }
  for (int64_t index = 0; index < count; ++index) radii[index] = -2 * portableLog(radii[index]) / radii[index];
  for (int64_t index = 0; index < count; ++index) values[index] *= std::sqrt(radii[index]);
}

double patternAt(const Generator& generator, int64_t element, int64_t rows, int64_t columns) {
  const auto drawnColumn = [&] {
    return static_cast<int64_t>(Draws(generator.seed, element / columns).uniform() * static_cast<double>(columns));
  };
  switch (generator.pattern) {
    case Pattern::Normal: std::unreachable();  // it is drawn in batches
    case Pattern::Uniform: return Draws(generator.seed, element).uniform();
    case Pattern::Ramp:
      return static_cast<double>(element % columns) / static_cast<double>(std::max<int64_t>(columns - 1, 1));
    case Pattern::Constant: return 1;
    case Pattern::Spike: return element % columns == drawnColumn() ? 1 : 0;
    case Pattern::Integers: return std::floor(Draws(generator.seed, element).uniform() * static_cast<double>(columns));
    case Pattern::Causal: return element % columns <= element / columns % rows + columns - rows ? 1 : 0;
    case Pattern::Padding: return element % columns <= drawnColumn() ? 1 : 0;
    case Pattern::Random: break;
  }
  return Draws(generator.seed, element).uniform() < 0.75 ? 1 : 0;
}

Tensor generateAfresh(const Generator& generator, const Shape& shape, DType dtype) {
  Tensor tensor(dtype, shape);
  const Shape matrix = aligned(shape, 2);
  const int bytes = bytesOf(dtype);
  parallelFor(tensor.size(), 8192, [&](int64_t begin, int64_t end) {
    Batch values;
    for (int64_t first = begin; first < end; first += batchLength) {
      const int64_t count = std::min(batchLength, end - first);
      if (generator.pattern == Pattern::Normal) drawNormals(generator.seed, first, count, values);
      for (int64_t index = 0; index < count; ++index) {
        const double value = generator.pattern == Pattern::Normal
                                 ? values[index]
                                 : patternAt(generator, first + index, matrix[matrix.size() - 2], matrix.back());
        writeElement(dtype, tensor.storage() + (first + index) * bytes, value * generator.scale + generator.offset);
      }
    }
  });
  return tensor;
}

/// The pattern alone in f64, if it has been asked for before. A slider or a sweep asks again and again, with only
/// another scale or offset; a single run should not pay the memory.
Tensor repeatedPattern(const Generator& generator, const Shape& shape) {
  constexpr int64_t mostKept = 1 << 26;
  static std::mutex mutex;
  static std::list<std::pair<Generator, Tensor>> recent;
  const Generator plain{generator.pattern, shape, generator.seed, 1, -0.0};
  std::unique_lock lock(mutex);
  const auto known = std::ranges::find(recent, plain, &std::pair<Generator, Tensor>::first);
  const bool repeated = known != recent.end();
  Tensor pattern = repeated ? known->second : Tensor();
  if (repeated) recent.erase(known);
  lock.unlock();
  if (repeated && !pattern && sizeOf(shape) <= mostKept / 2) pattern = generateAfresh(plain, shape, DType::F64);
  lock.lock();
  recent.emplace_front(plain, pattern);
  int64_t kept = 0;
  std::erase_if(recent, [&](const auto& entry) {
    return (kept += std::max(sizeOf(*entry.first.shape), mostKept / 16)) > mostKept;
  });
  return pattern;
}

}  // namespace

Tensor generate(const Generator& generator, const Shape& shape, DType dtype) {
  if (generator.pattern == Pattern::Causal && rankOf(shape) > 2 && dtype == DType::Bool) {  // the same for every head
    checkLimits({shape.begin(), shape.end() - 2});
    const Tensor matrix = generate(generator, {shape.end() - 2, shape.end()}, dtype);
    return matrix.viewed(matrix.layout().broadcast(shape));
  }
  checkLimits(shape);
  const Tensor pattern = isFloat(dtype) && sizeOf(shape) >= 8192 ? repeatedPattern(generator, shape) : Tensor();
  if (!pattern) return generateAfresh(generator, shape, dtype);
  return evaluate({{input(pattern, DType::F64) * generator.scale + generator.offset, dtype}})[0];
}

std::optional<Generator> parseGenerator(std::string_view text) {
  const auto pattern = patternNames.find(trimmed(text.substr(0, text.find('('))));
  if (!pattern) return std::nullopt;
  Generator generator{*pattern};
  for (const Syntax& argument : parseExpression(text).children) {
    const bool named = argument.kind == Syntax::Kind::Keyword;
    const Value value = interpret(named ? argument.children[0] : argument, {}, {DType::F64, DType::F64});
    if (!named) {
      if (!generator.shape) generator.shape.emplace();
      for (const int64_t extent : value.integers()) generator.shape->push_back(extent);
    } else if (argument.text == "seed") {
      generator.seed = value.integer();
    } else if (argument.text == "scale" || argument.text == "offset") {
      (argument.text == "scale" ? generator.scale : generator.offset) = value.number();
    } else {
      throw Error("a generator has no setting '{}'; it has seed, scale and offset", argument.text);
    }
  }
  return generator;
}

std::string formatGenerator(const Generator& generator) {
  return fmt::format("{}({}seed={}, scale={}, offset={})", patternNames[generator.pattern],
                     generator.shape ? describe(*generator.shape) + ", " : "", static_cast<int64_t>(generator.seed),
                     generator.scale, generator.offset);
}

}  // namespace ulp
