#pragma once

#include <variant>

#include "engine/io/integer_type.hpp"
#include "engine/tensor/file.hpp"
#include "engine/tensor/tensor.hpp"

namespace ulp {

struct LoadedTensor {
  Tensor tensor;
  std::string note;       ///< what was assumed, if anything
  bool fromText = false;  ///< so it has no dtype of its own
  bool opaque = false;    ///< the file gives only the size of an element, so the dtype is assumed
  std::optional<IntegerType> integers;
  std::optional<std::filesystem::path> shard;  ///< the file that holds it, if the one that was opened is an index
};

/// One of the tensors in a file of several.
struct TensorEntry {
  std::string name;
  std::string description;  ///< "f32 [64, 256]"
};

/// How a binary file holds one element.
struct Encoding {
  std::variant<DType, IntegerType> type;
  bool bigEndian = false;

  /// A float dtype, bool or an integer type, in any letter case.
  static std::optional<Encoding> named(std::string_view name);
  [[nodiscard]] std::string name() const;
  [[nodiscard]] int bytes() const;
  [[nodiscard]] std::string describe(const Shape& shape) const;
};

/// Row-major. Integers come back as i32, or as f64 if they do not fit.
LoadedTensor readElements(ByteSource& source, const Encoding& encoding, const Shape& shape);

/// Row-major and little-endian.
void writeElements(const ByteSink& sink, const Tensor& tensor);

/// Likewise. Throws if a value is not one of `type`.
void writeIntegers(const ByteSink& sink, const Tensor& tensor, IntegerType type);

}  // namespace ulp
