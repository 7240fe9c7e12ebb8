#include "engine/cpu/kernels.hpp"
#include "engine/cpu/vector_program.hpp"

#ifdef __x86_64__

#include <xbyak/xbyak.h>

#include <map>
#include <mutex>

namespace ulp {
namespace {

using Code = VectorProgram::Code;
using Xbyak::Xmm;
using Xbyak::Ymm;

constexpr int vectorBytes = 32;
constexpr int vectorRegisters = 16;
constexpr int copiesInFlight = 4;  // of the body, interleaved: elementary functions are long chains
constexpr size_t mostCachedLoops = 1024;

/// Emits the loop in one pass. When registers run out, the value whose next use is farthest goes to the stack.
class Avx2Loop : public Xbyak::CodeGenerator {
 public:
  explicit Avx2Loop(const VectorProgram& program)
      : CodeGenerator(4096 + 512 * program.ops.size() + 128 * program.streams.size(), Xbyak::DontSetProtectRWE),
        program_(program),
        wide_(program.wide),
        perBlock_(wide_ ? 4 : 2),
        users_(program.ops.size()),
        fixed_(program.ops.size()),
        homes_(program.ops.size()),
        pool_(allocate(vectorBytes * program.ops.size())) {
    findUses();
    emitLoop();
    users_ = {};
    values_ = {};
    homes_ = {};
    setProtectModeRE();
  }

 private:
  struct Value {
    int op = 0;
    int reg = -1;
    int slot = -1;  ///< on the stack
    size_t usesDone = 0;
  };

  /// Drops dead operations, and finds those that are the same all along a row.
  void findUses() {
    const auto& ops = program_.ops;
    for (auto index = std::ssize(ops) - 1; index >= 0; --index) {
      if (ops[index].code != Code::Store && users_[index].empty()) continue;
      for (const int in : ops[index].in) {
        if (in >= 0) users_[in].push_back(static_cast<int>(index));
      }
    }
    for (size_t index = 0; index < ops.size(); ++index) {
      const VectorProgram::Op& op = ops[index];
      std::ranges::reverse(users_[index]);
      fixed_[index] =
          op.code == Code::Load
              ? program_.streams[op.detail].uniform
              : op.code != Code::Store && std::ranges::all_of(op.in, [&](int in) { return in < 0 || fixed_[in]; });
      if (op.code != Code::Constant || users_[index].empty()) continue;
      std::fill_n(reinterpret_cast<uint64_t*>(pool_.get()) + 4 * constants_, 4,
                  wide_ ? op.detail : op.detail * 0x100000001U);
      homes_[index] = r8 + vectorBytes * constants_++;
    }
  }

  void emitLoop() {
    const auto streams = static_cast<int>(program_.streams.size());

    slots_ = static_cast<int>(divideUp(8 * streams, vectorBytes));  // the streams' cursors come first
    push(rbp);
    mov(rbp, rsp);
    sub(rsp, 1U << 30U);
    const size_t frameSize = getSize() - 4;
    and_(rsp, -vectorBytes);
    mov(r8, reinterpret_cast<uint64_t>(pool_.get()));

    Xbyak::Label row;

    L(row);
    for (int stream = 0; stream < streams; ++stream) {
      mov(rax, ptr[rdi + 8 * stream]);
      mov(ptr[rsp + 8 * stream], rax);
      if (const int64_t step = program_.streams[stream].rowStride; step != 0)
        add(qword[rdi + 8 * stream], static_cast<uint32_t>(step));
    }
    emitBody(true, 1);
    mov(rcx, rsi);
    emitBlocks(copiesInFlight / perBlock_);
    if (copiesInFlight > perBlock_) emitBlocks(1);
    dec(rdx);
    jnz(row, T_NEAR);
    vzeroupper();
    leave();
    ret();
    rewrite(frameSize, slots_ * vectorBytes, 4);
  }

  /// Goes on while `count` more of the row's blocks are left.
  void emitBlocks(int count) {
    Xbyak::Label again;
    Xbyak::Label done;
    sub(rcx, count);
    jl(done, T_NEAR);
    L(again);
    emitBody(false, count * perBlock_);
    for (int stream = 0; stream < std::ssize(program_.streams); ++stream) {
      if (const int64_t step = program_.streams[stream].blockStride; step != 0)
        add(qword[rsp + 8 * stream], static_cast<uint32_t>(step * count));
    }
    sub(rcx, count);
    jge(again, T_NEAR);
    L(done);
    add(rcx, count);
  }

