#include "engine/reference/precise.hpp"

#include <numeric>

#include "engine/cpu/threads.hpp"
#include "engine/reference/interval.hpp"
#include "engine/reference/point_evaluator.hpp"

namespace ulp {
namespace {

constexpr int fewestBits = 128;
constexpr int mostBits = 4096;

Precise judged(const Interval& found, size_t index, const Tolerance& tolerance) {
  const auto real = [&](const BigFloat& value) {
    const long double largest = std::numeric_limits<long double>::max();
    const auto nearest = static_cast<long double>(value);
    return found.unknown || (found.isExact() && isinf(value)) ? nearest : std::clamp(nearest, -largest, largest);
  };
  const long double value = real(found.guess);
  return {value, found.isExact() || (!found.unknown && real(found.high) - real(found.low) <= tolerance(index, value))};
}

}  // namespace

std::vector<Precise> precisely(const Expr& root, std::span<const int64_t> elements, const Tolerance& tolerance,
                               const std::stop_token& stop) {
  std::vector<Precise> results(elements.size());
  const auto count = std::ssize(elements);
  // Neighbours share sums, so each thread takes one long run.
  parallelFor(count, divideUp(count, threadCount()) + 2, [&](int64_t begin, int64_t end) {
    std::vector<size_t> open(end - begin);
    std::iota(open.begin(), open.end(), begin);
    for (int bits = fewestBits; bits <= mostBits && !open.empty(); bits *= 2) {
      BigFloat::setPrecision(bits);
      PointEvaluator<Interval> evaluator(stop);
      std::erase_if(open, [&](size_t index) {
        throwIfStopped(stop);
        results[index] = judged(evaluator.at(root, elements[index]), index, tolerance);
        return results[index].certified;
      });
    }
  });
  return results;
}

}  // namespace ulp
