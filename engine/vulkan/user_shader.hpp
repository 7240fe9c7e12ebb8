#pragma once

#include <array>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace ulp {

/// A compute shader of the user's, and what it says of itself.
struct UserShader {
  struct Binding {
    std::string name;
    bool isReadOnly = false;
  };
  struct PushConstant {
    std::string name;
    std::string type;  ///< as a description spells it; empty for a vector, an array or a struct
    uint32_t offset = 0;
  };

  std::vector<uint32_t> code;
  /// Lavapipe ends an invocation's loops silently after 65,535 turns in all. This is the same shader with one more loop
  /// at its end, which finds that out. Its buffer holds the turns to take, and gets 1 after them if they were not
  /// taken. Empty for SPIR-V.
  std::vector<uint32_t> watchedCode;
  std::map<uint32_t, Binding> bindings;
  std::vector<PushConstant> pushConstants;
  std::map<uint32_t, std::string> specializations;   ///< their names, by number
  std::optional<std::array<uint32_t, 3>> workgroup;  ///< unless a specialization sets it
  std::set<uint32_t> capabilities;
  bool asksLengths = false;  ///< of its buffers

  [[nodiscard]] uint32_t bindingOfWatch() const { return bindings.empty() ? 0 : bindings.rbegin()->first + 1; }
};

struct ShaderSource {
  std::filesystem::path path;  ///< of GLSL, or of SPIR-V
  std::map<std::string, std::string> defines;
  std::vector<std::filesystem::path> includeFolders;
};

/// Adds each file that it reads to `files`, even if it then throws. A mistake in GLSL is named with its file and line.
UserShader loadShader(const ShaderSource& source, std::set<std::filesystem::path>& files);

}  // namespace ulp