  void emitBody(bool fixedPart, int copies) {
    copies_ = copies;

    values_.assign(program_.ops.size() * copies, {});
    for (size_t index = 0; index < values_.size(); ++index) values_[index].op = static_cast<int>(index) / copies;
    holders_.fill(nullptr);
    for (int index = 0; index < std::ssize(program_.ops); ++index) {
      const VectorProgram::Op& op = program_.ops[index];
      if (fixed_[index] != fixedPart || op.code == Code::Constant || (users_[index].empty() && op.code != Code::Store))
        continue;
      if (op.code == Code::Load || op.code == Code::Store) mov(rax, ptr[rsp + 8 * op.detail]);
      for (now_ = index, copy_ = 0; copy_ < copies; ++copy_) {
        pinned_ = 0;
        emit(op);
      }
      if (!fixedPart) continue;
      homes_[index] = rsp + vectorBytes * slots_++;
      vmovaps(ptr[*homes_[index]], Ymm(values_[index].reg));
    }
  }

  // Registers

  Value& valueOf(int op) { return values_[op * copies_ + (fixed_[op] ? 0 : copy_)]; }

  /// Of the operations after the current one; past all if there is none.
  int nextUse(Value& value) {
    const std::vector<int>& users = users_[value.op];
    // Later copies of the current operation have yet to read theirs.
    const bool pending = fixed_[value.op] ? copy_ + 1 < copies_ : (&value - values_.data()) % copies_ > copy_;
    while (value.usesDone < users.size() && users[value.usesDone] < now_ + (pending ? 0 : 1)) ++value.usesDone;
    return value.usesDone < users.size() ? users[value.usesDone] : never;
  }

  [[nodiscard]] Xbyak::Address homeOf(const Value& value) const {
    return ptr[homes_[value.op] ? *homes_[value.op] : rsp + vectorBytes * value.slot];
  }

  Ymm freshRegister() {
    int best = -1;
    int farthest = -1;
    for (int reg = 0; reg < vectorRegisters && farthest != never; ++reg) {
      if ((pinned_ >> reg & 1U) != 0) continue;
      // What has a copy in memory costs nothing to drop.
      const int use = holders_[reg] == nullptr ? never : nextUse(*holders_[reg]);
      const int distance = use != never && homes_[holders_[reg]->op] && use > now_ ? never - 1 : use;
      if (distance > farthest) std::tie(best, farthest) = std::pair(reg, distance);
    }
    if (Value* evicted = std::exchange(holders_[best], nullptr)) {
      if (farthest != never && !homes_[evicted->op] && evicted->slot < 0) {
        evicted->slot = spareSlots_.empty() ? slots_++ : spareSlots_.back();
        if (!spareSlots_.empty()) spareSlots_.pop_back();
        vmovaps(homeOf(*evicted), Ymm(best));
      }
      evicted->reg = -1;
    }
    pinned_ |= 1U << best;
    return Ymm(best);
  }

  Ymm inRegister(int op) {
    Value& value = valueOf(op);
    if (value.reg < 0) {
      value.reg = freshRegister().getIdx();
      holders_[value.reg] = &value;
      vmovaps(Ymm(value.reg), homeOf(value));
    }
    pinned_ |= 1U << value.reg;
    return Ymm(value.reg);
  }

  /// Calls `use` with the value in its register or, failing that, in memory.
  template <class Use>
  void anywhere(int op, Use use) {
    const Value& value = valueOf(op);
    value.reg >= 0 ? use(static_cast<const Xbyak::Operand&>(Ymm(value.reg)))
                   : use(static_cast<const Xbyak::Operand&>(homeOf(value)));
  }

  bool diesHere(int op) { return op >= 0 && valueOf(op).reg >= 0 && nextUse(valueOf(op)) == never; }

  /// A dying operand's register if there is one. The operands stay readable until `finish`.
  Ymm resultRegister(const VectorProgram::Op& op) {
    const auto* dying = std::ranges::find_if(op.in, [&](int in) { return diesHere(in); });
    return dying == op.in.end() ? freshRegister() : Ymm(valueOf(*dying).reg);
  }

  void finish(const VectorProgram::Op& op, std::optional<Ymm> result) {
    for (const int in : op.in) {
      if (in < 0 || nextUse(valueOf(in)) != never) continue;
      Value& dead = valueOf(in);
      if (dead.reg >= 0) holders_[std::exchange(dead.reg, -1)] = nullptr;
      if (dead.slot >= 0) spareSlots_.push_back(std::exchange(dead.slot, -1));
    }
    if (!result) return;
    valueOf(now_).reg = result->getIdx();
    holders_[result->getIdx()] = &valueOf(now_);
  }

  // Instructions

