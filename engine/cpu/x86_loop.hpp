#pragma once

#include <xbyak/xbyak.h>

#include <optional>

#include "engine/cpu/vector_program.hpp"
#include "engine/tensor/memory.hpp"

namespace ulp {

/// The frame of a compiled loop: its control flow, and which value is in which register. It is emitted in one pass.
/// When registers run out, the value whose next use is farthest goes to the stack.
class X86Loop : public Xbyak::CodeGenerator {
 protected:
  using Op = VectorProgram::Op;
  using Vector = Xbyak::Ymm;  // of either width

  explicit X86Loop(const VectorProgram& program);
  void emitLoop();

  /// Emits one copy of an operation, and gives the register of its result. `rax` points into its stream.
  virtual std::optional<Vector> emit(const Op& op) = 0;

  [[nodiscard]] Vector vectorAt(int index) const { return avx512_ ? Xbyak::Zmm(index) : Xbyak::Ymm(index); }
  [[nodiscard]] bool isInRegister(int op) { return valueOf(op).reg >= 0; }
  [[nodiscard]] Xbyak::Address homeOf(int op) { return homeOf(valueOf(op)); }
  bool diesHere(int op) { return isInRegister(op) && nextUse(valueOf(op)) == never; }

  /// These three keep their register from other use until the operation is emitted.
  Vector freshRegister();
  Vector inRegister(int op);
  Vector resultRegister();  ///< a dying operand's if there is one

  /// Calls `use` with the value in its register or, failing that, in memory.
  template <class Use>
  void anywhere(int op, Use use) {
    isInRegister(op) ? use(static_cast<const Xbyak::Operand&>(vectorAt(valueOf(op).reg)))
                     : use(static_cast<const Xbyak::Operand&>(homeOf(op)));
  }

  /// Of the current copy, in bytes from `rax`.
  [[nodiscard]] int64_t offsetIn(const VectorProgram::Stream& stream) const;
  /// Whether the current copy is a cache line or more from the one before.
  [[nodiscard]] bool startsLine(const VectorProgram::Stream& stream) const;

  const VectorProgram& program_;  // only while compiling
  bool wide_;
  bool avx512_;
  int vectorBytes_;

 private:
  struct Value {
    int op = 0;
    int reg = -1;
    int slot = -1;  ///< on the stack
    size_t usesDone = 0;
  };

  static constexpr int never = std::numeric_limits<int>::max();

  void findUses();
  void emitBlocks(int count);
  void emitBody(bool fixedPart, int copies);
  void emitCopy();

  Value& valueOf(int op) { return values_[op * copies_ + (fixed_[op] ? 0 : copy_)]; }
  int nextUse(Value& value);
  [[nodiscard]] Xbyak::Address homeOf(const Value& value) const;

  int perBlock_;  // vectors
  std::vector<std::vector<int>> operands_;
  std::vector<std::vector<int>> users_;
  std::vector<bool> fixed_;                          // the same all along a row
  std::vector<std::optional<Xbyak::RegExp>> homes_;  // of constants and other fixed values
  Memory pool_;
  int constants_ = 0;
  int slots_ = 0;
  std::vector<int> spareSlots_;

  int copies_ = 1;
  int now_ = 0;
  int copy_ = 0;
  std::vector<Value> values_;
  std::vector<Value*> holders_;  // by register
  unsigned pinned_ = 0;
};

}  // namespace ulp
