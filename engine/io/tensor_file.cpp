#include "engine/io/tensor_file.hpp"

#include <cstring>
#include <span>

#include "engine/io/archive.hpp"
#include "engine/io/literal.hpp"
#include "engine/io/npy.hpp"
#include "engine/io/onnx.hpp"
#include "engine/io/plain_text.hpp"
#include "engine/io/table.hpp"

namespace ulp {
namespace {

namespace fs = std::filesystem;

enum class FileKind : uint8_t { Npy, Npz, Safetensors, Gguf, Onnx, JsonObject, Text, Raw };

constexpr size_t namesQuoted = 8;

/// C's lists start with a brace too, but go on with no name.
bool startsJsonObject(std::string_view head) {
  const std::string code = withoutComments(plainText(head));
  const std::string_view text = trimmed(code);
  return text.starts_with('{') && trimmed(text.substr(1)).find_first_of("\"'}") == 0;
}

FileKind kindOf(const fs::path& path) {
  InputFile file(path);
  const std::string head = file.take(std::min<int64_t>(file.left(), 4096));
  const std::string extension = lowerCase(path.extension().string());
  if (head.starts_with(npyMagic) || extension == ".npy") return FileKind::Npy;
  if (head.starts_with("PK\3\4") || head.starts_with("PK\5\6")) return FileKind::Npz;
  if (extension == ".pt" || extension == ".pth" || extension == ".pkl" || head.starts_with("\x80\2\x8A\n"))
    throw pickleRefusal();
  if (head.starts_with("GGUF") || extension == ".gguf") return FileKind::Gguf;
  if (extension == ".pb") return FileKind::Onnx;
  if (extension == ".safetensors" || (head.size() > 8 && head[7] == '\0' && head[6] == '\0' && head[8] == '{'))
    return FileKind::Safetensors;
  if (head.starts_with("\xFF\xFE") || head.starts_with("\xFE\xFF")) {
    if (extension != ".bin" && extension != ".raw") throw Error("the text is in UTF-16; save it as UTF-8");
  }
  const auto isControl = [](unsigned char letter) { return letter < '\t' || (letter > '\r' && letter < 0x1A); };
  if (extension == ".bin" || extension == ".raw" || std::ranges::any_of(head, isControl)) return FileKind::Raw;
  return startsJsonObject(head) ? FileKind::JsonObject : FileKind::Text;
}

std::unique_ptr<Archive> openArchive(const fs::path& path, FileKind kind) {
  if (kind == FileKind::Npz) return openNpz(path);
  if (kind == FileKind::Gguf) return openGguf(path);
  if (kind == FileKind::Safetensors) return openSafetensors(path);
  return kind == FileKind::JsonObject ? openJsonObject(plainText(InputFile(path).rest()), path.parent_path()) : nullptr;
}

LoadedTensor readMember(Archive& archive, const std::string& part) {
  const std::vector<std::string> names = archive.names();
  if (names.empty()) throw Error("it holds no tensor");
  if (part.empty() && names.size() == 1) return archive.read(names[0]);
  if (std::ranges::contains(names, part)) return archive.read(part);
  const std::string list = joined(std::span(names).first(std::min(names.size(), namesQuoted)), ", ", excerpt) +
                           (names.size() > namesQuoted ? ", ..." : "");
  if (!part.empty()) throw Error("there is no such tensor; it holds {}", list);
  throw Error("it holds {}; name one as FILE:NAME, from {}", counted(std::ssize(names), "tensor"), list);
}

/// Nothing if `part` does not start with a dtype and a bracket.
std::optional<Encoding> rawEncoding(const std::string& part) {
  const size_t bracket = part.find('[');
  return bracket == std::string::npos ? std::nullopt : Encoding::named(trimmed(part.substr(0, bracket)));
}

LoadedTensor readRaw(const fs::path& path, const Encoding& encoding, const Shape& shape) {
  InputFile file(path);
  checkLimits(shape);
  if (file.left() != sizeOf(shape) * encoding.bytes()) {
    throw Error("{} needs {}, but the file has {}", encoding.describe(shape),
                counted(sizeOf(shape) * encoding.bytes(), "byte"), withThousands(file.left()));
  }
  return readElements(file, encoding, shape);
}

LoadedTensor withBitsAs(DType dtype, const LoadedTensor& loaded) {
  const Tensor& bits = loaded.tensor;
  if (!loaded.opaque) throw Error("it has a dtype of its own; to round it to {0}, use --dtype {0}", nameOf(dtype));
  const std::string size = counted(bytesOf(bits.dtype()), "opaque byte");
  if (bytesOf(dtype) != bytesOf(bits.dtype())) throw Error("an element has {}, and so is no {}", size, nameOf(dtype));
  const Tensor tensor(dtype, bits.shape());
  std::memcpy(tensor.storage(), bits.storage(), tensor.storageBytes());
  return {tensor.viewed(bits.layout()), fmt::format("{} an element, read as {}", size, nameOf(dtype))};
}

LoadedTensor readPart(const fs::path& path, const std::string& part) {
  if (const auto encoding = rawEncoding(part)) return readRaw(path, *encoding, parseShape(part.substr(part.find('['))));
  const FileKind kind = kindOf(path);
  if (kind == FileKind::Raw)
    throw Error("raw bytes need a dtype ({}, bool, i8 to i64, u8 to u64) and a shape, as in FILE:f16[64,256]",
                joined(floatNames.listed()));
  const auto archive = openArchive(path, kind);
  const size_t colon = part.rfind(':');
  const auto dtype = floatNames.find(part.substr(colon + 1));
  const bool isName = archive && std::ranges::contains(archive->names(), part);
  if (dtype && !isName && (kind == FileKind::Npy || kind == FileKind::Npz))
    return withBitsAs(*dtype, readPart(path, colon == std::string::npos ? "" : part.substr(0, colon)));
  if (archive) return readMember(*archive, part);
  if (!part.empty()) throw Error("it holds one tensor, which has no name");
  InputFile file(path);
  if (kind == FileKind::Npy) return readNpy(file);
  return kind == FileKind::Onnx ? readTensorProto(file.rest()) : parseText(file.rest());
}

template <class Work>
auto naming(const std::string& place, Work work) {
  try {
    return work();
  } catch (const Error& error) {
    throw Error("{}: {}", replaced(place, "\n", " "), error.what());
  }
}

}  // namespace

std::unique_ptr<Archive> openArchive(const fs::path& path) { return openArchive(path, kindOf(path)); }

std::vector<TensorEntry> listTensors(const fs::path& path) {
  return naming(path.string(), [&] {
    std::vector<TensorEntry> entries;
    const auto archive = openArchive(path, kindOf(path));
    for (const std::string& name : archive ? archive->names() : std::vector<std::string>()) {
      try {
        entries.push_back({name, archive->describe(name)});
      } catch (const Error& error) {  // the others may still be of use
        entries.push_back({name, error.what()});
      }
    }
    return entries;
  });
}

LoadedTensor readTensor(const fs::path& path, const std::string& part) {
  return naming(path.string() + (part.empty() ? "" : ":" + excerpt(part)), [&] { return readPart(path, part); });
}

bool isRawFile(const fs::path& path) {
  return naming(path.string(), [&] { return kindOf(path) == FileKind::Raw; });
}

void writeTensor(const fs::path& path, const Tensor& tensor, std::optional<IntegerType> integers) {
  const std::string extension = lowerCase(path.extension().string());
  if (extension == ".npy") return writeNpy(path, tensor, integers);
  if (extension != ".csv" && extension != ".tsv")
    throw Error("cannot write {}: end the name in .npy, .csv or .tsv", path.string());
  writeFile(path, [&](const ByteSink& sink) { writeTable(sink, tensor, extension == ".csv" ? ',' : '\t'); });
}

}  // namespace ulp