  void emit(const VectorProgram::Op& op) {
    for (const int in : op.in) pinned_ |= in >= 0 && valueOf(in).reg >= 0 ? 1U << valueOf(in).reg : 0U;
    if (op.code == Code::Store) {
      emitStore(op);
      return finish(op, {});
    }
    if (op.code == Code::Mad) return finish(op, emitMad(op));
    auto [a, b, c] = op.in;
    if (op.code >= Code::Add && op.code <= Code::Unordered && valueOf(a).reg < 0) std::swap(a, b);
    if (op.code == Code::Choose) std::tie(a, c) = std::pair(c, a);
    const Ymm first = a < 0 ? Ymm() : inRegister(a);
    const Ymm mask = c < 0 ? Ymm() : inRegister(c);
    const Ymm result = resultRegister(op);
    if (op.code == Code::Load) emitLoad(op, result);
    if (op.code != Code::Load && b < 0) emitUnary(op, result, first);
    if (b >= 0) anywhere(b, [&](const Xbyak::Operand& second) { emitBinary(op.code, result, first, second, mask); });
    finish(op, result);
  }

  void emitUnary(const VectorProgram::Op& op, const Ymm& y, const Ymm& a) {
    constexpr uint8_t nearestQuietly = 8;
    const auto shift = static_cast<uint8_t>(op.detail);
    switch (op.code) {
      case Code::Sqrt: return wide_ ? vsqrtpd(y, a) : vsqrtps(y, a);
      case Code::Round: return wide_ ? vroundpd(y, a, nearestQuietly) : vroundps(y, a, nearestQuietly);
      case Code::ShiftLeft: return wide_ ? vpsllq(y, a, shift) : vpslld(y, a, shift);
      case Code::ShiftRight: return wide_ ? vpsrlq(y, a, shift) : vpsrld(y, a, shift);
      default: vcvtps2ph(Xmm(y.getIdx()), a, 0); return vcvtph2ps(y, Xmm(y.getIdx()));
    }
  }

  void emitBinary(Code code, const Ymm& y, const Ymm& a, const Xbyak::Operand& b, const Ymm& mask) {
    switch (code) {
      case Code::Add: return wide_ ? vaddpd(y, a, b) : vaddps(y, a, b);
      case Code::Sub: return wide_ ? vsubpd(y, a, b) : vsubps(y, a, b);
      case Code::Mul: return wide_ ? vmulpd(y, a, b) : vmulps(y, a, b);
      case Code::Div: return wide_ ? vdivpd(y, a, b) : vdivps(y, a, b);
      case Code::Min: return wide_ ? vminpd(y, a, b) : vminps(y, a, b);
      case Code::Max: return wide_ ? vmaxpd(y, a, b) : vmaxps(y, a, b);
      case Code::And: return vandps(y, a, b);
      case Code::AndNot: return vandnps(y, a, b);
      case Code::Or: return vorps(y, a, b);
      case Code::Xor: return vxorps(y, a, b);
      case Code::Equal: return wide_ ? vcmpeqpd(y, a, b) : vcmpeqps(y, a, b);
      case Code::Differ: return wide_ ? vcmpneq_oqpd(y, a, b) : vcmpneq_oqps(y, a, b);
      case Code::Unordered: return wide_ ? vcmpunordpd(y, a, b) : vcmpunordps(y, a, b);
      case Code::Less: return wide_ ? vcmplt_oqpd(y, a, b) : vcmplt_oqps(y, a, b);
      case Code::LessEqual: return wide_ ? vcmple_oqpd(y, a, b) : vcmple_oqps(y, a, b);
      default: return vblendvps(y, a, b, mask);
    }
  }

  /// The instruction overwrites one of its operands, and can read only one from memory.
  Ymm emitMad(const VectorProgram::Op& op) {
    int a = op.in[0];
    int b = op.in[1];
    const int c = op.in[2];
    if (!diesHere(a) && (diesHere(b) || valueOf(a).reg < 0)) std::swap(a, b);
    const Ymm first = inRegister(a);
    if (diesHere(a) && !diesHere(c)) {
      if (valueOf(b).reg < 0 && valueOf(c).reg >= 0) {
        wide_ ? vfmadd132pd(first, inRegister(c), homeOf(valueOf(b)))
              : vfmadd132ps(first, inRegister(c), homeOf(valueOf(b)));
      } else {
        const Ymm second = inRegister(b);
        anywhere(c, [&](const Xbyak::Operand& term) {
          wide_ ? vfmadd213pd(first, second, term) : vfmadd213ps(first, second, term);
        });
      }
      return first;
    }
    const Ymm total = diesHere(c) ? inRegister(c) : freshRegister();
    if (!diesHere(c)) anywhere(c, [&](const Xbyak::Operand& term) { vmovaps(total, term); });
    anywhere(b, [&](const Xbyak::Operand& factor) {
      wide_ ? vfmadd231pd(total, first, factor) : vfmadd231ps(total, first, factor);
    });
    return total;
  }

