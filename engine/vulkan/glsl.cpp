#include "engine/vulkan/glsl.hpp"

#include <bit>
#include <map>

#include "engine/tensor/embedded.hpp"
#include "engine/vulkan/kernel.hpp"

namespace ulp {
namespace {

using P = Primitive;
using Patterns = std::map<Primitive, std::string_view>;

// {0}, {1} and {2} are the operands and {3} their type.
const Patterns strictPatterns{{P::Neg, "-{0}"},
                              {P::Abs, "abs({0})"},
                              {P::Sqrt, "sqrt({0})"},
                              {P::Round, "roundEven({0})"},
                              {P::Add, "{0} + {1}"},
                              {P::Sub, "{0} - {1}"},
                              {P::Mul, "{0} * {1}"},
                              {P::Div, "{0} / {1}"},
                              {P::Maximum, "maximumOf({0}, {1})"},
                              {P::Ldexp, "ldexpOf({0}, {1})"},
                              {P::Less, "{3}({0} < {1})"},
                              {P::LessEqual, "{3}({0} <= {1})"},
                              {P::Equal, "{3}({0} == {1})"},
                              {P::Select, "({0} == 0 ? {2} : {1})"},
                              {P::Fma, "fmaOf({0}, {1}, {2})"},
                              {P::Copy, "{0}"}};

// GLSL has these for f32 only.
const Patterns nativePatterns{
    {P::Exp, "exp({0})"},   {P::Expm1, "exp({0}) - 1.0"},  {P::Log, "log({0})"},          {P::Log1p, "log(1.0 + {0})"},
    {P::Tanh, "tanh({0})"}, {P::Sin, "sin({0})"},          {P::Cos, "cos({0})"},          {P::Tan, "tan({0})"},
    {P::Atan, "atan({0})"}, {P::Sinh, "sinh({0})"},        {P::Cosh, "cosh({0})"},        {P::Log2, "log2({0})"},
    {P::Exp2, "exp2({0})"}, {P::Maximum, "max({0}, {1})"}, {P::Fma, "fma({0}, {1}, {2})"}};

/// A shared text at one width, with each K(literal) at that width too.
std::string atWidth(std::string text, bool wide) {
  for (size_t at = text.find("K("); wide && at != std::string::npos; at = text.find("K(", at + 1))
    text.insert(text.find(')', at), "LF");
  return fmt::format("#define Real {}\n#define WIDE {}\n{}#undef Real\n#undef WIDE\n", wide ? "double" : "float", wide,
                     text);
}

/// Long functions that few stages call are left out of the others, which compile faster for it.
std::string functionsFor(const Stage& stage) {
  std::string text = fmt::format("{}{}", embeddedText("shaders/real.glsl"), embeddedText("shaders/elementary.glsl"));
  if (std::ranges::any_of(stage.instructions, isPeriodic, &Instruction::primitive))
    text += embeddedText("shaders/trigonometric.glsl");
  if (std::ranges::contains(stage.instructions, P::Fma, &Instruction::primitive))
    text += embeddedText("shaders/fma.glsl");
  return text;
}

}  // namespace

std::string_view glslType(DType dtype) {
  if (dtype == DType::Index) return "int";
  return dtype == DType::F64 ? "double" : "float";
}

std::string glslRounded(const std::string& value, DType carrier, DType dtype) {
  if (!isNarrow(dtype)) return value;
  const Format& format = formatOf(dtype);
  const auto exactly = [&](double number) {
    return fmt::format("{}(uintBitsToFloat({}u))", glslType(carrier),
                       std::bit_cast<uint32_t>(static_cast<float>(number)));
  };
  const double gap = format.unitRoundoff() / formatOf(defaultCompute(carrier)).unitRoundoff();
  return fmt::format("roundedTo({}, {}, {}, {}, {})", value, exactly(gap), exactly(format.smallestNormal()),
                     exactly(format.largest), exactly(format.overflow));
}

std::string glslCast(const std::string& value, DType from, DType to) {
  const std::string real = from == DType::Index ? fmt::format("{}({})", glslType(to), value) : value;
  return fmt::format("{}({})", glslType(to), fitsIn(from, to) ? real : glslRounded(real, defaultCompute(from), to));
}

std::string glslArithmetic(Primitive primitive, DType dtype, const std::vector<std::string>& operands, Math math) {
  const bool native = math == Math::Native && glslType(dtype) == "float" && nativePatterns.contains(primitive);
  const Patterns& patterns = native ? nativePatterns : strictPatterns;
  const auto operand = [&](size_t index) { return operands[std::min(index, operands.size() - 1)]; };
  std::string value = patterns.contains(primitive) ? fmt::format(fmt::runtime(patterns.at(primitive)), operand(0),
                                                                 operand(1), operand(2), glslType(dtype))
                                                   : fmt::format("{}Of({})", infoOf(primitive).name, operand(0));
  return needsRounding(primitive) ? glslRounded(value, dtype, dtype) : value;
}

std::string glslFunctions(const Stage& stage) {
  const std::string functions = functionsFor(stage);
  return fmt::format("#define USES_F64 {:d}\n#define K(literal) (literal)\n{}{}{}", usesF64(stage),
                     embeddedText("shaders/bits.glsl"), atWidth(functions, false),
                     usesF64(stage) ? atWidth(functions, true) : "");
}

std::string glslLibrary(const Stage& stage) {
  return fmt::format("#define USES_F64 {:d}\n{}{}", usesF64(stage), embeddedText("shaders/common.glsl"),
                     glslFunctions(stage));
}

}  // namespace ulp
