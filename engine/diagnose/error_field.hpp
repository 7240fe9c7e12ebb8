#pragma once

#include "engine/judge/result.hpp"

namespace ulp {

/// An output beside its true values, in the shape that the user sees.
struct ErrorField {
  Box box;  ///< the whole output, unless computing that again would take long
  bool isWhole;
  Tensor got;
  Tensor truth;
  /// The elements that are over their budget, and not far nearer to it than the worst. A kernel with a fault often
  /// takes shortcuts too, which would blur the fault's place.
  Tensor bad;
  DType storage;
};

ErrorField errorFieldOf(const RunResult& result, size_t output, const std::stop_token& stop = {});

/// The errors along one axis, taken over all the others.
struct Profile {
  std::vector<double> meanUlps;  ///< of the finite ones
  std::vector<double> bad;       ///< how many elements are
};

/// With a `modulus`, positions that are a multiple of it apart count as one.
Profile profileOf(const ErrorField& field, int axis, std::optional<int64_t> modulus = {},
                  const std::stop_token& stop = {});

/// `Profile::bad` alone, which is quicker.
std::vector<double> badAlong(const ErrorField& field, int axis, const std::stop_token& stop);

}  // namespace ulp
