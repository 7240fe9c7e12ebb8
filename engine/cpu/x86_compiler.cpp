#include "engine/cpu/kernels.hpp"
#include "engine/cpu/vector_program.hpp"

#ifdef __x86_64__

#include <map>
#include <mutex>

#include "engine/cpu/x86_loop.hpp"

// An instruction in the loop's width.
#define PACKED(name, ...) (wide_ ? name##pd(__VA_ARGS__) : name##ps(__VA_ARGS__))

namespace ulp {
namespace {

using Code = VectorProgram::Code;
using Xbyak::Xmm;

constexpr size_t mostCachedLoops = 1024;

/// Chooses each operation's instructions. A mask is a vector in AVX2, and the register k1 in AVX-512.
class X86Compiler : public X86Loop {
 public:
  explicit X86Compiler(const VectorProgram& program) : X86Loop(program) { emitLoop(); }

 private:
  std::optional<Vector> emit(const Op& op) override {
    if (op.code == Code::Load) return emitLoad(op);
    if (op.code == Code::Mad) return emitMad(op);
    if (op.code == Code::Choose) return emitChoice(op);
    if (op.code == Code::OnlyIf && avx512_) return emitOnlyIf(op);
    if (!op.isStore()) return op.in[1] < 0 ? emitUnary(op) : emitBinary(op);
    emitStore(op);
    return {};
  }

  /// What holds as many lanes of half the size.
  [[nodiscard]] Xmm halfOf(const Xmm& whole) const {
    return whole.isZMM() ? Xbyak::Ymm(whole.getIdx()) : Xmm(whole.getIdx());
  }

  static uint8_t predicateOf(Code code) {
    static const std::map<Code, uint8_t> quiet{
        {Code::Equal, 0}, {Code::Unordered, 3}, {Code::Differ, 12}, {Code::Less, 17}, {Code::LessEqual, 18}};
    return quiet.at(code);
  }

  void emitMask(int mask, bool narrows = false) {
    const Op& op = program_.ops[mask];
    if (op.code == Code::Both) {
      emitMask(op.in[0], narrows);
      return emitMask(op.in[1], true);
    }
    const Vector first = inRegister(op.in[0]);
    anywhere(op.in[1], [&](const Xbyak::Operand& second) {
      PACKED(vcmp, narrows ? k1 | k1 : k1, first, second, predicateOf(op.code));
    });
  }

  Vector emitChoice(const Op& op) {
    if (avx512_) emitMask(op.in[0]);
    const Vector mask = avx512_ ? Vector() : inRegister(op.in[0]);
    const Vector otherwise = inRegister(op.in[2]);
    const Vector y = resultRegister();
    anywhere(op.in[1], [&](const Xbyak::Operand& chosen) {
      avx512_ ? PACKED(vblendm, y | k1, otherwise, chosen) : vblendvps(y, otherwise, chosen, mask);
    });
    return y;
  }

  Vector emitOnlyIf(const Op& op) {
    emitMask(op.in[0]);
    const Vector y = resultRegister();
    anywhere(op.in[1], [&](const Xbyak::Operand& kept) { PACKED(vmova, y | k1 | T_z, kept); });
    return y;
  }

  Vector emitUnary(const Op& op) {
    constexpr uint8_t nearestQuietly = 8;
    const auto shift = static_cast<uint8_t>(op.detail);
    const Vector a = inRegister(op.in[0]);
    const Vector y = resultRegister();
    switch (op.code) {
      case Code::Sqrt: PACKED(vsqrt, y, a); break;
      case Code::Round: avx512_ ? PACKED(vrndscale, y, a, nearestQuietly) : PACKED(vround, y, a, nearestQuietly); break;
      case Code::Exponent: PACKED(vgetexp, y, a); break;
      case Code::ShiftLeft: wide_ ? vpsllq(y, a, shift) : vpslld(y, a, shift); break;
      case Code::ShiftRight: wide_ ? vpsrlq(y, a, shift) : vpsrld(y, a, shift); break;
      default: vcvtps2ph(halfOf(y), a, 0); vcvtph2ps(y, halfOf(y));
    }
    return y;
  }

  Vector emitBinary(const Op& op) {
    const bool swaps = op.commutes() && !isInRegister(op.in[0]);
    const Vector a = inRegister(op.in[swaps ? 1 : 0]);
    const Vector y = resultRegister();
    anywhere(op.in[swaps ? 0 : 1], [&](const Xbyak::Operand& b) {
      switch (op.code) {
        case Code::Add: return PACKED(vadd, y, a, b);
        case Code::Sub: return PACKED(vsub, y, a, b);
        case Code::Mul: return PACKED(vmul, y, a, b);
        case Code::Div: return PACKED(vdiv, y, a, b);
        case Code::Min: return PACKED(vmin, y, a, b);
        case Code::Max: return PACKED(vmax, y, a, b);
        case Code::Scale: return PACKED(vscalef, y, a, b);
        case Code::And:
        case Code::Both:
        case Code::OnlyIf: return vandps(y, a, b);
        case Code::Unless: return vandnps(y, a, b);
        case Code::Or: return vorps(y, a, b);
        case Code::Xor: return vxorps(y, a, b);
        default: return PACKED(vcmp, y, a, b, predicateOf(op.code));
      }
    });
    return y;
  }

