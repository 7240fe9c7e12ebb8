#ifdef __x86_64__

#include "engine/cpu/x86_loop.hpp"

#include "engine/cpu/kernels.hpp"

namespace ulp {

using Code = VectorProgram::Code;

X86Loop::X86Loop(const VectorProgram& program)
    : CodeGenerator(4096 + 1024 * program.ops.size() + 128 * program.streams.size(), Xbyak::DontSetProtectRWE),
      program_(program),
      wide_(program.wide),
      avx512_(program.avx512),
      vectorBytes_(avx512_ ? 64 : 32),
      perBlock_(static_cast<int>(blockLength) * (wide_ ? 8 : 4) / vectorBytes_),
      operands_(program.ops.size()),
      users_(program.ops.size()),
      fixed_(program.ops.size()),
      homes_(program.ops.size()),
      pool_(allocate(vectorBytes_ * program.ops.size())) {
  findUses();
}

/// Drops dead operations, and finds those that are the same all along a row.
void X86Loop::findUses() {
  const auto& ops = program_.ops;
  for (size_t index = 0; index < ops.size(); ++index) {
    for (const int in : ops[index].in) {
      // AVX-512 has too few mask registers for several copies, so each user of a mask computes it afresh.
      if (in >= 0)
        std::ranges::copy(avx512_ && ops[in].isMask() ? operands_[in] : std::vector{in},
                          std::back_inserter(operands_[index]));
    }
  }
  for (auto index = std::ssize(ops) - 1; index >= 0; --index) {
    if (!ops[index].isStore() && users_[index].empty()) continue;
    for (const int in : operands_[index]) users_[in].push_back(static_cast<int>(index));
  }
  for (size_t index = 0; index < ops.size(); ++index) {
    const Op& op = ops[index];
    std::ranges::reverse(users_[index]);
    fixed_[index] = op.code == Code::Load
                        ? program_.streams[op.detail].uniform
                        : !op.isStore() && std::ranges::all_of(operands_[index], [&](int in) { return fixed_[in]; });
    if (op.code != Code::Constant || users_[index].empty()) continue;
    std::fill_n(reinterpret_cast<uint64_t*>(pool_.get() + vectorBytes_ * constants_), vectorBytes_ / 8,
                wide_ ? op.detail : op.detail * 0x100000001U);
    homes_[index] = r8 + vectorBytes_ * constants_++;
  }
}

void X86Loop::emitLoop() {
  // Several copies of the body are interleaved, because elementary functions are long chains.

  const int copiesInFlight = avx512_ ? 8 : 4;
  const auto streams = static_cast<int>(program_.streams.size());

  slots_ = static_cast<int>(divideUp(8 * streams, vectorBytes_));  // the streams' cursors come first
  push(rbp);
  mov(rbp, rsp);
  sub(rsp, 1U << 30U);
  const size_t frameSize = getSize() - 4;
  and_(rsp, -vectorBytes_);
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
  rewrite(frameSize, slots_ * vectorBytes_, 4);

  operands_ = users_ = {};
  values_ = {};
  homes_ = {};
  setProtectModeRE();
}

/// Goes on while `count` more of the row's blocks are left.
void X86Loop::emitBlocks(int count) {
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

void X86Loop::emitBody(bool fixedPart, int copies) {
  copies_ = copies;
  values_.assign(program_.ops.size() * copies, {});
  for (size_t index = 0; index < values_.size(); ++index) values_[index].op = static_cast<int>(index) / copies;
  holders_.assign(avx512_ ? 32 : 16, nullptr);
  for (now_ = 0; now_ < std::ssize(program_.ops); ++now_) {
    const Op& op = program_.ops[now_];
    if (fixed_[now_] != fixedPart || op.code == Code::Constant || (users_[now_].empty() && !op.isStore())) continue;
    if (op.code == Code::Load || op.isStore()) mov(rax, ptr[rsp + 8 * op.detail]);
    for (copy_ = 0; copy_ < copies; ++copy_) emitCopy();
    if (!fixedPart) continue;
    homes_[now_] = rsp + vectorBytes_ * slots_++;
    vmovaps(ptr[*homes_[now_]], vectorAt(values_[now_].reg));
  }
}

void X86Loop::emitCopy() {
  pinned_ = 0;
  for (const int in : operands_[now_]) pinned_ |= isInRegister(in) ? 1U << valueOf(in).reg : 0U;
  const std::optional<Vector> result = emit(program_.ops[now_]);
  for (const int in : operands_[now_]) {
    Value& value = valueOf(in);
    if (nextUse(value) != never) continue;
    if (value.reg >= 0) holders_[std::exchange(value.reg, -1)] = nullptr;
    if (value.slot >= 0) spareSlots_.push_back(std::exchange(value.slot, -1));
  }
  if (!result) return;
  valueOf(now_).reg = result->getIdx();
  holders_[result->getIdx()] = &valueOf(now_);
}

int64_t X86Loop::offsetIn(const VectorProgram::Stream& stream) const {
  return copy_ / perBlock_ * stream.blockStride + copy_ % perBlock_ * (blockLength / perBlock_) * bytesOf(stream.dtype);
}

bool X86Loop::startsLine(const VectorProgram::Stream& stream) const {
  return offsetIn(stream) % 64 == 0 || (copy_ % perBlock_ == 0 && std::abs(stream.blockStride) > 64);
}

/// Of the operations after the current one; past all if there is none.
int X86Loop::nextUse(Value& value) {
  const std::vector<int>& users = users_[value.op];
  // Later copies of the current operation have yet to read theirs.
  const bool pending = fixed_[value.op] ? copy_ + 1 < copies_ : (&value - values_.data()) % copies_ > copy_;
  while (value.usesDone < users.size() && users[value.usesDone] < now_ + (pending ? 0 : 1)) ++value.usesDone;
  return value.usesDone < users.size() ? users[value.usesDone] : never;
}

Xbyak::Address X86Loop::homeOf(const Value& value) const {
  return ptr[homes_[value.op] ? *homes_[value.op] : rsp + vectorBytes_ * value.slot];
}

X86Loop::Vector X86Loop::freshRegister() {
  int best = -1;
  int farthest = -1;
  for (int reg = 0; reg < std::ssize(holders_) && farthest != never; ++reg) {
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
      vmovaps(homeOf(*evicted), vectorAt(best));
    }
    evicted->reg = -1;
  }
  pinned_ |= 1U << best;
  return vectorAt(best);
}

X86Loop::Vector X86Loop::inRegister(int op) {
  Value& value = valueOf(op);
  if (value.reg < 0) {
    value.reg = freshRegister().getIdx();
    holders_[value.reg] = &value;
    vmovaps(vectorAt(value.reg), homeOf(value));
  }
  pinned_ |= 1U << value.reg;
  return vectorAt(value.reg);
}

X86Loop::Vector X86Loop::resultRegister() {
  const auto dying = std::ranges::find_if(operands_[now_], [&](int in) { return diesHere(in); });
  return dying == operands_[now_].end() ? freshRegister() : vectorAt(valueOf(*dying).reg);
}

}  // namespace ulp

#endif
