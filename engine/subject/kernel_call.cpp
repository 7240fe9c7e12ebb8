#include "engine/subject/kernel_call.hpp"

#include <bit>
#include <ranges>

#include "engine/cpu/executor.hpp"
#include "engine/graph/build.hpp"
#include "engine/tensor/room.hpp"
#include "engine/vulkan/launch.hpp"

namespace ulp {
namespace {

constexpr size_t guardBytes = Launch::guardBytes;
constexpr char poison = '\xff';

/// Around an input it is a NaN in f16, bf16, f32 and f64, as the poison is, so that a stray read shows too. Elsewhere
/// it is a modest number, which no stray write of such a NaN and no addition leaves as it was.
const std::string& guardFor(bool isInput) {
  const auto repeated = [](std::string_view pair) {
    return std::views::repeat(pair, guardBytes / 2) | std::views::join | std::ranges::to<std::string>();
  };
  static const std::array guards{repeated("<<"), repeated("\xfe\x7f")};
  return guards.at(isInput ? 1 : 0);
}

std::string guarded(size_t bytes, bool isInput = false) {
  checkMemory(static_cast<int64_t>(bytes));
  return guardFor(isInput) + std::string(bytes, poison) + guardFor(isInput);
}

std::string_view inside(const std::string& bytes) {
  return std::string_view(bytes).substr(guardBytes, bytes.size() - 2 * guardBytes);
}

/// With these, (mulhi(n, multiplier) + n) >> shift is n / divisor for any 32-bit n.
uint64_t shiftFor(uint64_t divisor) { return std::bit_width(divisor - 1); }
uint64_t multiplierFor(uint64_t divisor) {
  return (((uint64_t{1} << shiftFor(divisor)) - divisor) << 32U) / divisor + 1;
}

Function ofDivisor(uint64_t (*function)(uint64_t)) {
  return [=](const Values& arguments, const Context& context) -> Value {
    if (arguments.size() != 1 || arguments[0].integer() < 1 || arguments[0].integer() > maxElements)
      throw Error("a divisor is one whole number from 1");
    return constant(static_cast<double>(function(arguments[0].integer())), context.dtype);
  };
}

}  // namespace

KernelCall::KernelCall(const Problem& problem, const Reference& reference)
    : problem_(problem),
      reference_(reference),
      columns_(sizeOf(extentsOn(problem.first().shape(), problem.sliceAxes(problem.first().rank())))) {
  const Axes axes = problem.resolvedAxes();
  if (!axes.empty() && axes[0] != problem.first().rank() - std::ssize(axes))
    throw Error("a kernel of yours is run along the last axes only");
}

std::vector<double> KernelCall::numbers(const Syntax& formula) const {
  if (!program_) {
    program_ = compileInF64(problem_, reference_.storage());
    program_->scope["rows"] = constant(static_cast<double>(rows()), DType::F64);
    program_->scope["columns"] = constant(static_cast<double>(columns_), DType::F64);
    program_->scope["division_multiplier"] = ofDivisor(multiplierFor);
    program_->scope["division_shift"] = ofDivisor(shiftFor);
  }
  return interpret(formula, program_->scope, program_->context).items() | std::views::transform(&Value::number) |
         std::ranges::to<std::vector>();
}

double KernelCall::number(const std::string& formula) const { return numbers(parseExpression(formula)).at(0); }

uint32_t KernelCall::bufferFor(const std::string& name) {
  if (const auto known = std::ranges::find(buffers_, name, &Buffer::name); known != buffers_.end())
    return known - buffers_.begin();
  const auto& outputs = reference_.outputs();
  if (const auto output = std::ranges::find(outputs, name, &Reference::Output::name); output != outputs.end()) {
    buffers_.push_back({name,
                        output->storage,
                        guarded(sizeOf(output->shape) * bytesOf(output->storage)),
                        {},
                        output - outputs.begin()});
  } else if (has(name)) {
    Tensor tensor = problem_.inputs.at(name);
    if (name == seedName) tensor = tensor.viewed(tensor.layout().broadcast(outputs[0].shape));
    tensor = (isFloatInput(problem_, name) ? tensor : converted(tensor, DType::Index)).copy();
    Buffer& buffer =
        buffers_.emplace_back(name, tensor.dtype(), guarded(tensor.size() * bytesOf(tensor.dtype()), true), tensor);
    std::copy_n(reinterpret_cast<const char*>(tensor.storage()), inside(buffer.bytes).size(),
                buffer.bytes.data() + guardBytes);
  } else {
    throw Error("there is no tensor '{}'; there is {}, {}", excerpt(name), joined(std::views::keys(problem_.inputs)),
                joined(outputs, ", ", [](const auto& other) { return other.name; }));
  }
  return buffers_.size() - 1;
}

void KernelCall::addScratch(const std::string& name, size_t bytes) {
  buffers_.push_back({name, DType::F32, guarded(bytes)});
}

void* KernelCall::dataOf(const std::string& name, size_t elementBytes) {
  Buffer& buffer = buffers_[bufferFor(name)];
  if (std::cmp_not_equal(elementBytes, bytesOf(buffer.dtype)))
    throw Error("{} holds {}, which is not of {} bytes", name, nameOf(buffer.dtype), elementBytes);
  return buffer.bytes.data() + guardBytes;
}

std::vector<std::string> KernelCall::contents() const {
  return buffers_ | std::views::transform(&Buffer::bytes) | std::ranges::to<std::vector>();
}

void KernelCall::replaceContents(std::vector<std::string> contents) {
  for (auto [buffer, bytes] : std::views::zip(buffers_, contents)) buffer.bytes = std::move(bytes);
}

std::optional<Misconduct> KernelCall::misconductIn(const Buffer& buffer) const {
  using Kind = Misconduct::Kind;
  const int64_t width = bytesOf(buffer.dtype);
  const std::string& guard = guardFor(static_cast<bool>(buffer.input));
  const std::string_view values = inside(buffer.bytes);
  const std::string name = buffer.name.empty() ? "a binding that is said to be unused" : buffer.name;
  if (!buffer.bytes.starts_with(guard))
    return Misconduct{Kind::StrayWrite, fmt::format("It writes before the start of {}.", name)};
  if (!buffer.bytes.ends_with(guard)) {
    const auto last =
        std::ranges::mismatch(std::views::reverse(guard), std::views::reverse(buffer.bytes)).in1.base() - guard.begin();
    return Misconduct{Kind::StrayWrite, fmt::format("It writes past the end of {}, by {}.", name,
                                                    counted(divideUp(last, width), "element"))};
  }
  if (buffer.input) {
    const std::string_view before(reinterpret_cast<const char*>(buffer.input.storage()), values.size());
    if (values == before) return std::nullopt;
    const int64_t element = (std::ranges::mismatch(values, before).in1 - values.begin()) / width;
    return Misconduct{Kind::ChangedInput, fmt::format("It changes its input, first at {}{}.", name,
                                                      describe(unravel(element, buffer.input.shape())))};
  }
  if (!buffer.output) return std::nullopt;
  const Shape& shape = reference_.outputs()[*buffer.output].shape;
  const std::string untouched(width, poison);
  auto unwritten = std::views::iota(int64_t{0}, sizeOf(shape)) | std::views::filter([&](int64_t element) {
                     return values[element * width] == poison && values.substr(element * width, width) == untouched;
                   });
  // In one byte, the poison is a value like any other.
  if (width == 1 || unwritten.empty()) return std::nullopt;
  return Misconduct{
      Kind::Unwritten,
      fmt::format("It leaves {} of {} of {} unwritten, or reads them before it writes; the first is {}{}.",
                  withThousands(std::ranges::distance(unwritten)), counted(sizeOf(shape), "element"), name, name,
                  describe(unravel(unwritten.front(), shape)))};
}

void KernelCall::collect(Answer& answer) const {
  for (const Buffer& buffer : buffers_) {
    if (!answer.misconduct) answer.misconduct = misconductIn(buffer);
    if (!buffer.output) continue;
    const Tensor& tensor = answer.outputs[*buffer.output] =
        Tensor(buffer.dtype, reference_.outputs()[*buffer.output].shape);
    inside(buffer.bytes).copy(reinterpret_cast<char*>(tensor.storage()), std::string_view::npos);
  }
  if (std::ranges::none_of(buffers_, [](const Buffer& buffer) { return buffer.output.has_value(); }))
    throw Error("the kernel is given no output, such as y");
}

}  // namespace ulp
