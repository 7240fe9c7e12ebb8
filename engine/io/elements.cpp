#include "engine/io/elements.hpp"

#include <cmath>
#include <cstring>

#include "engine/cpu/executor.hpp"

namespace ulp {
namespace {

Tensor fromIntegers(const std::byte* data, const Shape& shape, const Encoding& encoding) {
  const Tensor wide(DType::F64, shape);
  auto* values = reinterpret_cast<double*>(wide.storage());
  const int spare = 64 - 8 * encoding.bytes;
  bool fits = true;
  for (int64_t element = 0; element < wide.storageSize(); ++element) {
    uint64_t bits = 0;
    std::memcpy(&bits, data + element * encoding.bytes, encoding.bytes);
    values[element] = encoding.isSigned ? static_cast<double>(static_cast<int64_t>(bits << spare) >> spare)
                                        : static_cast<double>(bits);
    fits = fits && std::abs(values[element]) <= formatOf(DType::Index).largest;
  }
  return fits ? converted(wide, DType::Index) : wide;
}

}  // namespace

std::string Encoding::describe(const Shape& shape) const {
  return fmt::format("{} {}",
                     dtype ? std::string(nameOf(*dtype)) : fmt::format("{}{}", isSigned ? 'i' : 'u', 8 * bytes),
                     ulp::describe(shape));
}

Tensor readElements(ByteSource& source, const Encoding& encoding, const Shape& shape) {
  checkLimits(shape);
  const int64_t bytes = sizeOf(shape) * encoding.bytes;
  if (source.left() < bytes) {
    throw Error("the file is truncated: shape {} needs {} of data, and it has {}", describe(shape),
                counted(bytes, "byte"), withThousands(source.left()));
  }
  const Tensor tensor = encoding.dtype ? Tensor(*encoding.dtype, shape) : Tensor();
  const Memory integers = allocate(tensor ? 0 : bytes);
  std::byte* data = tensor ? tensor.storage() : integers.get();
  source.read(data, bytes);
  for (int64_t at = 0; encoding.bigEndian && at < bytes; at += encoding.bytes)
    std::reverse(data + at, data + at + encoding.bytes);
  return tensor ? tensor : fromIntegers(data, shape, encoding);
}

void writeElements(const ByteSink& sink, const Tensor& tensor) {
  const Tensor plain = tensor.layout().isRowMajor() ? tensor : tensor.copy();
  sink({reinterpret_cast<const char*>(plain.address(0)), static_cast<size_t>(plain.size() * bytesOf(plain.dtype()))});
}

}  // namespace ulp
