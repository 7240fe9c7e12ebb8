#pragma once

#include <bit>
#include <cmath>
#include <map>

#include "engine/cpu/vector_program.hpp"
#include "engine/graph/node.hpp"

namespace ulp {

/// Records the primitives' lanewise text as a VectorProgram, with equal operations merged.
class VectorBuilder {
 public:
  using Code = VectorProgram::Code;

  /// An operation's result: a vector of numbers, or a mask.
  struct Real {
    VectorBuilder* builder;
    int op;

    Real operator+(Real b) const { return builder->add(Code::Add, *this, b); }
    Real operator-(Real b) const { return builder->add(Code::Sub, *this, b); }
    Real operator*(Real b) const { return builder->add(Code::Mul, *this, b); }
    Real operator/(Real b) const { return builder->add(Code::Div, *this, b); }
    Real operator<(Real b) const { return builder->add(Code::Less, *this, b); }
    Real operator>(Real b) const { return b < *this; }
    Real operator<=(Real b) const { return builder->add(Code::LessEqual, *this, b); }
    Real operator==(Real b) const { return builder->add(Code::Equal, *this, b); }
  };

  VectorBuilder(bool isAvx512, bool isWide) : program_{isAvx512, isWide} {}

  [[nodiscard]] const VectorProgram& program() const { return program_; }

  Real load(const VectorProgram::Stream& stream) {
    const Real value = add({Code::Load, {-1, -1, -1}, addStream(stream)});
    return stream.dtype == DType::Bool ? atMost(value, splat(1)) : value;
  }

  void store(const VectorProgram::Stream& stream, Real value) {
    add({Code::Store, {value.op, stream.dtype == DType::BF16 ? bits(0x7FFF).op : -1, -1}, addStream(stream)});
  }

  Real rounded(Real x, DType dtype) {
    return dtype == DType::F16 && !wide() ? add({Code::RoundToHalf, {x.op, -1, -1}}) : roundedTo(x, formatOf(dtype));
  }
  Real splat(double value) { return bits(encode(wide() ? DType::F64 : DType::F32, value)); }

#define BY_HARDWARE(value) \
  if (avx512()) return value;
#include "engine/cpu/primitives-inl.hpp"

 private:
  Real add(const VectorProgram::Op& op) {
    const auto [known, added] = known_.try_emplace(op, static_cast<int>(program_.ops.size()));
    if (added) program_.ops.push_back(op);
    return {this, known->second};
  }

  Real add(Code code, Real a, Real b) { return add({code, {a.op, b.op, -1}}); }

  uint64_t addStream(const VectorProgram::Stream& stream) {
    program_.streams.push_back(stream);
    return program_.streams.size() - 1;
  }

  [[nodiscard]] const VectorProgram::Op& opOf(int op) const { return program_.ops[op]; }
  [[nodiscard]] bool isConstant(int op, double value) const {
    return opOf(op).code == Code::Constant && opOf(op).detail == encode(wide() ? DType::F64 : DType::F32, value);
  }

  [[nodiscard]] bool isOrdinaryConstant(int op) const {
    const uint64_t pattern = opOf(op).detail;
    return opOf(op).code == Code::Constant &&
           (wide() ? std::isnormal(std::bit_cast<double>(pattern))
                   : std::isnormal(std::bit_cast<float>(static_cast<uint32_t>(pattern))));
  }

  [[nodiscard]] bool wide() const { return program_.wide; }
  static constexpr bool fusesMad() { return true; }
  [[nodiscard]] bool avx512() const { return program_.avx512; }
  Real bits(uint64_t pattern) { return add({Code::Constant, {-1, -1, -1}, pattern}); }

  Real choose(Real test, Real a, Real b) {
    // A comparison's 1 or 0 that is tested against 0 is the comparison's own mask, reversed.
    const VectorProgram::Op outer = opOf(test.op);
    if (outer.code == Code::Equal && isConstant(outer.in[1], 0) && truths_.contains(outer.in[0]))
      return choose({this, truths_[outer.in[0]]}, b, a);
    if (isConstant(b.op, 0)) return onlyIf(test, a);
    return isConstant(a.op, 0) && !avx512() ? add(Code::Unless, test, b) : add({Code::Choose, {test.op, a.op, b.op}});
  }

  Real onlyIf(Real test, Real a) {
    const Real kept = add(Code::OnlyIf, test, a);
    if (isConstant(a.op, 1)) truths_[kept.op] = test.op;
    return kept;
  }

  Real both(Real a, Real b) { return a.op == b.op ? a : add(Code::Both, a, b); }
  Real differ(Real a, Real b) { return add(Code::Differ, a, b); }
  Real isNan(Real x) { return add(Code::Unordered, x, x); }
  Real mad(Real a, Real b, Real c) { return add({Code::Mad, {a.op, b.op, c.op}}); }
  Real atMost(Real x, Real limit) { return add(Code::Min, limit, x); }
  Real atLeast(Real x, Real limit) { return add(Code::Max, limit, x); }
  Real maximumOf(Real a, Real b) {
    if (isOrdinaryConstant(b.op)) return atLeast(a, b);
    const Real larger = add(Code::Max, a, b);
    return avx512() ? choose(isNan(a), a, larger) : orBits(larger, isNan(a));
  }
  Real scaledAtOnce(Real x, Real k) { return add(Code::Scale, x, k); }
  Real exponentAtOnce(Real x) { return onlyIf(isOrdinary(x), add({Code::Exponent, {x.op, -1, -1}})); }
  Real roundEven(Real x) { return add({Code::Round, {x.op, -1, -1}}); }
  Real squareRoot(Real x) { return add({Code::Sqrt, {x.op, -1, -1}}); }
  Real negated(Real x) { return add(Code::Xor, x, splat(-0.0)); }
  Real copySign(Real magnitude, Real sign) { return orBits(abs(magnitude), add(Code::And, sign, splat(-0.0))); }
  Real keepBits(Real x, uint64_t pattern) { return add(Code::And, x, bits(pattern)); }
  Real orBits(Real a, Real b) { return add(Code::Or, a, b); }
  Real mantissaToExponent(Real x) { return add({Code::ShiftLeft, {x.op, -1, -1}, wide() ? 52U : 23U}); }
  Real exponentToMantissa(Real x) { return add({Code::ShiftRight, {x.op, -1, -1}, wide() ? 52U : 23U}); }

  VectorProgram program_;
  std::map<VectorProgram::Op, int> known_;
  std::map<int, int> truths_;  // from a 1 or 0 to its mask
};

}  // namespace ulp
