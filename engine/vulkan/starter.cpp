#include "engine/vulkan/starter.hpp"

#include <cmath>
#include <ranges>

#include "engine/tensor/embedded.hpp"
#include "engine/vulkan/glsl.hpp"
#include "engine/vulkan/passes.hpp"

namespace ulp {
namespace {

std::string_view elementType(DType dtype) {
  if (dtype == DType::Bool || dtype == DType::Index) return "int";
  if (dtype != DType::F32 && dtype != DType::F16)
    throw Error("a shader to start from stores f32 or f16, not {}", nameOf(dtype));
  return dtype == DType::F16 ? "float16_t" : "float";
}

class Writer {
 public:
  Writer(const RowPlan& first, const RowPlan& second)
      : first_(first), second_(second), stage_(first.plan.stages[0]), passes_(passesOf(stage_, false)) {}

  std::string body() {
    for (int pass = 0; pass < stage_.passes(); ++pass) {
      std::vector<int> reductions;
      for (const auto [index, instruction] : std::views::enumerate(stage_.instructions)) {
        const bool reduces = familyOf(instruction.primitive) == Family::Reduction;
        if (reduces && instruction.pass == pass + 1) reductions.push_back(static_cast<int>(index));
        if (!reduces && instruction.perSlice && instruction.pass == pass) define(static_cast<int>(index), "  ");
      }
      reductions.empty() ? lastPass(pass) : reductionPass(pass, reductions);
    }
    return text_;
  }

 private:
  static constexpr const char* loop = "  for (uint column = lane; column < columns; column += lanes) {\n";

  [[nodiscard]] std::string literal(int index) const {
    const auto valueIn = [&](const RowPlan& plan) {
      return std::get<Literal>(plan.plan.stages[0].instructions[index].detail).value;
    };
    const double value = valueIn(first_);
    const std::string_view type = glslType(stage_.instructions[index].dtype);
    if (!sameValue(value, valueIn(second_))) {
      const double more = value - static_cast<double>(first_.columns);
      if (valueIn(second_) != static_cast<double>(second_.columns) + more) throw Error("{}", notByRows);
      return more == 0 ? fmt::format("{}(columns)", type) : fmt::format("({0}(columns) + {0}({1}))", type, more);
    }
    if (type == "int") return fmt::format("({})", value);
    const auto single = static_cast<float>(value);
    const std::string size =
        std::isinf(single) ? "uintBitsToFloat(0x7F800000u)" : fmt::format("{:#}", std::abs(single));
    if (std::isnan(value)) return "uintBitsToFloat(0x7FC00000u)";
    return std::signbit(value) ? "(-" + size + ")" : size;
  }

  [[nodiscard]] std::string name(int index) const {
    return stage_.instructions[index].primitive == Primitive::Constant ? literal(index) : fmt::format("v{}", index);
  }

  /// The offset that `access` gives the element in this row and column.
  [[nodiscard]] std::string placeOf(const Access& access, bool perSlice) const {
    const auto offsetAt = [&](int64_t element) {
      const auto along = [](const Shape& extents, const Shape& strides, int64_t index) {
        return Layout{extents, strides}.offsetOf(index);
      };
      return along(stage_.sliceExtents, access.sliceStrides, element / stage_.length()) +
             (perSlice ? 0 : along(stage_.positionExtents, access.positionStrides, element % stage_.length()));
    };
    const std::map<std::pair<int64_t, int64_t>, std::string> places{
        {{first_.columns, 1}, "row * columns + column"}, {{0, 1}, "column"}, {{1, 0}, "row"}, {{0, 0}, "0"}};
    const auto place = places.find({offsetAt(first_.columns), offsetAt(1)});
    if (access.offset != 0 || place == places.end()) throw Error("{}", notByRows);
    return place->second;
  }

  [[nodiscard]] std::string elementOf(const Access& access, bool perSlice) const {
    if (!first_.names.contains(access.buffer)) throw Error("{}", notByRows);
    return fmt::format("{}[{}]", first_.names.at(access.buffer), placeOf(access, perSlice));
  }

