#pragma once

#include "engine/graph/node.hpp"

// One function per primitive. Each infers its result's shape and throws an Error if the operands do not fit.

namespace ulp {

/// Reads `tensor`, rounded to `dtype`.
Expr input(Tensor tensor, DType dtype);
Expr constant(Literal literal, DType dtype);
inline Expr constant(double value, DType dtype) { return constant(Literal{value, {}}, dtype); }
inline Expr constantLike(double value, const Expr& other) { return constant(value, other->dtype); }
Expr filled(double value, DType dtype, const Shape& shape);

/// 0, 1, ... along `axis` of `shape`; the other extents are 1.
Expr position(const Shape& shape, int axis);
Expr slot(int number, DType dtype);

/// Arithmetic in the last operand's dtype, to which the others are cast.
Expr apply(Primitive primitive, Exprs operands, Node::Detail detail = {});
Expr cast(const Expr& a, DType dtype);
/// A cast whose rounding stays even if `a` is a constant that is later widened.
Expr rounded(const Expr& a, DType dtype);
Expr broadcast(const Expr& a, const Shape& shape);
Expr copy(const Expr& a);
Expr mark(Primitive marker, const Expr& a);

/// These keep `axes`, at extent 1.
Expr reduce(Primitive reduction, const Expr& a, const Axes& axes);
inline Expr sum(const Expr& a, const Axes& axes) { return reduce(Primitive::Sum, a, axes); }

/// The running totals along `axis`.
Expr cumsum(const Expr& a, int axis);

/// The final states of a loop over `axes` in row-major order. `next` is written in slots: states, then items.
Exprs fold(const Exprs& starts, const Exprs& items, const Axes& axes, const Exprs& next);

/// Both operands have rank 2 or more.
Expr matmul(const Expr& a, const Expr& b);

/// Indices outside the axis are clamped to it.
Expr gather(const Expr& source, const Expr& indices, int axis);

/// Adds `values`, in order, into zeros that have `extent` along `axis`.
Expr scatterAdd(const Expr& values, const Expr& indices, int axis, int64_t extent);

Expr reshape(const Expr& a, const Shape& shape);
Expr permute(const Expr& a, const Axes& order);
Expr slice(const Expr& a, const Box& box);
Expr windows(const Expr& a, int64_t size, const Sliding& sliding);

inline Expr operator-(const Expr& a) { return apply(Primitive::Neg, {a}); }
inline Expr operator+(const Expr& a, const Expr& b) { return apply(Primitive::Add, {a, b}); }
inline Expr operator-(const Expr& a, const Expr& b) { return apply(Primitive::Sub, {a, b}); }
inline Expr operator*(const Expr& a, const Expr& b) { return apply(Primitive::Mul, {a, b}); }
inline Expr operator/(const Expr& a, const Expr& b) { return apply(Primitive::Div, {a, b}); }
inline Expr operator+(const Expr& a, double b) { return a + constantLike(b, a); }
inline Expr operator*(const Expr& a, double b) { return a * constantLike(b, a); }
inline Expr abs(const Expr& a) { return apply(Primitive::Abs, {a}); }
inline Expr sqrt(const Expr& a) { return apply(Primitive::Sqrt, {a}); }
inline Expr exp(const Expr& a) { return apply(Primitive::Exp, {a}); }
inline Expr maximum(const Expr& a, const Expr& b) { return apply(Primitive::Maximum, {a, b}); }
inline Expr less(const Expr& a, const Expr& b) { return apply(Primitive::Less, {a, b}); }
inline Expr less(const Expr& a, double b) { return less(a, constantLike(b, a)); }
inline Expr equal(const Expr& a, const Expr& b) { return apply(Primitive::Equal, {a, b}); }
inline Expr equal(const Expr& a, double b) { return equal(a, constantLike(b, a)); }
inline Expr isFinite(const Expr& a) { return less(abs(a), infinity); }
inline Expr where(const Expr& test, const Expr& a, const Expr& b) { return apply(Primitive::Select, {test, a, b}); }
inline Expr where(const Expr& test, const Expr& a, double b) { return where(test, a, constantLike(b, a)); }
inline Expr where(const Expr& test, double a, const Expr& b) { return where(test, constantLike(a, b), b); }

}  // namespace ulp
