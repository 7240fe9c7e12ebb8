#include "engine/graph/noise.hpp"

#include "engine/graph/build.hpp"
#include "engine/tensor/hash.hpp"

namespace ulp {
namespace {

constexpr double radix = 4096;  // the product of two digits is exact in f32
constexpr int rounds = 3;

Expr wholePart(const Expr& a) { return apply(Primitive::Floor, {a}); }
Expr highDigits(const Expr& a) { return wholePart(a * (1 / radix)); }
Expr lowDigit(const Expr& a) { return a - highDigits(a) * radix; }

/// Two digits, stirred by a Feistel network whose round function is the middle of a square.
struct State {
  Expr left = constant(0, DType::F32);
  Expr right = left;

  void stir(uint64_t key) {
    for (int round = 0; round < rounds; ++round) {
      key = mixed(key + 1);
      const Expr digit = lowDigit(right + static_cast<double>(key >> 52U));
      left = std::exchange(right, lowDigit(left + wholePart(digit * digit * (1.0 / 64)) + digit * 1597));
    }
  }
};

}  // namespace

Expr uniformNoise(const Shape& shape, uint64_t key) {
  State state;
  for (int axis = 0; axis < rankOf(shape); ++axis) {
    if (shape[axis] == 1) continue;
    const Expr place = cast(position(shape, axis), DType::F32);
    state = {state.left + highDigits(place), state.right + lowDigit(place)};
    state.stir(0);
  }
  state.stir(key);
  return (state.left * radix + state.right) * (1 / (radix * radix));
}

}  // namespace ulp
