#include "engine/vulkan/user_shader.hpp"

#include <glslang/Public/ResourceLimits.h>
#include <glslang/Public/ShaderLang.h>
#include <glslang/SPIRV/GlslangToSpv.h>

#include <cstring>
#include <deque>
#include <spirv-tools/libspirv.hpp>

#include "engine/tensor/embedded.hpp"
#include "engine/tensor/file.hpp"
#include "engine/tensor/text.hpp"
#include "engine/vulkan/reflection.hpp"

namespace ulp {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view spirvMagic = "\x03\x02\x23\x07";
constexpr size_t deepestInclude = 64;

/// Without the byte order mark that some editors add, and glslang refuses.
std::string contentOf(const fs::path& path) {
  const std::string bytes = InputFile(path).rest();
  return bytes.substr(bytes.starts_with("\uFEFF") ? 3 : 0);
}

class Includer : public glslang::TShader::Includer {
 public:
  Includer(const ShaderSource& source, std::set<fs::path>& files) : source_(source), files_(files) {}

  IncludeResult* includeLocal(const char* name, const char* from, size_t depth) override {
    return find(name, {fs::path(from).parent_path()}, depth);
  }
  IncludeResult* includeSystem(const char* name, const char* /*from*/, size_t depth) override {
    return find(name, source_.includeFolders, depth);
  }
  void releaseInclude(IncludeResult* /*result*/) override {}

 private:
  IncludeResult* find(const char* name, const std::vector<fs::path>& folders, size_t depth) {
    for (const fs::path& folder : folders) {
      const fs::path path = *files_.insert(folder / name).first;
      if (std::error_code absent; depth > deepestInclude || !fs::is_regular_file(path, absent)) continue;
      const std::string& text = texts_.emplace_back(contentOf(path));
      return &results_.emplace_back(path.string(), text.data(), text.size(), nullptr);
    }
    return nullptr;
  }

  const ShaderSource& source_;
  std::set<fs::path>& files_;
  std::deque<std::string> texts_;
  std::deque<IncludeResult> results_;
};

/// glslang's first complaint, from which the others usually follow.
std::string firstErrorIn(const std::string& log, const fs::path& folder) {
  constexpr std::string_view mark = "ERROR: ";
  for (const std::string_view line : split(log, '\n')) {
    if (line.starts_with(mark))
      return replaced(std::string(trimmed(line.substr(mark.size()))), (folder / "").string(), "");
  }
  return excerpt(log);
}

std::vector<uint32_t> compiled(const ShaderSource& source, const std::string& text, std::set<fs::path>& files,
                               const std::string& more = "") {
  [[maybe_unused]] static const bool ready = glslang::InitializeProcess();
  std::string preamble = "#extension GL_GOOGLE_include_directive : enable\n";  // as glslc has it
  preamble += more;
  for (const auto& [name, value] : source.defines) preamble += fmt::format("#define {} {}\n", name, value);
  glslang::TShader shader(EShLangCompute);
  const char* start = text.c_str();
  const char* name = source.path.c_str();
  shader.setStringsWithLengthsAndNames(&start, nullptr, &name, 1);
  shader.setPreamble(preamble.c_str());
  shader.setEnvInput(glslang::EShSourceGlsl, EShLangCompute, glslang::EShClientVulkan, 100);
  shader.setEnvClient(glslang::EShClientVulkan, glslang::EShTargetVulkan_1_2);
  shader.setEnvTarget(glslang::EShTargetSpv, glslang::EShTargetSpv_1_5);
  const auto rules = static_cast<EShMessages>(EShMsgSpvRules | EShMsgVulkanRules);
  Includer includer(source, files);
  glslang::TProgram program;
  program.addShader(&shader);
  if (!shader.parse(GetDefaultResources(), 450, false, rules, includer) || !program.link(rules))
    throw Error("{}", firstErrorIn(std::string(shader.getInfoLog()) + program.getInfoLog(), source.path.parent_path()));
  std::vector<uint32_t> code;
  glslang::GlslangToSpv(*program.getIntermediate(EShLangCompute), code);
  return code;
}

std::vector<uint32_t> validated(const std::string& bytes) {
  std::vector<uint32_t> code(bytes.size() / sizeof(uint32_t));
  std::memcpy(code.data(), bytes.data(), code.size() * sizeof(uint32_t));
  std::string complaint;
  spvtools::SpirvTools tools(SPV_ENV_VULKAN_1_2);
  tools.SetMessageConsumer(
      [&](auto /*level*/, auto /*source*/, auto /*position*/, const char* message) { complaint = message; });
  spvtools::ValidatorOptions options;
  options.SetScalarBlockLayout(true);
  if (!tools.Validate(code.data(), code.size(), options))
    throw Error("it is not valid SPIR-V for Vulkan 1.2: {}", excerpt(complaint));
  return code;
}

}  // namespace

UserShader loadShader(const ShaderSource& source, std::set<fs::path>& files) {
  files.insert(source.path);
  const std::string name = source.path.filename().string();
  try {
    const std::string bytes = contentOf(source.path);
    if (bytes.starts_with(spirvMagic)) return reflect(validated(bytes));
    UserShader shader = reflect(compiled(source, bytes, files));
    const std::string watch = replaced(std::string(embeddedText("shaders/loop_watch.glsl")), "$BINDING",
                                       std::to_string(shader.bindingOfWatch()));
    shader.watchedCode = compiled(source, bytes + "\n" + watch, files, "#define main ulpscope_main\n");
    return shader;
  } catch (const Error& error) {
    throw Error("{}{}", std::string_view(error.what()).starts_with(name) ? "" : name + ": ", error.what());
  }
}

}  // namespace ulp
