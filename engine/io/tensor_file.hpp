#pragma once

#include "engine/io/elements.hpp"

namespace ulp {

/// What a file of named tensors holds; nothing for a file of one. Reads no values from a binary file.
std::vector<TensorEntry> listTensors(const std::filesystem::path& path);

/// Tells the format from the contents. `part` names one tensor of several, or says how to read raw bytes:
/// `f16[64,256]`. A dtype at its end says what NumPy's opaque bytes are: `e5m2` or `scores:e5m2`.
LoadedTensor readTensor(const std::filesystem::path& path, const std::string& part = {});

/// Whether the file is binary and in no format that says its dtype and shape.
bool isRawFile(const std::filesystem::path& path);

/// As .npy, .csv or .tsv, by the extension. With `integers`, a .npy file gets that type.
void writeTensor(const std::filesystem::path& path, const Tensor& tensor, std::optional<IntegerType> integers = {});

}  // namespace ulp
