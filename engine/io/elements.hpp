#pragma once

#include "engine/tensor/file.hpp"
#include "engine/tensor/tensor.hpp"

namespace ulp {

struct LoadedTensor {
  Tensor tensor;
  std::string note;       ///< what was assumed, if anything
  bool fromText = false;  ///< so it has no dtype of its own
};

/// One of the tensors in a file of several.
struct TensorEntry {
  std::string name;
  std::string description;  ///< "f32 [64, 256]"
};

/// How a binary file holds one element.
struct Encoding {
  std::optional<DType> dtype;  ///< none for an integer that needs converting
  int bytes = 0;
  bool isSigned = true;
  bool bigEndian = false;

  static Encoding of(DType dtype) { return {dtype, bytesOf(dtype)}; }
  [[nodiscard]] std::string describe(const Shape& shape) const;
};

/// Row-major. Integers come back as i32, or as f64 if they do not fit.
Tensor readElements(ByteSource& source, const Encoding& encoding, const Shape& shape);

/// Row-major and little-endian.
void writeElements(const ByteSink& sink, const Tensor& tensor);

}  // namespace ulp