  [[nodiscard]] Xbyak::Address placeIn(const VectorProgram::Stream& stream, int more = 0) const {
    return ptr[rax + (copy_ / perBlock_ * stream.blockStride +
                      copy_ % perBlock_ * (blockLength / perBlock_) * bytesOf(stream.dtype) + more)];
  }

  void emitLoad(const VectorProgram::Op& op, const Ymm& y) {
    const VectorProgram::Stream& stream = program_.streams[op.detail];
    const Xbyak::Address place = placeIn(stream);
    if (stream.lookAhead != 0 && copy_ * bytesOf(stream.dtype) * (blockLength / perBlock_) % 64 == 0)
      prefetcht1(placeIn(stream, static_cast<int>(stream.lookAhead)));
    const Xmm low(y.getIdx());
    const Xmm& floats = wide_ ? low : static_cast<const Xmm&>(y);
    switch (stream.dtype) {
      case DType::F64: {
        if (wide_) return vmovups(y, place);
        const Xmm high(freshRegister().getIdx());
        vcvtpd2ps(low, yword[place.getRegExp()]);
        vcvtpd2ps(high, yword[placeIn(stream, vectorBytes).getRegExp()]);
        return vinsertf128(y, y, high, 1);
      }
      case DType::F32: return wide_ ? vcvtps2pd(y, place) : vmovups(y, place);
      case DType::Index: return wide_ ? vcvtdq2pd(y, place) : vcvtdq2ps(y, place);
      case DType::Bool: vpmovzxbd(floats, place); return wide_ ? vcvtdq2pd(y, low) : vcvtdq2ps(y, y);
      case DType::F16: vcvtph2ps(floats, place); break;
      default: vpmovzxwd(floats, place); vpslld(floats, floats, 16);
    }
    if (wide_) vcvtps2pd(y, low);
  }

  void emitStore(const VectorProgram::Op& op) {
    const VectorProgram::Stream& stream = program_.streams[op.detail];
    const Ymm value = inRegister(op.in[0]);
    const auto write = [&](const Xmm& from) {
      stream.bypassCache ? vmovntps(placeIn(stream), from) : vmovups(placeIn(stream), from);
    };
    if (stream.dtype == (wide_ ? DType::F64 : DType::F32)) return write(value);
    const Ymm work = freshRegister();
    const Xmm packed(work.getIdx());
    if (stream.dtype == DType::F32) vcvtpd2ps(packed, value);
    if (stream.dtype == DType::F16) vcvtps2ph(packed, value, 0);
    if (stream.dtype == DType::BF16) {  // to even, and so that a NaN stays one
      const Ymm other = freshRegister();
      vpslld(work, value, 15);
      vpsrld(work, work, 31);
      vpaddd(work, work, value);
      vpaddd(work, work, homeOf(valueOf(op.in[1])));
      vcmpunordps(other, value, value);
      vpor(work, work, other);
      vpsrld(work, work, 16);
      vextracti128(Xmm(other.getIdx()), work, 1);
      vpackusdw(packed, packed, Xmm(other.getIdx()));
    }
    write(packed);
  }

  static constexpr int never = std::numeric_limits<int>::max();

  const VectorProgram& program_;  // only while compiling
  bool wide_;
  int perBlock_;  // vectors
  std::vector<std::vector<int>> users_;
  std::vector<bool> fixed_;
  std::vector<std::optional<Xbyak::RegExp>> homes_;  // of constants and other fixed values
  Memory pool_;
  int constants_ = 0;
  int slots_ = 0;
  std::vector<int> spareSlots_;

  int copies_ = 1;
  int now_ = 0;
  int copy_ = 0;
  std::vector<Value> values_;
  std::array<Value*, vectorRegisters> holders_{};
  unsigned pinned_ = 0;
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
  return mayRunOwnCode && hasAvx2();
}

CompiledLoop compileLoop(const VectorProgram& program) {
  static std::mutex mutex;
  static std::map<VectorProgram, CompiledLoop> cache;
  const std::scoped_lock lock(mutex);
  if (const auto found = cache.find(program); found != cache.end()) return found->second;
  if (cache.size() == mostCachedLoops) cache.clear();
  try {
    const auto loop = std::make_shared<Avx2Loop>(program);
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
