#include "engine/diagnose/error_field.hpp"

#include <cstring>
#include <mutex>

#include "engine/cpu/chunks.hpp"
#include "engine/cpu/executor.hpp"
#include "engine/diagnose/replay.hpp"
#include "engine/graph/build.hpp"

namespace ulp {
namespace {

constexpr double mostProductsAgain = 0x1p33;  // in matrix products, of which f64 does so many in a quarter of a second
constexpr double leastShareOfWorst = 1.0 / 8;

Box affordableBox(const Expr& value, const Coordinates& around) {
  Box box = wholeBox(value->shape);
  for (double products = productsIn(value); products > mostProductsAgain;) {
    products /= 2;
    const auto longest = std::ranges::max_element(box, {}, &Range::count);
    const int64_t half = longest->count / 2;
    const bool isInFirst = around[longest - box.begin()] < longest->start + half;
    if (half > 0)
      *longest = isInFirst ? Range{longest->start, half} : Range{longest->start + half, longest->count - half};
  }
  return box;
}

/// Calls `visit(first, errors)` for runs of elements. An error is 0 where the element raised no doubt.
template <class Visit>
void forDoubtfulErrors(const ErrorField& field, const Tensor& grades, Visit visit) {
  inChunks(grades.size(), [&](int64_t first, int64_t count) {
    std::array<Chunk, 3> in;
    readChunk(grades, first, count, in[0].data());
    if (std::all_of(in[0].begin(), in[0].begin() + count, [](double grade) { return grade == 0; })) return;
    readChunk(field.got, first, count, in[1].data());
    readChunk(field.truth, first, count, in[2].data());
    for (int64_t at = 0; at < count; ++at)
      in[0][at] = in[0][at] == 0 || sameValue(in[1][at], in[2][at]) ? 0 : std::abs(in[1][at] - in[2][at]);
    visit(first, std::span(in[0]).first(count));
  });
}

std::vector<double> totalsAlong(const Expr& values, int axis, const std::stop_token& stop) {
  const Axes others = otherAxes({axis}, values->rank());
  return evaluate({{others.empty() ? values : sum(values, others), DType::F64}}, stop)[0].values();
}

std::vector<double> folded(const std::vector<double>& values, std::optional<int64_t> modulus, int64_t start) {
  if (!modulus) return values;
  std::vector<double> sums(std::min(*modulus, start + std::ssize(values)));
  for (int64_t at = 0; at < std::ssize(values); ++at) sums[(start + at) % *modulus] += values[at];
  return sums;
}

}  // namespace

ErrorField errorFieldOf(const RunResult& result, size_t output, const std::stop_token& stop) {
  const Reference::Output& own = result.setting->reference.outputs()[output];
  const Tally& tally = result.tallies[output];
  const Shape shape = aligned(own.shape, 1);
  const Expr value = reshape(own.value, shape);
  const std::vector<Truth>& kept = result.setting->truths;
  const Box box = kept.empty() ? affordableBox(value, unravel(std::max<int64_t>(tally.culprit.element, 0), shape))
                               : wholeBox(shape);
  const ErrorField field{box,
                         box == wholeBox(shape),
                         result.outputs[output].reshaped(shape).sliced(box),
                         kept.empty() ? partInF64(value, box, stop) : kept[output].value.reshaped(shape),
                         Tensor(DType::Bool, shapeOf(box)),
                         result.storageOf(output)};
  std::memset(field.bad.storage(), 0, field.bad.storageBytes());
  if (!tally.grades) return field;
  const Tensor grades = tally.grades.reshaped(shape).sliced(box);
  std::mutex mutex;
  double worst = 0;
  forDoubtfulErrors(field, grades, [&](int64_t /*first*/, std::span<const double> errors) {
    const double largest = std::ranges::fold_left(
        errors, 0.0, [](double most, double error) { return error > most && error < infinity ? error : most; });
    const std::scoped_lock lock(mutex);
    worst = std::max(worst, largest);
  });
  forDoubtfulErrors(field, grades, [&](int64_t first, std::span<const double> errors) {
    for (const double error : errors)
      field.bad.storage()[first++] = std::byte{error <= leastShareOfWorst * worst ? uint8_t{0} : uint8_t{1}};
  });
  return field;
}

std::vector<double> badAlong(const ErrorField& field, int axis, const std::stop_token& stop) {
  return totalsAlong(input(field.bad, DType::F32), axis, stop);
}

Profile profileOf(const ErrorField& field, int axis, std::optional<int64_t> modulus, const std::stop_token& stop) {
  const Tensor ulps(DType::F64, field.got.shape());
  inChunks(ulps.size(), [&](int64_t first, int64_t count) {
    std::array<Chunk, 2> in;
    readChunk(field.got, first, count, in[0].data());
    readChunk(field.truth, first, count, in[1].data());
    for (int64_t at = 0; at < count; ++at) in[0][at] = ulpsOff(in[0][at], in[1][at], field.storage);
    std::memcpy(ulps.address(first), in[0].data(), count * sizeof(double));
  });
  const Expr errors = input(ulps, DType::F64);
  const int64_t start = field.box[axis].start;
  Profile profile{folded(totalsAlong(where(isFinite(errors), errors, 0), axis, stop), modulus, start),
                  folded(badAlong(field, axis, stop), modulus, start)};
  const std::vector<double> counts = folded(totalsAlong(isFinite(errors), axis, stop), modulus, start);
  std::ranges::transform(profile.meanUlps, counts, profile.meanUlps.begin(),
                         [](double total, double count) { return total / std::max(count, 1.0); });
  return profile;
}

}  // namespace ulp
