#pragma once

#include "engine/experiment/experiment.hpp"

namespace ulp {

/// One input that a hunt tries. The defaults are the mildest, toward which a failure is shrunk.
struct HuntCase {
  /// Something planted in the first input's last slice.
  enum class Twist : uint8_t {
    None,
    LargestFirst,
    LargestLast,
    LowestLast,
    Zeros,
    MinusInfinityFirst,
    MinusInfinityLast,  // for the ops that meet it
    Nan,
    Infinity,
    LargestFinite,
    Subnormals,  // these are extreme
  };

  /// How the first input lies in memory.
  enum class Order : uint8_t { RowMajor, Transposed, SpacedRows, EverySecond };

  int64_t length = 1;  ///< of a slice
  int64_t rows = 1;
  int64_t width = 1;  ///< a third extent, if the op has one
  Pattern pattern = Pattern::Normal;
  double scale = 1;
  double offset = 0;
  Twist twist = Twist::None;
  Pattern mask = Pattern::Constant;
  Order order = Order::RowMajor;
  bool hasOptional = false;  ///< the optional inputs that the subject takes
  uint64_t seed = 0;

  bool operator==(const HuntCase&) const = default;
};

/// What all the cases of a hunt share.
struct Quarry {
  Experiment experiment;              ///< with one run, and with dy if gradients are wanted
  std::vector<std::string> optional;  ///< inputs that some cases have
  std::vector<std::string> demanded;  ///< optional ones that all have
  int64_t longest = maxElements;
  bool takesThreads = true;
  bool takesViews = false;

  [[nodiscard]] DType storage() const { return *experiment.runs[0].arithmetic.storage; }
  [[nodiscard]] bool hasWidth() const { return !experiment.op->huntShapes.empty(); }
  [[nodiscard]] bool hasMask() const;

  [[nodiscard]] Experiment experimentFor(const HuntCase& one) const;
};

}  // namespace ulp
