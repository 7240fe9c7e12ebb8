#include "engine/vulkan/kernel.hpp"

#include <bit>

#include "engine/tensor/embedded.hpp"
#include "engine/vulkan/glsl.hpp"
#include "engine/vulkan/passes.hpp"

namespace ulp {
namespace {

// Lavapipe ends an invocation's loops silently after 65,535 iterations in all. Stay well below that.
constexpr int64_t loopAllowance = 48000;
constexpr int64_t groupSize = 128;    // the most that every device has
constexpr int64_t longestBlock = 32;  // of terms that a lane adds one by one
constexpr int64_t mostHeld = 64;      // values in a lane's registers

class Generator {
 public:
  Generator(const Plan& plan, const Stage& stage, const DeviceInfo& device, const VulkanOptions& options)
      : plan_(plan),
        stage_(stage),
        device_(device),
        math_(options.math),
        hardware_(!device.software || options.likeHardware) {}

  GpuKernel generate() {
    const std::string skeleton = stage_.kind == StageKind::Matmul ? matmul() : slices();
    kernel_.parameters.resize(divideUp(std::ssize(kernel_.parameters), 4) * 4);
    if (kernel_.parameters.size() > 4096) throw Error("the formula has too many tensors and constants for one shader");
    kernel_.main = replaced(replaced(skeleton, "$DECLARATIONS", declarations_), "$BODY", uniforms_ + body_);
    kernel_.source = fmt::format("#version 450\n#define PARAMETER_ROWS {}\n{}{}", kernel_.parameters.size() / 4,
                                 glslLibrary(stage_), kernel_.main);
    return std::move(kernel_);
  }

 private:
  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    const std::string text = fmt::format(format, std::forward<Args>(args)...);
    if (text == "}") --depth_;
    body_ += std::string(2 * depth_, ' ') + text + "\n";
    if (text.ends_with('{')) ++depth_;
  }

  std::string number(int64_t value) {
    kernel_.parameters.push_back(static_cast<uint32_t>(value));
    uniforms_ += fmt::format("  int n{0} = NUMBER({0});\n", kernel_.parameters.size() - 1);
    return fmt::format("n{}", kernel_.parameters.size() - 1);
  }

  std::string pair(uint64_t bits) {
    kernel_.parameters.insert(kernel_.parameters.end(),
                              {static_cast<uint32_t>(bits), static_cast<uint32_t>(bits >> 32U)});
    uniforms_ += fmt::format("  uvec2 n{0} = PAIR({0});\n", kernel_.parameters.size() - 2);
    return fmt::format("n{}", kernel_.parameters.size() - 2);
  }

  std::string address(int buffer) {
    kernel_.addresses.emplace_back(kernel_.parameters.size(), buffer);
    return pair(0);
  }

  std::string literal(DType dtype, double value) {
    if (dtype == DType::Index) return number(static_cast<int64_t>(value));
    if (dtype == DType::F64) return fmt::format("packDouble2x32({})", pair(encode(dtype, value)));
    return fmt::format("intBitsToFloat({})", number(static_cast<int64_t>(encode(DType::F32, roundTo(dtype, value)))));
  }

  /// Splits `index` into the coordinates index0, index1, ...
  void coordinates(const std::string& index, const Shape& extents) {
    line("int {0}0 = {0};", index);
    for (size_t axis = extents.size() - 1; axis > 0; --axis)
      line("int {0}{1} = {0}0 % {2}; {0}0 /= {2};", index, axis, number(extents[axis]));
  }

  std::string offset(const Access& access, bool perSlice) {
    std::string text = number(access.offset);
    const auto walk = [&](std::string_view index, const Shape& strides) {
      for (size_t axis = 0; axis < strides.size(); ++axis) {
        if (strides[axis] != 0)
          text += fmt::format(" + {}{}{}", index, axis, strides[axis] == 1 ? "" : " * " + number(strides[axis]));
      }
    };
    walk("slice", access.sliceStrides);
    if (!perSlice) walk("position", access.positionStrides);
    return text;
  }

