#include "engine/io/npy.hpp"

#include <cmath>
#include <cstring>
#include <map>

#include "engine/cpu/executor.hpp"

namespace ulp {
namespace {

constexpr size_t longestNpyHeader = 65536;

// The last three are how NumPy saves the types of ml_dtypes.
const std::map<std::string_view, std::string_view> npyCodes{
    {"f8", "f64"}, {"f4", "f32"}, {"f2", "f16"},  {"b1", "bool"}, {"i1", "i8"},
    {"i2", "i16"}, {"i4", "i32"}, {"i8", "i64"},  {"u1", "u8"},   {"u2", "u16"},
    {"u4", "u32"}, {"u8", "u64"}, {"V2", "bf16"}, {"V1", "e4m3"}, {"f1", "e5m2"}};

struct NpyHeader {
  Encoding encoding;
  Shape shape;
  bool columnMajor;
  bool opaque;
};

/// The header is a Python dict literal. This gives what follows one key.
std::string_view afterKey(std::string_view header, std::string_view key) {
  const size_t colon = header.find(':', header.find(key));
  if (colon == std::string_view::npos) throw Error("the header has no {}", key);
  return trimmed(header.substr(colon + 1));
}

Shape shapeIn(std::string_view tuple) {
  if (!tuple.starts_with('(') || !tuple.contains(')')) throw Error("the header's shape is no tuple");
  Shape shape;
  for (std::string_view part : split(tuple.substr(1, tuple.find(')') - 1), ',')) {
    if (part = trimmed(part); part.empty()) continue;
    const double extent = parseNumber(part.substr(0, part.find('L'))).value_or(notANumber);  // Python 2 wrote 3L
    if (extent != std::trunc(extent) || std::abs(extent) > 1e18)
      throw Error("the header's shape holds '{}'", excerpt(part));
    shape.push_back(static_cast<int64_t>(extent));
  }
  return shape;
}

NpyHeader readNpyHeader(ByteSource& source) {
  if (source.take(npyMagic.size()) != npyMagic) throw Error("this is not a .npy file; save the tensor with numpy.save");
  const int version = static_cast<unsigned char>(source.take(2)[0]);
  if (version < 1 || version > 3) throw Error(".npy version {} is unknown", version);
  uint32_t length = 0;
  source.read(&length, version == 1 ? 2 : 4);
  if (length > longestNpyHeader) throw Error("the header is past the limit of 64 KiB");
  const std::string header = source.take(length);

  const std::string_view descr = afterKey(header, "descr");
  const std::string_view quoted = trimmed(descr.substr(0, descr.find_first_of(",}")));  // such as '<f4'
  const std::string_view code = quoted.size() == 5 ? quoted.substr(2, 2) : "??";
  if (quoted == "'|O'")
    throw Error("it holds pickled Python objects, which are never loaded; save one array of numbers");
  if (!npyCodes.contains(code))
    throw Error("the dtype {} is not one of ours: real numbers of up to 64 bits", excerpt(quoted));
  return {{Encoding::named(npyCodes.at(code))->type, quoted[1] == '>'},
          shapeIn(afterKey(header, "shape")),
          afterKey(header, "fortran_order").starts_with('T'),
          code[0] == 'V'};
}

}  // namespace

LoadedTensor readNpy(ByteSource& source) {
  const NpyHeader header = readNpyHeader(source);
  LoadedTensor loaded = readElements(source, header.encoding, header.shape);
  if (header.columnMajor) loaded.tensor = loaded.tensor.viewed(Layout::columnMajor(header.shape));
  loaded.opaque = header.opaque;
  const int bytes = header.encoding.bytes();
  if (header.opaque) {
    loaded.note = fmt::format("{} an element, read as {}; add :{} to the name if that is their format",
                              counted(bytes, "opaque byte"), header.encoding.name(), bytes == 1 ? "e5m2" : "f16");
  } else if (loaded.integers && bytes == 2) {
    loaded.note = "read as 16-bit integers; for the bits of bf16, save array.view('V2')";
  }
  return loaded;
}

std::string describeNpy(ByteSource& source) {
  const NpyHeader header = readNpyHeader(source);
  return header.encoding.describe(header.shape);
}

void writeNpy(const std::filesystem::path& path, const Tensor& tensor, std::optional<IntegerType> integers) {
  const bool widened = isNarrow(tensor.dtype()) && tensor.dtype() != DType::F16;
  const Tensor plain = converted(tensor, widened ? DType::F32 : tensor.dtype());
  const std::string type = integers ? integers->name() : std::string(nameOf(plain.dtype()));
  const std::string_view code = std::ranges::find(npyCodes, type, &decltype(npyCodes)::value_type::second)->first;
  std::string header =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}", code[1] == '1' ? '|' : '<', code,
                  joined(plain.shape()), plain.rank() == 1 ? "," : "");
  header.append(63 - (header.size() + npyMagic.size() + 4) % 64, ' ').push_back('\n');
  writeFile(path, [&](const ByteSink& sink) {
    sink(std::string(npyMagic) + '\1' + '\0' + static_cast<char>(header.size() % 256) +
         static_cast<char>(header.size() / 256) + header);
    integers ? writeIntegers(sink, plain, *integers) : writeElements(sink, plain);
  });
}

}  // namespace ulp
