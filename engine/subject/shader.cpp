#include <cstring>
#include <ranges>

#include "engine/io/elements.hpp"
#include "engine/subject/foreign.hpp"
#include "engine/subject/kernel_call.hpp"
#include "engine/subject/shader_description.hpp"
#include "engine/subject/shader_process.hpp"

namespace ulp {
namespace {

using Typed = ShaderDescription::Typed;

constexpr size_t unusedBytes = 16;
constexpr int64_t smallInput = 1024;  // in elements; no sound shader loops for long over so few

template <class Work>
auto about(const Typed& entry, Work work) {
  try {
    return work();
  } catch (const Error& error) {
    throw Error("\"{}\": {}", excerpt(entry.text), replaced(error.what(), "line 1, ", ""));
  }
}

Encoding encodingOf(const Typed& entry) {
  const auto encoding = Encoding::named(entry.type);
  if (!encoding) throw Error("{} is no type; choose one such as u32, i32, f32 or address", excerpt(entry.type));
  return *encoding;
}

/// The bytes of each value of the entry.
std::vector<std::string> valuesOf(const Typed& entry, const KernelCall& call) {
  return about(entry, [&] {
    std::vector<std::string> values;
    const Encoding encoding = encodingOf(entry);
    for (const double number : call.numbers(entry.formula)) {
      const ByteSink sink = [&bytes = values.emplace_back()](std::string_view more) { bytes += more; };
      const auto* integers = std::get_if<IntegerType>(&encoding.type);
      integers != nullptr ? writeIntegers(sink, Tensor(DType::F64, {}, {number}), *integers)
                          : writeElements(sink, Tensor(std::get<DType>(encoding.type), {}, {number}));
    }
    return values;
  });
}

uint32_t wordOf(const Typed& entry, const KernelCall& call) {
  const std::vector<std::string> values = valuesOf(entry, call);
  if (values.size() != 1 || values[0].size() > sizeof(uint32_t))
    throw Error("\"{}\" must be one value of at most 32 bits", excerpt(entry.text));
  uint32_t word = 0;
  std::memcpy(&word, values[0].data(), values[0].size());
  return word;
}

/// Each value goes to the next place that its own size divides, as in GLSL.
void addPushConstants(Launch::Dispatch& launch, const ShaderDescription::Dispatch& dispatch, KernelCall& call) {
  std::map<size_t, std::string> types;
  const auto append = [&](const std::string& bytes, const std::string& type) {
    launch.push.resize(divideUp(std::ssize(launch.push), std::ssize(bytes)) * bytes.size());
    types[launch.push.size()] = type;
    launch.push += bytes;
  };
  for (const Typed& entry : dispatch.push) {
    if (entry.type != "address") {
      for (const std::string& bytes : valuesOf(entry, call)) append(bytes, entry.type);
      continue;
    }
    append(std::string(sizeof(uint64_t), 0), entry.type);
    launch.addresses.push_back(
        {static_cast<uint32_t>(launch.push.size() - sizeof(uint64_t)), call.bufferFor(entry.formula.text)});
  }
  for (const auto& [name, type, offset] : dispatch.shader.pushConstants) {
    if (!types.contains(offset)) throw Error("push has no value for {}, at byte {}", name, offset);
    if (!type.empty() && type.starts_with('f') != types[offset].starts_with('f'))
      throw Error("push gives {} as {}, but it is {}", name, types[offset], type);
  }
  launch.push.resize(divideUp(std::ssize(launch.push), 4) * 4);
}

/// The buffer of shaders/loop_watch.glsl.
std::string freshWatch() {
  constexpr char turns = 3;
  std::string bytes(2 * Launch::guardBytes + 2 * sizeof(uint32_t), 0);
  bytes[Launch::guardBytes] = turns;
  return bytes;
}

Launch launchOf(const ShaderDescription& description, KernelCall& call) {
  Launch launch;
  call.addScratch("", unusedBytes);
  for (const auto& [name, entry] : description.scratch) {
    const Typed count{entry.text, "u32", entry.formula};
    call.addScratch(name, size_t{wordOf(count, call)} * about(entry, [&] { return encodingOf(entry).bytes(); }));
  }
  for (const ShaderDescription::Dispatch& dispatch : description.dispatches) {
    const UserShader& shader = dispatch.shader;
    Launch::Dispatch& own =
        launch.dispatches.emplace_back(Launch::Dispatch{.code = shader.code,
                                                        .watchedCode = shader.watchedCode,
                                                        .capabilities = {std::from_range, shader.capabilities},
                                                        .groups = {1, 1, 1},
                                                        .asksLengths = shader.asksLengths});
    for (const uint32_t number : std::views::keys(shader.bindings))
      own.bindings.push_back({number, call.bufferFor(dispatch.bindings[number])});
    for (const auto& [number, entry] : dispatch.specialization)
      own.specialization.push_back({number, wordOf(entry, call)});
    for (auto [count, entry] : std::views::zip(own.groups, dispatch.groups)) count = wordOf(entry, call);
    addPushConstants(own, dispatch, call);
  }
  launch.buffers = call.contents();
  for (auto [own, dispatch] : std::views::zip(launch.dispatches, description.dispatches))
    own.bindings.push_back({dispatch.shader.bindingOfWatch(), static_cast<uint32_t>(launch.buffers.size())});
  launch.buffers.push_back(freshWatch());
  return launch;
}

class ShaderSubject : public Subject {
 public:
  ShaderSubject(std::string path, const Run& run)
      : path_(std::move(path)), device_(run.foreign()->device), declared_(run.arithmetic) {}

  Answer run(const Problem& problem, const Reference& reference, const std::stop_token& stop) override {
    const auto description = describedShader(path_);
    KernelCall call(problem, reference);
    if (call.columns() > description->longest)
      throw Error("slices of {} are past the {} that the shader claims to handle", call.columns(),
                  description->longest);
    Launch launch;
    try {
      launch = launchOf(*description, call);
    } catch (const Error& error) {
      throw Error("{}: {}", std::filesystem::path(path_).filename().string(), error.what());
    }
    launch.device = device_.value_or(0);
    Answer answer = blankAnswer(reference, declared_);
    auto outcome = launchApart(launch, stop);
    if (!outcome) {
      answer.misconduct = outcome.error();
      return answer;
    }
    if (outcome->buffers.back() != freshWatch()) {
      if (problem.first().size() > smallInput)
        throw Error("a software device ends an invocation's loops after 65,535 turns, and this input takes more");
      answer.misconduct = Misconduct{Misconduct::Kind::Hang, "It hangs: its loops had not ended after 65,535 turns."};
    }
    answer.device = outcome->device;
    answer.computeMs = outcome->ms;
    call.replaceContents(std::move(outcome->buffers));
    call.collect(answer);
    return answer;
  }

  [[nodiscard]] Remit remit() const override {
    const auto description = describedShader(path_);
    return {description->tensorNames(), description->longest};
  }

 private:
  std::string path_;
  std::optional<int> device_;
  Arithmetic declared_;
};

}  // namespace

std::unique_ptr<Subject> makeSubject(const Foreign::Shader& shader, const Run& run) {
  return std::make_unique<ShaderSubject>(shader.path, run);
}

}  // namespace ulp