  std::string load(const Access& access, DType dtype, const std::string& at) {
    return fmt::format("{}(load_{}({}, {}))", glslType(dtype), nameOf(deviceDtype(plan_.buffers[access.buffer])),
                       address(access.buffer), at);
  }

  static std::string name(int instruction) { return fmt::format("v{}", instruction); }

  std::string indexed(const Instruction& instruction) {
    return fmt::format("{} + clamp({}, 0, {}) * {}", offset(*instruction.access, instruction.perSlice),
                       name(instruction.operands[0]), number(instruction.access->extraExtent - 1),
                       number(instruction.access->extraStride));
  }

  std::string valueOf(int index) {
    const Instruction& instruction = stage_.instructions[index];
    const DType dtype = instruction.dtype;
    std::vector<std::string> operands;
    for (const int operand : instruction.operands) operands.push_back(name(operand));
    switch (instruction.primitive) {
      case Primitive::Input: return load(*instruction.access, dtype, offset(*instruction.access, instruction.perSlice));
      case Primitive::Constant: return literal(dtype, std::get<Literal>(instruction.detail).value);
      case Primitive::Position: return offset(*instruction.access, instruction.perSlice);
      case Primitive::Cast: return glslCast(operands[0], stage_.instructions[instruction.operands[0]].dtype, dtype);
      case Primitive::Gather: return load(*instruction.access, dtype, indexed(instruction));
      case Primitive::Slot: {  // a later part of the fold goes on from the stored state
        const Access& state = std::ranges::find(stage_.stores, index, &Store::instruction)->access;
        return fmt::format("begin == 0 ? {} : {}", operands[0], load(state, dtype, offset(state, true)));
      }
      case Primitive::Scatter:
        return glslRounded(load(*instruction.access, dtype, indexed(instruction)) + " + " + operands[1], dtype, dtype);
      default: return glslArithmetic(instruction.primitive, dtype, operands, math_);
    }
  }

  [[nodiscard]] std::string typeOf(int index) const {
    const DType dtype = stage_.instructions[index].dtype;
    // Rounding to a narrow dtype must survive even native math.
    return fmt::format("{}{}", math_ == Math::Strict || isNarrow(dtype) ? "precise " : "", glslType(dtype));
  }

  void define(int index) {
    const Instruction& instruction = stage_.instructions[index];
    line("{} {} = {};", typeOf(index), name(index), valueOf(index));
    if (instruction.primitive == Primitive::Scatter)
      line("store({}, {}, {});", address(instruction.access->buffer), indexed(instruction), name(index));
  }

  std::string placeOf(const Store& output) {
    const std::string place = offset(output.access, stage_.instructions[output.instruction].perSlice);
    return stage_.kind == StageKind::Segments ? place + " + segment * " + number(output.access.extraStride) : place;
  }

  void defineElements(int pass) {
    coordinates("position", stage_.positionExtents);
    for (const int index : passes_.recalled[pass]) line("{0} v{1} = held{1}[turn];", typeOf(index), index);
    for (const int index : passes_.computed[pass]) {
      define(index);
      if (passes_.held.contains(index)) line("held{0}[turn] = v{0};", index);
    }
  }

  void reductionPass(int pass, const std::vector<int>& reductions) {
    for (const int index : reductions) {
      const Instruction& reduction = stage_.instructions[index];
      const bool isMax = reduction.primitive == Primitive::Max;
      const double least = reduction.dtype == DType::Index ? -formatOf(DType::Index).largest : -infinity;
      declarations_ +=
          fmt::format("shared {0} board{1}[LANES];\n{0} join{1}({0} a, {0} b) {{ {2} y = {3}; return y; }}\n",
                      glslType(reduction.dtype), index, typeOf(index),
                      glslArithmetic(combinerOf(reduction.primitive), reduction.dtype, {"a", "b"}, math_));
      line("{0} v{1} = {2}, start{1} = v{1};", typeOf(index), index,
           literal(isNarrow(reduction.dtype) ? DType::F32 : reduction.dtype, isMax ? least : -0.0));
    }
    line("FOR_EACH_BLOCK {{");
    for (const int index : reductions) line("{0} block{1} = start{1};", typeOf(index), index);
    line("FOR_EACH_POSITION {{");
    defineElements(pass);
    for (const int index : reductions)
      line("block{0} = join{0}(block{0}, v{1});", index, stage_.instructions[index].operands[0]);
    line("}}");
    for (const int index : reductions) line("v{0} = join{0}(v{0}, block{0});", index);
    line("}}");
    for (const int index : reductions) line("JOIN_TEAM(v{0}, join{0}, board{0})", index);
  }

