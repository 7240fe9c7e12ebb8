#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace ulp {

// clang-format off
enum class Primitive : uint8_t {
  Input, Constant, Position, Slot,
  Neg, Abs, Sqrt, Exp, Expm1, Log, Log1p, Tanh, Sin, Cos, Tan, Atan, Sinh, Cosh, Log2, Exp2, Erf, Erfc,
  Exponent, Round, Floor,
  Add, Sub, Mul, Div, Maximum, Ldexp, Less, LessEqual, Equal, Select, Fma,
  Charge, Accrue,
  Copy, Cast, Gather, Observe,
  Detach, Anchor, Likely, Rescue, Custom,
  Sum, Max, Fold, Cumsum, Scatter, Matmul,
  Reshape, Permute, Windows, Slice,
};
// clang-format on

enum class Family : uint8_t {
  Source,       ///< has no operands
  Arithmetic,   ///< a function of its operands' values, element by element
  Elementwise,  ///< element by element, but executors treat each in its own way
  Marker,       ///< its first operand's value, with a note for gradients or error bounds
  Reduction,
  Compound,  ///< needs a stage to itself
  View,
};

struct PrimitiveInfo {
  std::string_view name;
  Family family;
  int arity;  ///< of arithmetic
  /// The most that one evaluation loses on any executor, in unit roundoffs of its result. Zero means exact.
  int roundoffs;
};

inline constexpr std::array<PrimitiveInfo, 57> primitives{{
    {"input", Family::Source, 0, 0},
    {"constant", Family::Source, 0, 0},
    {"position", Family::Source, 0, 0},
    {"slot", Family::Source, 0, 0},  // a fold's state or item, inside its body
    {"neg", Family::Arithmetic, 1, 0},
    {"abs", Family::Arithmetic, 1, 0},
    {"sqrt", Family::Arithmetic, 1, 4},
    {"exp", Family::Arithmetic, 1, 4},
    {"expm1", Family::Arithmetic, 1, 4},
    {"log", Family::Arithmetic, 1, 4},
    {"log1p", Family::Arithmetic, 1, 4},
    {"tanh", Family::Arithmetic, 1, 4},
    {"sin", Family::Arithmetic, 1, 4},
    {"cos", Family::Arithmetic, 1, 4},
    {"tan", Family::Arithmetic, 1, 6},
    {"atan", Family::Arithmetic, 1, 4},
    {"sinh", Family::Arithmetic, 1, 6},
    {"cosh", Family::Arithmetic, 1, 4},
    {"log2", Family::Arithmetic, 1, 6},
    {"exp2", Family::Arithmetic, 1, 4},
    {"erf", Family::Arithmetic, 1, 4},
    {"erfc", Family::Arithmetic, 1, 10},
    {"exponent", Family::Arithmetic, 1, 0},  // floor(log2 |a|), or 0 where that is not finite
    {"round", Family::Arithmetic, 1, 0},     // to a whole number, ties to even
    {"floor", Family::Arithmetic, 1, 0},
    {"add", Family::Arithmetic, 2, 4},
    {"sub", Family::Arithmetic, 2, 4},
    {"mul", Family::Arithmetic, 2, 4},
    {"div", Family::Arithmetic, 2, 4},
    {"maximum", Family::Arithmetic, 2, 0},  // keeps NaN
    {"ldexp", Family::Arithmetic, 2, 1},
    {"less", Family::Arithmetic, 2, 0},  // comparisons give 1 or 0
    {"less_equal", Family::Arithmetic, 2, 0},
    {"equal", Family::Arithmetic, 2, 0},
    {"where", Family::Arithmetic, 3, 0},
    {"fma", Family::Arithmetic, 3, 4},     // the reference spells it out, so it needs no error bound
    {"charge", Family::Arithmetic, 3, 0},  // these two make up error bounds: see scalar.hpp
    {"accrue", Family::Arithmetic, 3, 0},
    {"copy", Family::Elementwise, 0, 0},  // broadcasts to the node's shape
    {"cast", Family::Elementwise, 0, 0},
    {"take_along_axis", Family::Elementwise, 0, 0},
    {"observe", Family::Elementwise, 0, 0},
    {"detach", Family::Marker, 0, 0},
    {"anchor", Family::Marker, 0, 0},
    {"likely", Family::Marker, 0, 0},   // an anchor for a test that nearly always holds everywhere
    {"rescued", Family::Marker, 0, 0},  // see rescue.hpp
    {"custom", Family::Marker, 0, 0},
    {"sum", Family::Reduction, 0, 4},
    {"max", Family::Reduction, 0, 0},
    {"fold", Family::Compound, 0, 0},
    {"cumsum", Family::Compound, 0, 4},  // lowered to folds
    {"scatter_add", Family::Compound, 0, 4},
    {"matmul", Family::Compound, 0, 4},
    {"reshape", Family::View, 0, 0},
    {"permute", Family::View, 0, 0},
    {"windows", Family::View, 0, 0},
    {"slice", Family::View, 0, 0},
}};

constexpr const PrimitiveInfo& infoOf(Primitive primitive) { return primitives[static_cast<size_t>(primitive)]; }
constexpr Family familyOf(Primitive primitive) { return infoOf(primitive).family; }

constexpr bool isComparison(Primitive primitive) {
  return primitive >= Primitive::Less && primitive <= Primitive::Equal;
}

constexpr bool isPeriodic(Primitive primitive) { return primitive >= Primitive::Sin && primitive <= Primitive::Tan; }

constexpr bool isAnchor(Primitive primitive) {
  return primitive == Primitive::Anchor || primitive == Primitive::Likely;
}

/// Whether a result may fall between the values of a narrow dtype that holds the operands.
constexpr bool needsRounding(Primitive primitive) {
  return infoOf(primitive).roundoffs > 0 || primitive == Primitive::Exponent;
}

/// Whether it adds many terms, and so has an accumulator and an order.
constexpr bool addsUp(Primitive primitive) {
  return primitive == Primitive::Sum || (primitive >= Primitive::Cumsum && primitive <= Primitive::Matmul);
}

/// The arithmetic that joins two parts of a reduction.
constexpr Primitive combinerOf(Primitive reduction) {
  return reduction == Primitive::Max ? Primitive::Maximum : Primitive::Add;
}

static_assert(infoOf(Primitive::Slice).name == "slice");

}  // namespace ulp
