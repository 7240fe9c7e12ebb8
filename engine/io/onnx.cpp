#include "engine/io/onnx.hpp"

#include "engine/io/protobuf.hpp"

namespace ulp {
namespace {

/// As onnx.proto numbers them.
enum TensorField : uint8_t {
  Dims = 1,
  DataType = 2,
  FloatData = 4,
  Int32Data = 5,
  Int64Data = 7,
  RawData = 9,
  DoubleData = 10,
  Uint64Data = 11,
  ExternalData = 13,
};

const std::map<int64_t, std::string_view> onnxTypes{
    {1, "f32"},   {2, "u8"},    {3, "i8"},        {4, "u16"},   {5, "i16"},       {6, "i32"},
    {7, "i64"},   {9, "bool"},  {10, "f16"},      {11, "f64"},  {12, "u32"},      {13, "u64"},
    {16, "bf16"}, {17, "e4m3"}, {18, "e4m3fnuz"}, {19, "e5m2"}, {20, "e5m2fnuz"}, {24, "e8m0"}};

class BytesInMemory : public ByteSource {
 public:
  explicit BytesInMemory(std::string bytes) : bytes_(std::move(bytes)) { left_ = std::ssize(bytes_); }

 private:
  int64_t readSome(void* into, int64_t count) override {
    return static_cast<int64_t>(bytes_.copy(static_cast<char*>(into), count, bytes_.size() - left_));
  }

  std::string bytes_;
};

/// Little-endian, from whichever field holds them. Narrow floats lie in the integer fields as their bits.
std::string elementBytes(const ProtobufMessage& tensor, int width) {
  std::string bytes = tensor.bytes(RawData) + tensor.bytes(FloatData) + tensor.bytes(DoubleData);
  for (const TensorField field : {Int32Data, Int64Data, Uint64Data}) {
    for (const int64_t value : tensor.integers(field)) bytes.append(reinterpret_cast<const char*>(&value), width);
  }
  return bytes;
}

}  // namespace

Encoding onnxEncoding(int64_t dataType) {
  if (!onnxTypes.contains(dataType)) throw Error("ONNX's data type {} is not one of ours", dataType);
  return *Encoding::named(onnxTypes.at(dataType));
}

LoadedTensor readTensorProto(std::string_view bytes) {
  const ProtobufMessage tensor(bytes);
  const std::vector<std::string_view> type = tensor.items(DataType);
  if (type.size() != 1 || type[0].size() != 1)
    throw Error("the file is truncated, or is no ONNX TensorProto; save one tensor with onnx.save_tensor");
  if (!tensor.items(ExternalData).empty()) throw Error("its values lie in another file; open that as raw bytes");
  const Encoding encoding = onnxEncoding(type[0][0]);
  const Shape shape = tensor.integers(Dims);
  BytesInMemory elements(elementBytes(tensor, encoding.bytes()));
  LoadedTensor loaded = readElements(elements, encoding, shape);
  if (elements.left() > 0) throw Error("it holds more values than {} has", encoding.describe(shape));
  return loaded;
}

}  // namespace ulp