  void lastPass(int pass) {
    std::vector<const Store*> stores;
    for (const Store& output : stage_.stores) {
      if (!stage_.instructions[output.instruction].perSlice) stores.push_back(&output);
    }
    // A software device stores lane by lane, and would wait there for the value. A turn later it is ready.
    const auto storeLate = [&](std::string_view when) {
      for (const Store* output : hardware_ ? std::vector<const Store*>() : stores)
        line("if ({0}) store({1}, place{2}, late{2});", when, address(output->access.buffer), output->instruction);
    };
    for (const Store* output : hardware_ ? std::vector<const Store*>() : stores)
      line("int place{0} = 0; {1} late{0} = 0;", output->instruction,
           glslType(stage_.instructions[output->instruction].dtype));
    if (!passes_.computed[pass].empty() || !stores.empty()) {
      line("FOR_ALL_POSITIONS {{");
      defineElements(pass);
      storeLate("position >= begin + LANES");
      for (const Store* output : stores) {
        hardware_ ? line("store({}, {}, v{});", address(output->access.buffer), placeOf(*output), output->instruction)
                  : line("place{0} = {1}; late{0} = v{0};", output->instruction, placeOf(*output));
      }
      for (size_t state = 0; state < stage_.nextStates.size(); ++state)
        line("v{} = v{};", stage_.stores[state].instruction, stage_.nextStates[state]);
      line("}}");
    }
    storeLate("begin + lane < end");
    for (const Store& output : stage_.stores) {
      if (stage_.instructions[output.instruction].perSlice)
        line("if (lane == 0) store({}, {}, v{});", address(output.access.buffer), placeOf(output), output.instruction);
    }
  }

