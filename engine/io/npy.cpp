#include "engine/io/npy.hpp"

#include <cerrno>
#include <cstring>
#include <fstream>
#include <map>

#include "engine/cpu/executor.hpp"

namespace ulp {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr size_t longestHeader = 65536;

const std::map<std::string_view, DType> codes{{"f8", DType::F64},  {"f4", DType::F32},  {"f2", DType::F16},
                                              {"V2", DType::BF16}, {"b1", DType::Bool}, {"i4", DType::Index}};

std::string readBytes(std::istream& file, size_t count) {
  std::string bytes(count, '\0');
  if (!file.read(bytes.data(), static_cast<std::streamsize>(count)))
    throw Error("the file is truncated inside its header");
  return bytes;
}

/// The header is a Python dict literal. This gives the text of one value, up to `closer`.
std::string_view valueOf(std::string_view header, std::string_view key, char closer) {
  const size_t start = header.find(':', header.find(key));
  const size_t end = header.find(closer, start);
  if (end == std::string_view::npos) throw Error("the header has no {}", key);
  return trimmed(header.substr(start + 1, end - start - 1));
}

Shape shapeIn(std::string_view header) {
  const std::string_view tuple = valueOf(header, "shape", ')');
  Shape shape;
  for (std::string_view part : split(tuple.substr(tuple.starts_with('(') ? 1 : 0), ',')) {
    if (part = trimmed(part); part.empty()) continue;
    const auto extent = parseNumber(part);
    if (!extent || !(std::abs(*extent) < 1e18)) throw Error("the header's shape holds '{}'", excerpt(part));
    shape.push_back(static_cast<int64_t>(*extent));
  }
  checkLimits(shape);
  return shape;
}

Tensor fromIntegers(const std::byte* data, int64_t count, int bytes, bool isSigned) {
  Tensor wide(DType::F64, {count});
  bool fits = true;
  for (int64_t element = 0; element < count; ++element) {
    uint64_t bits = 0;
    std::memcpy(&bits, data + element * bytes, bytes);
    const int spare = 64 - 8 * bytes;
    const double value =
        isSigned ? static_cast<double>(static_cast<int64_t>(bits << spare) >> spare) : static_cast<double>(bits);
    fits = fits && std::abs(value) <= formatOf(DType::Index).largest;
    wide.set(element, value);
  }
  return fits ? converted(wide, DType::Index) : wide;
}

LoadedTensor readContents(std::istream& file, uintmax_t fileBytes) {
  if (fileBytes < magic.size() || readBytes(file, magic.size()) != magic)
    throw Error("this is not a .npy file; save the tensor with numpy.save");
  const int version = static_cast<unsigned char>(readBytes(file, 2)[0]);
  if (version < 1 || version > 3) throw Error(".npy version {} is unknown", version);
  const std::string lengthBytes = readBytes(file, version == 1 ? 2 : 4);
  uint32_t length = 0;
  std::memcpy(&length, lengthBytes.data(), lengthBytes.size());
  if (length > longestHeader) throw Error("the header is past the limit of 64 KiB");
  const std::string header = readBytes(file, length);

  const std::string_view quoted = valueOf(header, "descr", ',');  // such as '<f4'
  const std::string_view code = quoted.size() == 5 ? quoted.substr(2, 2) : "??";
  const bool integer =
      (code[0] == 'i' || code[0] == 'u') && std::string_view("1248").find(code[1]) != std::string_view::npos;
  if (!integer && !codes.contains(code)) throw Error("the dtype {} is not a real number type", excerpt(quoted));
  const int bytes = code[1] - '0';
  const Shape shape = shapeIn(header);
  const int64_t count = sizeOf(shape);
  const auto present = static_cast<int64_t>(fileBytes) - file.tellg();
  const auto truncated = [&] {
    return Error("the file is truncated: shape {} needs {} of data, and it has {}", describe(shape),
                 counted(count * bytes, "byte"), withThousands(present));
  };
  if (present < count * bytes) throw truncated();

  // Read, not mapped: a mapped file that is rewritten while open would change under us or end the program.
  Tensor tensor = integer ? Tensor() : Tensor(codes.at(code), {count});
  const Memory integers = allocate(integer ? count * bytes : 0);
  std::byte* data = integer ? integers.get() : tensor.storage();
  if (!file.read(reinterpret_cast<char*>(data), count * bytes)) throw truncated();
  for (int64_t element = 0; quoted[1] == '>' && element < count; ++element)
    std::reverse(data + element * bytes, data + (element + 1) * bytes);
  if (integer) tensor = fromIntegers(data, count, bytes, code[0] == 'i');
  const bool columnMajor = valueOf(header, "fortran_order", 'e').starts_with('T');
  return {tensor.viewed(columnMajor ? Layout::columnMajor(shape) : Layout::rowMajor(shape)),
          code == "V2" ? "two opaque bytes an element, read as bf16" : ""};
}

}  // namespace

LoadedTensor readNpy(const std::filesystem::path& path) {
  try {
    std::error_code failure;
    const uintmax_t fileBytes = std::filesystem::file_size(path, failure);
    if (failure) throw Error("{}", failure.message());
    std::ifstream file(path, std::ios::binary);
    if (!file) throw Error("{}", std::strerror(errno));
    return readContents(file, fileBytes);
  } catch (const Error& error) {
    throw Error("{}: {}", path.string(), error.what());
  }
}

void writeNpy(const std::filesystem::path& path, const Tensor& tensor) {
  const bool widened = isNarrow(tensor.dtype()) && tensor.dtype() != DType::F16;
  Tensor plain = converted(tensor, widened ? DType::F32 : tensor.dtype());
  if (!plain.layout().isRowMajor()) plain = plain.copy();
  const std::string_view code = std::ranges::find(codes, plain.dtype(), &decltype(codes)::value_type::second)->first;
  std::string header = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                   code == "b1" ? '|' : '<', code, joined(plain.shape()), plain.rank() == 1 ? "," : "");
  header.append(63 - (header.size() + magic.size() + 4) % 64, ' ').push_back('\n');
  std::ofstream file(path, std::ios::binary);
  file << magic << '\1' << '\0' << static_cast<char>(header.size() % 256) << static_cast<char>(header.size() / 256)
       << header;
  file.write(reinterpret_cast<const char*>(plain.address(0)), plain.size() * bytesOf(plain.dtype()));
  file.close();
  if (!file) throw Error("cannot write {}: {}", path.string(), std::strerror(errno));
}

}  // namespace ulp