  /// The instruction overwrites one of its operands, and can read only one from memory.
  Vector emitMad(const Op& op) {
    int a = op.in[0];
    int b = op.in[1];
    const int c = op.in[2];
    if (!diesHere(a) && (diesHere(b) || !isInRegister(a))) std::swap(a, b);
    const Vector first = inRegister(a);
    if (diesHere(a) && !diesHere(c)) {
      if (!isInRegister(b) && isInRegister(c)) {
        PACKED(vfmadd132, first, inRegister(c), homeOf(b));
      } else {
        const Vector second = inRegister(b);
        anywhere(c, [&](const Xbyak::Operand& term) { PACKED(vfmadd213, first, second, term); });
      }
      return first;
    }
    const Vector total = diesHere(c) ? inRegister(c) : freshRegister();
    if (!diesHere(c)) anywhere(c, [&](const Xbyak::Operand& term) { vmovaps(total, term); });
    anywhere(b, [&](const Xbyak::Operand& factor) { PACKED(vfmadd231, total, first, factor); });
    return total;
  }

  Vector emitLoad(const Op& op) {
    const VectorProgram::Stream& stream = program_.streams[op.detail];
    const Xbyak::RegExp start = rax + offsetIn(stream);
    const Xbyak::Address place = ptr[start];
    if (stream.lookAhead != 0 && startsLine(stream)) prefetcht0(ptr[start + stream.lookAhead]);
    const Vector y = freshRegister();
    const Xmm low = halfOf(y);
    const Xmm& floats = wide_ ? low : y;
    if (stream.dtype == (wide_ ? DType::F64 : DType::F32)) {
      vmovups(y, place);
    } else if (stream.dtype == DType::F64) {
      const Xmm high = halfOf(freshRegister());
      const Xbyak::AddressFrame& frame = avx512_ ? zword : yword;
      vcvtpd2ps(low, frame[start]);
      vcvtpd2ps(high, frame[start + vectorBytes_]);
      avx512_ ? vinsertf64x4(Xbyak::Zmm(y.getIdx()), Xbyak::Zmm(y.getIdx()), high, 1) : vinsertf128(y, y, high, 1);
    } else if (stream.dtype == DType::F32) {
      vcvtps2pd(y, place);
    } else if (stream.dtype == DType::Index) {
      PACKED(vcvtdq2, y, place);
    } else if (stream.dtype == DType::Bool) {
      vpmovzxbd(floats, place);
      PACKED(vcvtdq2, y, floats);
    } else {
      stream.dtype == DType::F16 ? vcvtph2ps(floats, place) : vpmovzxwd(floats, place);
      if (stream.dtype == DType::BF16) vpslld(floats, floats, 16);
      if (wide_) vcvtps2pd(y, low);
    }
    return y;
  }

  /// To even, and so that a NaN stays one.
  void packBf16(const Vector& work, const Vector& value, const Xbyak::Address& justUnderHalf) {
    vpslld(work, value, 15);
    vpsrld(work, work, 31);
    vpaddd(work, work, value);
    vpaddd(work, work, justUnderHalf);
    if (avx512_) {
      vcmpunordps(k1, value, value);
      vpternlogd(work | k1, work, work, 0xFF);
      vpsrld(work, work, 16);
      return vpmovdw(halfOf(work), work);
    }
    const Vector other = freshRegister();
    vcmpunordps(other, value, value);
    vpor(work, work, other);
    vpsrld(work, work, 16);
    vextracti128(halfOf(other), work, 1);
    vpackusdw(halfOf(work), halfOf(work), halfOf(other));
  }

  void emitStore(const Op& op) {
    const VectorProgram::Stream& stream = program_.streams[op.detail];
    const Xbyak::Address place = ptr[rax + offsetIn(stream)];
    const Vector value = inRegister(op.in[0]);
    const auto write = [&](const Xmm& from) { stream.bypassCache ? vmovntps(place, from) : vmovups(place, from); };
    if (stream.dtype == (wide_ ? DType::F64 : DType::F32)) return write(value);
    const Vector work = freshRegister();
    if (stream.dtype == DType::F32) vcvtpd2ps(halfOf(work), value);
    if (stream.dtype == DType::F16) vcvtps2ph(halfOf(work), value, 0);
    if (stream.dtype == DType::BF16) packBf16(work, value, homeOf(op.in[1]));
    write(halfOf(work));
  }
};

}  // namespace

bool canCompileLoops() {
  static const bool mayRunOwnCode = [] {
    try {
      return compileLoop({}).run != nullptr;
    } catch (const Error&) {
      return false;
    }
  }();
  return mayRunOwnCode && instructionSet() != InstructionSet::Baseline;
}

CompiledLoop compileLoop(const VectorProgram& program) {
  static std::mutex mutex;
  static std::map<VectorProgram, CompiledLoop> cache;
  const std::scoped_lock lock(mutex);
  if (const auto found = cache.find(program); found != cache.end()) return found->second;
  if (cache.size() == mostCachedLoops) cache.clear();
  try {
    const auto loop = std::make_shared<X86Compiler>(program);
    return cache[program] = {loop->getCode<decltype(CompiledLoop::run)>(), loop};
  } catch (const Xbyak::Error& error) {
    throw Error("a loop could not be compiled: {}", error.what());
  }
}

}  // namespace ulp

#else

bool ulp::canCompileLoops() { return false; }
ulp::CompiledLoop ulp::compileLoop(const VectorProgram& /*program*/) { return {}; }

#endif
