#include "engine/judge/measure.hpp"

#include "engine/cpu/chunks.hpp"

namespace ulp {

std::string formatUlps(double ulps) {
  if (ulps < 100) return fmt::format("{:.{}f}", ulps, ulps < 10 ? 2 : 1);
  return ulps < 1e6 ? withThousands(std::llround(ulps)) : fmt::format("{:.2g}", ulps);
}

std::string LargestError::text() const {
  return formatUlps(ulps) == formatUlps(atMost) || isSettled() ? formatUlps(ulps)
                                                               : formatUlps(ulps) + " to " + formatUlps(atMost);
}

void Moments::add(const Moments& other) {
  *this = {count + other.count,
           errors + other.errors,
           errorSquares + other.errorSquares,
           truthSquares + other.truthSquares,
           products + other.products,
           boundSquares + other.boundSquares};
}

double Moments::relativeRms() const {
  return errorSquares == 0 ? 0 : static_cast<double>(std::sqrt(errorSquares / truthSquares));
}

double Moments::sqnrDb() const { return -20 * std::log10(relativeRms()); }

double Moments::cosine() const {
  if (errorSquares == 0) return 1;
  const long double gotSquares = truthSquares + 2 * products + errorSquares;
  if (gotSquares <= 0 || truthSquares == 0) return 0;
  return std::clamp(static_cast<double>((truthSquares + products) / std::sqrt(truthSquares) / std::sqrt(gotSquares)),
                    -1.0, 1.0);
}

Moments momentsBetween(const Tensor& got, const Tensor& truth) {
  std::vector<Moments> parts(divideUp(got.size(), chunkLength));
  inChunks(got.size(), [&](int64_t first, int64_t count) {
    Chunk values;
    Chunk truths;
    readChunk(got, first, count, values.data());
    readChunk(truth, first, count, truths.data());
    Moments sums;
    for (int64_t index = 0; index < count; ++index) {
      const long double exact = truths[index];
      if (const long double error = values[index] - exact; std::isfinite(error))
        sums.add({1, error, error * error, exact * exact, error * exact});
    }
    parts[first / chunkLength] = sums;
  });
  Moments total;
  for (const Moments& part : parts) total.add(part);
  return total;
}

}  // namespace ulp
