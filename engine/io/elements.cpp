#include "engine/io/elements.hpp"

#include <cmath>
#include <cstring>

#include "engine/cpu/executor.hpp"

namespace ulp {
namespace {

LoadedTensor fromIntegers(const std::byte* data, const Shape& shape, IntegerType type) {
  const Tensor wide(DType::F64, shape);
  auto* values = reinterpret_cast<double*>(wide.storage());
  const int spare = 64 - 8 * type.bytes;
  double largest = 0;
  for (int64_t element = 0; element < wide.storageSize(); ++element) {
    uint64_t bits = 0;
    std::memcpy(&bits, data + element * type.bytes, type.bytes);
    values[element] =
        type.isSigned ? static_cast<double>(static_cast<int64_t>(bits << spare) >> spare) : static_cast<double>(bits);
    largest = std::max(largest, std::abs(values[element]));
  }
  if (largest >= 0x1p53) return {wide, type.name() + " with values of 2^53 or more, rounded to f64"};
  return {.tensor = largest <= formatOf(DType::Index).largest ? converted(wide, DType::Index) : wide, .integers = type};
}

}  // namespace

std::optional<Encoding> Encoding::named(std::string_view name) {
  const std::string word = lowerCase(name);
  if (const auto dtype = floatNames.find(word)) return Encoding{*dtype};
  for (const DType dtype : {DType::Bool, DType::Index}) {
    if (word == nameOf(dtype)) return Encoding{dtype};
  }
  if (const auto integers = IntegerType::named(word)) return Encoding{*integers};
  return std::nullopt;
}

std::string Encoding::name() const {
  const auto* dtype = std::get_if<DType>(&type);
  return dtype != nullptr ? std::string(nameOf(*dtype)) : std::get<IntegerType>(type).name();
}

int Encoding::bytes() const {
  const auto* dtype = std::get_if<DType>(&type);
  return dtype != nullptr ? bytesOf(*dtype) : std::get<IntegerType>(type).bytes;
}

std::string Encoding::describe(const Shape& shape) const { return name() + " " + ulp::describe(shape); }

LoadedTensor readElements(ByteSource& source, const Encoding& encoding, const Shape& shape) {
  checkLimits(shape);
  const int width = encoding.bytes();
  const int64_t bytes = sizeOf(shape) * width;
  if (source.left() < bytes) {
    throw Error("the file is truncated: shape {} needs {} of data, and it has {}", describe(shape),
                counted(bytes, "byte"), withThousands(source.left()));
  }
  const auto* dtype = std::get_if<DType>(&encoding.type);
  // A file may hold bits that a padded format lacks.
  const bool isPadded = dtype != nullptr && formatOf(*dtype).packing == Packing::Padded;
  const Tensor tensor = dtype != nullptr ? Tensor(isPadded ? DType::F32 : *dtype, shape) : Tensor();
  const Memory integers = allocate(tensor ? 0 : bytes);
  std::byte* data = tensor ? tensor.storage() : integers.get();
  source.read(data, bytes);
  for (int64_t at = 0; encoding.bigEndian && at < bytes; at += width) std::reverse(data + at, data + at + width);
  if (!tensor) return fromIntegers(data, shape, std::get<IntegerType>(encoding.type));
  return {.tensor = converted(tensor, *dtype), .integers = IntegerType::named(encoding.name())};
}

void writeElements(const ByteSink& sink, const Tensor& tensor) {
  const Tensor plain = tensor.layout().isRowMajor() ? tensor : tensor.copy();
  sink({reinterpret_cast<const char*>(plain.address(0)), static_cast<size_t>(plain.size() * bytesOf(plain.dtype()))});
}

void writeIntegers(const ByteSink& sink, const Tensor& tensor, IntegerType type) {
  const double end = powerOfTwo(8 * type.bytes - (type.isSigned ? 1 : 0));
  std::string bytes;
  for (int64_t element = 0, count = tensor.size(); element < count; ++element) {
    const double value = tensor.at(element);
    if (value != std::trunc(value) || value >= end || value < (type.isSigned ? -end : 0))
      throw Error("{} is no value of {}", value, type.name());
    const uint64_t bits = value < 0 ? -static_cast<uint64_t>(-value) : static_cast<uint64_t>(value);
    bytes.append(reinterpret_cast<const char*>(&bits), type.bytes);
    if (bytes.size() > 65536 || element + 1 == count) sink(std::exchange(bytes, {}));
  }
}

}  // namespace ulp
