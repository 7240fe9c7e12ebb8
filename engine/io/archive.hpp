#pragma once

#include <map>

#include "engine/io/elements.hpp"

namespace ulp {

/// A file of several named tensors. Opening one reads its table of contents only.
class Archive {
 public:
  Archive() = default;
  Archive(const Archive&) = delete;
  Archive& operator=(const Archive&) = delete;
  virtual ~Archive() = default;

  [[nodiscard]] virtual std::vector<std::string> names() const = 0;
  /// These take one of `names`.
  virtual std::string describe(const std::string& name) = 0;
  virtual LoadedTensor read(const std::string& name) = 0;

  std::map<std::string, std::string> metadata;
};

/// Tells the format from the contents. Null for a file of one tensor.
std::unique_ptr<Archive> openArchive(const std::filesystem::path& path);

std::unique_ptr<Archive> openNpz(const std::filesystem::path& path);
std::unique_ptr<Archive> openSafetensors(const std::filesystem::path& path);
/// Quantised tensors come back as f32.
std::unique_ptr<Archive> openGguf(const std::filesystem::path& path);
/// An object of nested lists, in JSON as Python writes it, with NaN and Infinity. Or the index of a sharded
/// checkpoint, whose shards lie in `folder`.
std::unique_ptr<Archive> openJsonObject(std::string_view text, const std::filesystem::path& folder);

void writeSafetensors(const std::filesystem::path& path, const std::map<std::string, Tensor>& tensors,
                      const std::map<std::string, std::string>& metadata);

inline Error pickleRefusal() {
  return Error(
      "this is a pickle, which could run code and so is never loaded; save the tensor with "
      "safetensors.torch.save_file({{\"x\": t.contiguous()}}, \"x.safetensors\") or numpy.save(\"x.npy\", "
      "t.detach().cpu().numpy())");
}

}  // namespace ulp