  /// Settles what each pass computes, and gives the positions of a lane if its values are held in registers.
  int64_t dividePasses(int64_t jobLength, int64_t lanes) {
    const auto turns = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(divideUp(jobLength, lanes))));
    passes_ = passesOf(stage_, true);
    if (hardware_ && !passes_.held.empty() && turns <= longestBlock && turns * std::ssize(passes_.held) <= mostHeld)
      return turns;
    passes_ = passesOf(stage_, false);
    return 0;
  }

  /// One invocation a slice where neighbouring slices lie side by side, or are short; else a team whose loads coalesce.
  [[nodiscard]] int64_t chooseLanes(int64_t jobLength) const {
    if (stage_.kind == StageKind::Fold || stage_.kind == StageKind::Scatter) return 1;
    if (stage_.kind == StageKind::Map) return groupSize;
    const bool strided = std::ranges::none_of(stage_.instructions, [](const Instruction& instruction) {
      return instruction.primitive == Primitive::Input && instruction.access->positionStrides.back() == 1;
    });
    const int64_t loops = jobLength * stage_.passes();
    if (loops <= loopAllowance &&
        (jobLength <= 32 ||
         (strided && stage_.slices() * (hardware_ ? divideUp(stage_.length(), jobLength) : 1) >= 1024)))
      return 1;
    const int64_t lanes = hardware_ && jobLength >= 4 * groupSize ? groupSize : std::max(device_.subgroupSize, 1);
    if (loops / lanes <= loopAllowance) return lanes;
    if (loops / groupSize > loopAllowance) throw Error("the formula has too many reductions in a row for one shader");
    return groupSize;
  }

  std::string slices() {
    kernel_.length = kernel_.partLength = stage_.length();
    if (stage_.kind == StageKind::Fold || stage_.kind == StageKind::Scatter)
      kernel_.partLength = std::min(kernel_.length, loopAllowance);
    int64_t jobLength = stage_.kind == StageKind::Segments ? stage_.segment : kernel_.partLength;
    if (stage_.kind == StageKind::Map) jobLength = groupSize * (hardware_ ? 4 : 32);
    const int64_t lanes = chooseLanes(jobLength);
    const int64_t jobs = stage_.slices() * divideUp(kernel_.partLength, jobLength);
    kernel_.groups = lanes == 1 ? divideUp(jobs, groupSize) : jobs;
    kernel_.groupThreads = lanes == 1 ? groupSize : lanes;
    kernel_.groupWork = jobLength * (lanes == 1 ? std::min(jobs, groupSize) : 1);
    kernel_.parameters = {static_cast<uint32_t>(stage_.slices()), static_cast<uint32_t>(jobLength)};

    const int64_t turns = dividePasses(jobLength, lanes);
    for (const int index : passes_.held) line("{} held{}[TURNS];", glslType(stage_.instructions[index].dtype), index);
    coordinates("slice", stage_.sliceExtents);
    for (int pass = 0; pass < stage_.passes(); ++pass) {
      std::vector<int> reductions;
      for (int index = 0; index < std::ssize(stage_.instructions); ++index) {
        const Instruction& instruction = stage_.instructions[index];
        const bool reduces = familyOf(instruction.primitive) == Family::Reduction;
        if (reduces && instruction.pass == pass + 1) reductions.push_back(index);
        if (!reduces && instruction.perSlice && instruction.pass == pass) define(index);
      }
      reductions.empty() ? lastPass(pass) : reductionPass(pass, reductions);
    }
    return fmt::format(
        "#define LANES {}\n#define GROUP_SIZE {}\n#define SHUFFLES {:d}\n#define ONE_SUBGROUP {:d}\n#define TURNS "
        "{}\n{}",
        lanes, groupSize, device_.canShuffle, !hardware_ && lanes == device_.subgroupSize, turns,
        embeddedText("shaders/slices.glsl"));
  }

  std::string matmul() {
    for (const int64_t extent : stage_.matrix) number(extent);
    kernel_.groups = stage_.slices() * divideUp(stage_.matrix[0], 32) * divideUp(stage_.matrix[1], 32);
    kernel_.length = stage_.matrix[2];
    kernel_.partLength = std::min<int64_t>(kernel_.length, 8192);
    kernel_.groupThreads = 64;
    kernel_.groupWork = 64 * kernel_.partLength;
    coordinates("slice", stage_.sliceExtents);
    const auto matrix = [&](std::string_view which, const Access& access) {
      line("uvec2 {0} = {1}; int {0}Start = {2};", which, address(access.buffer), offset(access, true));
    };
    matrix("a", *stage_.instructions[0].access);
    matrix("b", *stage_.instructions[1].access);
    matrix("result", stage_.stores[0].access);
    const DType dtype = stage_.instructions[0].dtype;
    return fmt::format("#define Number {}\n#define Quad {}\n#define LOAD load_{}\n{}", glslType(dtype),
                       dtype == DType::F64 ? "dvec4" : "vec4", nameOf(dtype), embeddedText("shaders/matmul.glsl"));
  }

  const Plan& plan_;
  const Stage& stage_;
  const DeviceInfo& device_;
  Math math_;
  bool hardware_;
  GpuKernel kernel_;
  Passes passes_;
  std::string declarations_;
  std::string uniforms_;  // read once, ahead of the loops
  std::string body_;
  size_t depth_ = 1;
};

}  // namespace

GpuKernel generateKernel(const Plan& plan, const Stage& stage, const DeviceInfo& device, const VulkanOptions& options) {
  return Generator(plan, stage, device, options).generate();
}

}  // namespace ulp
