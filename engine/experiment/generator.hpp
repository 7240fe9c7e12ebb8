#pragma once

#include "engine/tensor/tensor.hpp"

namespace ulp {

enum class Pattern : uint8_t { Normal, Uniform, Ramp, Constant, Spike, Integers, Causal, Padding, Random };
inline constexpr Names<Pattern, 9> patternNames{
    "generator", {"normal", "uniform", "ramp", "constant", "spike", "integers", "causal", "padding", "random"}};

inline bool isMaskPattern(Pattern pattern) { return pattern >= Pattern::Causal; }

/// pattern * scale + offset. The same settings give the same bits on any machine.
struct Generator {
  Pattern pattern = Pattern::Normal;
  std::optional<Shape> shape;  ///< by default, whatever the op needs
  uint64_t seed = 0;
  double scale = 1;
  double offset = 0;

  bool operator==(const Generator& other) const {
    return pattern == other.pattern && shape == other.shape && seed == other.seed && sameValue(scale, other.scale) &&
           sameValue(offset, other.offset);
  }
};

Tensor generate(const Generator& generator, const Shape& shape, DType dtype);

/// Reads `normal(64, 256, seed=1, scale=2, offset=3)`; nothing if `text` does not start with a generator's name.
std::optional<Generator> parseGenerator(std::string_view text);

/// What `parseGenerator` reads back as the same generator.
std::string formatGenerator(const Generator& generator);

}  // namespace ulp
