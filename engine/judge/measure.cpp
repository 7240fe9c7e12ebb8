#include "engine/judge/measure.hpp"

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

}  // namespace ulp