  [[nodiscard]] std::string valueOf(const Instruction& instruction) const {
    const std::vector<std::string> operands(
        std::from_range, instruction.operands | std::views::transform([&](int operand) { return name(operand); }));
    const DType dtype = instruction.dtype;
    switch (instruction.primitive) {
      case Primitive::Input:
        return fmt::format("{}({})", glslType(dtype), elementOf(*instruction.access, instruction.perSlice));
      case Primitive::Position:
        return fmt::format("{}({})", glslType(dtype), placeOf(*instruction.access, instruction.perSlice));
      case Primitive::Cast: return glslCast(operands[0], stage_.instructions[instruction.operands[0]].dtype, dtype);
      case Primitive::Gather: throw Error("{}", notByRows);
      default: return glslArithmetic(instruction.primitive, dtype, operands, Math::Strict);
    }
  }

  void define(int index, std::string_view indent) {
    const Instruction& instruction = stage_.instructions[index];
    if (instruction.primitive != Primitive::Constant)
      text_ +=
          fmt::format("{}precise {} v{} = {};\n", indent, glslType(instruction.dtype), index, valueOf(instruction));
  }

  void reductionPass(int pass, const std::vector<int>& reductions) {
    const auto isSum = [&](int index) { return stage_.instructions[index].primitive != Primitive::Max; };
    for (const int index : reductions)
      text_ +=
          fmt::format("  precise float v{} = {};\n", index, isSum(index) ? "0.0" : "-uintBitsToFloat(0x7F800000u)");
    text_ += loop;
    for (const int index : passes_.computed[pass]) define(index, "    ");
    for (const int index : reductions) {
      const Instruction& reduction = stage_.instructions[index];
      text_ += fmt::format("    v{} = {};\n", index,
                           glslArithmetic(combinerOf(reduction.primitive), reduction.dtype,
                                          {name(index), name(reduction.operands[0])}, Math::Strict));
    }
    text_ += "  }\n";
    for (const int index : reductions) text_ += fmt::format("  v{0} = overLanes(v{0}, {1});\n", index, isSum(index));
    text_ += "\n";
  }

  void lastPass(int pass) {
    std::array<std::string, 2> stores;  // for each element, and for the row
    for (const auto& [index, access] : stage_.stores) {
      const bool perSlice = stage_.instructions[index].perSlice;
      stores.at(perSlice ? 1 : 0) +=
          fmt::format("{}{} = {}({});\n", perSlice ? "  if (lane == 0) " : "    ", elementOf(access, perSlice),
                      elementType(first_.plan.buffers[access.buffer].dtype), name(index));
    }
    if (!stores[0].empty()) {
      text_ += loop;
      for (const int index : passes_.computed[pass]) define(index, "    ");
      text_ += stores[0] + "  }\n";
    }
    text_ += stores[1];
  }

  const RowPlan& first_;
  const RowPlan& second_;
  const Stage& stage_;
  Passes passes_;
  std::string text_;
};

}  // namespace

Starter starterFor(const RowPlan& first, const RowPlan& second, const std::string& title,
                   const std::string& libraryName) {
  const auto isByRows = [&](const Plan& plan) {
    return plan.stages.size() == 1 && plan.stages[0].kind <= StageKind::Slices &&
           std::ranges::equal(plan.stages[0].instructions, first.plan.stages[0].instructions, {},
                              &Instruction::primitive, &Instruction::primitive);
  };
  if (!isByRows(first.plan) || !isByRows(second.plan)) throw Error("{}", notByRows);
  if (std::ranges::contains(first.plan.stages[0].instructions, DType::F64, &Instruction::dtype))
    throw Error("a shader to start from cannot compute in f64");
  Starter starter{.library = glslFunctions(first.plan.stages[0])};
  std::string buffers;
  for (const auto& [index, name] : first.names) {
    const Buffer& buffer = first.plan.buffers[index];
    buffers += fmt::format("layout(binding = {0}) {1} buffer Buffer{0} {{ {2} {3}[]; }};\n", starter.bindings.size(),
                           buffer.given ? "readonly" : "writeonly", elementType(buffer.dtype), name);
    starter.bindings.push_back(name);
  }
  starter.shader = embeddedText("shaders/starter.glsl");
  for (const auto& [mark, text] : std::initializer_list<std::pair<const char*, std::string>>{
           {"$BUFFERS", buffers},
           {"$BODY", Writer(first, second).body()},
           {"$EXTENSIONS", buffers.contains("float16_t") ? "#extension GL_EXT_shader_16bit_storage : require\n" : ""},
           {"$LIBRARY", libraryName},
           {"$TITLE", title}})
    starter.shader = replaced(starter.shader, mark, text);
  return starter;
}

}  // namespace ulp
