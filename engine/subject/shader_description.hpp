#pragma once

#include <memory>

#include "engine/recipe/op.hpp"
#include "engine/tensor/file_stamp.hpp"
#include "engine/tensor/layout.hpp"
#include "engine/vulkan/user_shader.hpp"

namespace ulp {

/// How to run a user's shader, as its small TOML file says. docs/check.md explains the keys.
struct ShaderDescription {
  /// "u32: rows, columns", or "address: x".
  struct Typed {
    std::string text;
    std::string type;
    Syntax formula;
  };
  struct Dispatch {
    UserShader shader;
    std::vector<std::string> bindings;
    std::vector<Typed> push;
    std::map<uint32_t, Typed> specialization;
    std::vector<Typed> groups;
  };

  std::vector<Dispatch> dispatches;
  std::map<std::string, Typed> scratch;  ///< the formula counts elements
  int64_t longest = maxElements;

  /// Of the tensors that it binds or takes the address of.
  [[nodiscard]] std::set<std::string> tensorNames() const;
};

/// It is read and compiled again only when one of its files has changed. Throws an Error that names the mistake.
std::shared_ptr<const ShaderDescription> describedShader(const std::filesystem::path& path);

using FileStamps = std::map<std::filesystem::path, std::optional<FileStamp>>;

/// As they are now, of every file that was read for it the last time, whether or not that went well.
FileStamps stampsBehind(const std::filesystem::path& path);

/// A description for `op` from what the shader says of itself, with a ? wherever the user must fill something in.
std::string draftDescription(const std::filesystem::path& shader, const Op& op);

}  // namespace ulp
