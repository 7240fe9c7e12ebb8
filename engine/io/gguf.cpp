#include <ranges>

#include "engine/io/archive.hpp"

namespace ulp {
namespace {

constexpr int64_t blockLength = 32;
constexpr int deepestArray = 8;

enum class Type : uint8_t { F32 = 0, F16 = 1, Q4 = 2, Q8 = 8, BF16 = 30, MxFp4 = 39 };

/// By ggml's numbers.
std::string nameOfType(uint32_t number) {
  static const std::vector<std::string_view> names = split(
      "f32 f16 q4_0 q4_1   q5_0 q5_1 q8_0 q8_1 q2_K q3_K q4_K q5_K q6_K q8_K iq2_xxs iq2_xs iq3_xxs iq1_s iq4_nl iq3_s "
      "iq2_s iq4_xs i8 i16 i32 i64 f64 iq1_m bf16    tq1_0 tq2_0    mxfp4",
      ' ');
  return number < names.size() && !names[number].empty() ? std::string(names[number])
                                                         : fmt::format("number {}", number);
}

/// Nothing for a type that we do not unpack.
std::optional<int64_t> bytesInBlock(uint32_t number) {
  static const std::map<uint32_t, int64_t> bytes{
      {std::to_underlying(Type::Q4), 18}, {std::to_underlying(Type::Q8), 34}, {std::to_underlying(Type::MxFp4), 17}};
  return bytes.contains(number) ? std::optional(bytes.at(number)) : std::nullopt;
}

/// A block is its scale, and then its codes. Those of 4 bits hold the first half in the low bits of each byte.
void unpack(Type type, const std::byte* block, float* values) {
  static const DType fp4 = floatNames.parse("e2m1");
  // Unlike OCP's e8m0, ggml's has no NaN.
  const double scale =
      type == Type::MxFp4 ? powerOfTwo(std::to_integer<int>(block[0]) - 127) : readElement(DType::F16, block);
  const std::byte* codes = block + (type == Type::MxFp4 ? 1 : 2);
  for (int64_t at = 0; at < blockLength; ++at) {
    const auto nibble = std::to_integer<uint8_t>(codes[at % 16] >> (at / 16 * 4)) & 0xFU;
    const double code =
        type == Type::Q8 ? std::to_integer<int8_t>(codes[at]) : (type == Type::Q4 ? nibble - 8.0 : decode(fp4, nibble));
    values[at] = static_cast<float>(code * scale);
  }
}

class Gguf : public Archive {
 public:
  explicit Gguf(const std::filesystem::path& path) : file_(path), size_(file_.left()) {
    if (file_.take(4) != "GGUF") throw Error("it does not start as GGUF does");
    if (const auto version = next<uint32_t>(); version != 2 && version != 3)
      throw Error("it is not little-endian GGUF of version 2 or 3");
    const int64_t tensors = count();
    int64_t alignment = 32;
    for (int64_t keys = count(); keys > 0; --keys) {
      const bool isAlignment = text() == "general.alignment";
      const auto kind = next<uint32_t>();
      if (isAlignment && kind == 4)
        alignment = next<uint32_t>();
      else
        skip(kind, 1, 0);
    }
    if (alignment == 0) throw Error("its alignment is 0");
    for (int64_t left = tensors; left > 0; --left) readPlace();
    start_ = divideUp(size_ - file_.left(), alignment) * alignment;
  }

  [[nodiscard]] std::vector<std::string> names() const override {
    return places_ | std::views::keys | std::ranges::to<std::vector>();
  }

  std::string describe(const std::string& name) override {
    return nameOfType(places_.at(name).type) + " " + ulp::describe(places_.at(name).shape);
  }

  LoadedTensor read(const std::string& name) override {
    const auto& [shape, number, offset] = places_.at(name);
    const std::string type = nameOfType(number);
    const auto bytes = bytesInBlock(number);
    const bool isPlain = type == "f32" || type == "f16" || type == "bf16";
    if (!isPlain && !bytes)
      throw Error("its GGUF type is {}; only f32, f16, bf16, q8_0, q4_0 and mxfp4 can be read", type);
    checkLimits(shape);
    file_.seek(start_ + offset);
    if (isPlain) return readElements(file_, *Encoding::named(type), shape);
    if (shape.empty() || shape.back() % blockLength != 0)
      throw Error("its rows are not whole blocks of {}", blockLength);
    const int64_t blocks = sizeOf(shape) / blockLength;
    const std::string packed = file_.take(blocks * *bytes);
    const Tensor tensor(DType::F32, shape);
    for (int64_t block = 0; block < blocks; ++block) {
      unpack(static_cast<Type>(number), reinterpret_cast<const std::byte*>(packed.data()) + block * *bytes,
             reinterpret_cast<float*>(tensor.storage()) + block * blockLength);
    }
    return {tensor, type + ", scaled back to f32"};
  }

 private:
  struct Place {
    Shape shape;
    uint32_t type;
    int64_t offset;
  };

  template <class T>
  T next() {
    T value{};
    file_.read(&value, sizeof value);
    return value;
  }

  /// Of things that each take a byte or more.
  int64_t count() {
    const auto value = next<uint64_t>();
    if (std::cmp_greater(value, size_)) throw Error("the file is truncated, or is no GGUF");
    return static_cast<int64_t>(value);
  }

  std::string text() { return file_.take(count()); }

  /// Passes over values of the metadata.
  void skip(uint32_t kind, int64_t values, int depth) {
    constexpr uint32_t textKind = 8;
    constexpr uint32_t arrayKind = 9;
    constexpr std::array bytes{1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};
    if (kind >= bytes.size() || depth > deepestArray) throw Error("its metadata holds a value of an unknown kind");
    if (bytes.at(kind) > 0) file_.take(values * bytes.at(kind));
    for (; kind == textKind && values > 0; --values) text();
    for (; kind == arrayKind && values > 0; --values) {
      const auto inner = next<uint32_t>();
      skip(inner, count(), depth + 1);
    }
  }

  void readPlace() {
    const std::string name = text();
    const auto rank = next<uint32_t>();
    if (rank > maxRank) throw Error("{} is past the limit of {} axes", excerpt(name), maxRank);
    Shape shape(rank);
    for (int64_t& extent : std::views::reverse(shape)) extent = next<int64_t>();
    const auto type = next<uint32_t>();
    places_[name] = {shape, type, count()};
  }

  InputFile file_;
  int64_t size_;
  int64_t start_ = 0;
  std::map<std::string, Place> places_;
};

}  // namespace

std::unique_ptr<Archive> openGguf(const std::filesystem::path& path) { return std::make_unique<Gguf>(path); }

}  // namespace ulp
