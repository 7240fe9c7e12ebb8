#pragma once

#include <unordered_set>

#include "engine/graph/arithmetic.hpp"
#include "engine/graph/node.hpp"

namespace ulp {

/// Where a kernel rounds. Everything else is exact.
struct Roundings {
  enum class Factors : uint8_t { Whole, Tf32Nearest, Tf32TowardZero };
  enum class Order : uint8_t {
    Loop,  ///< left to right
    Tree,
    Split,  ///< over a few threads, and only their partial sums round
  };
  using Nodes = std::unordered_set<const Node*>;

  std::optional<DType> steps;  ///< every primitive but sums
  std::optional<DType> sums;
  Order order = Order::Loop;
  bool flushes = false;  ///< subnormal results of steps become 0
  std::optional<Nodes> onlySums;
  Nodes kept;                ///< whose results are rounded to `keptIn`
  bool keepsResult = false;  ///< what is kept is y, which every kernel brings to nearly the same value
  DType keptIn = DType::F32;
  Factors factors = Factors::Whole;
  bool cutsProducts = false;             ///< as tensor cores do, which cut a product's partial sums toward zero
  std::optional<TensorCore> tensorCore;  ///< that is known to multiply the matrices
};

inline constexpr int witnessRuns = 16;

/// The node on other operands, in the `wide` dtype.
Expr widened(const Expr& node, Exprs operands, DType wide);

/// `rough` less the exact `root` on `box`, in multiples of `units`: f64, and 0 where not finite.
Expr errorOf(const Expr& rough, const Expr& root, const Box& box, const Tensor& units, const std::stop_token& stop);

/// The errors of `root` on `box` in each of `witnessRuns` runs.
///
/// Each run rounds to a grid of its own, that of the dtype stretched by a factor from 1 to 2. So equal values get equal
/// errors, as they do in a real kernel, and other values independent ones.
std::vector<Tensor> witnessErrors(const Expr& root, const Box& box, const Roundings& roundings, DType wide,
                                  const Tensor& units, const std::stop_token& stop);

/// The same for one run, in which only sums and products of matrices round, but really do, as `arithmetic` says. Where
/// terms are equal, absorbed or cut, its errors pile up in a way that random ones do not.
Tensor realSumErrors(const Expr& root, const Box& box, const Arithmetic& arithmetic, DType wide, const Tensor& units,
                     const std::stop_token& stop);

}  // namespace ulp
