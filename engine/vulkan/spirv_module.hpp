#pragma once

#define SPV_ENABLE_UTILITY_CODE
#include <glslang/SPIRV/GLSL.std.450.h>

#include <algorithm>
#include <cstdint>
#include <glslang/SPIRV/spirv.hpp>
#include <span>
#include <vector>

namespace ulp {

/// SPIR-V as a list of instructions that can be edited.
class SpirvModule {
 public:
  struct Instruction {
    spv::Op op;
    std::vector<uint32_t> operands;  ///< led by the result's type and its id, where it has those
  };

  explicit SpirvModule(std::span<const uint32_t> code) : header_(code.begin(), code.begin() + headerWords) {
    for (code = code.subspan(headerWords); !code.empty();) {
      const auto words = code.first(code[0] >> spv::WordCountShift);
      instructions.push_back({static_cast<spv::Op>(words[0] & spv::OpCodeMask), {words.begin() + 1, words.end()}});
      code = code.subspan(words.size());
    }
  }

  [[nodiscard]] std::vector<uint32_t> code() const {
    std::vector<uint32_t> words = header_;
    for (const auto& [op, operands] : instructions) {
      words.push_back(static_cast<uint32_t>(operands.size() + 1) << spv::WordCountShift | op);
      words.insert(words.end(), operands.begin(), operands.end());
    }
    return words;
  }

  uint32_t newId() { return header_[idBound]++; }

  std::vector<Instruction> instructions;

 private:
  static constexpr size_t headerWords = 5;
  static constexpr size_t idBound = 3;
  std::vector<uint32_t> header_;
};

}  // namespace ulp
