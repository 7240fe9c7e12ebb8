#pragma once

#include "engine/io/elements.hpp"

namespace ulp {

/// One of the numbers of ONNX's TensorProto.DataType. Throws if we have no such type.
Encoding onnxEncoding(int64_t dataType);

/// A serialised TensorProto, as ONNX's test data and `onnx.save_tensor` have it.
LoadedTensor readTensorProto(std::string_view bytes);

}  // namespace ulp
