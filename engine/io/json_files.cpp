// The two formats that are, or start with, JSON. They share a file because the library is slow to compile.

#include <nlohmann/json.hpp>

#include "engine/io/archive.hpp"
#include "engine/io/literal.hpp"

namespace ulp {
namespace {

using Json = nlohmann::json;

constexpr uint64_t longestJsonHeader = 100'000'000;  // the format's own limit
constexpr int deepestJson = 32;

/// Safetensors names a type as we do, in capitals, and puts F8_ before the 8-bit floats.
constexpr std::string_view fp8Prefix = "F8_";

std::string safetensorsCode(DType dtype) {
  std::string code(nameOf(dtype));
  for (char& letter : code) letter = static_cast<char>(std::toupper(letter));
  return code.starts_with('E') ? std::string(fp8Prefix) + code : code;
}

template <class Work>
auto readingJson(Work work) {
  try {
    return work();
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    throw Error("bad JSON: {}", message.substr(0, message.find("; last read")).substr(message.find("] ") + 2));
  }
}

template <class Value>
std::vector<std::string> keysOf(const std::map<std::string, Value>& map) {
  std::vector<std::string> keys;
  for (const auto& entry : map) keys.push_back(entry.first);
  return keys;
}

Shape wholeNumbers(const Json& list) {
  const auto isWhole = [](const Json& item) {
    return item.is_number_unsigned() && item.get<uint64_t>() < uint64_t{1} << 60U;
  };
  if (!list.is_array() || !std::all_of(list.begin(), list.end(), isWhole))
    throw Error("a shape or an offset is no list of whole numbers");
  return list.get<Shape>();
}

class Safetensors : public Archive {
 public:
  explicit Safetensors(const std::filesystem::path& path) : file_(path) {
    uint64_t length = 0;
    file_.read(&length, sizeof length);
    if (length > longestJsonHeader) throw Error("the header is past the limit of 100 MB");
    start_ = static_cast<int64_t>(sizeof length + length);
    readingJson([&] {
      const Json header = Json::parse(file_.take(static_cast<int64_t>(length)));
      for (const auto& [name, entry] : header.items()) {
        if (name != "__metadata__") {
          places_[name] = {entry.at("dtype"), wholeNumbers(entry.at("shape")), wholeNumbers(entry.at("data_offsets"))};
        } else if (entry.is_object()) {
          metadata = entry.get<decltype(metadata)>();
        }
      }
    });
  }

  [[nodiscard]] std::vector<std::string> names() const override { return keysOf(places_); }

  std::string describe(const std::string& name) override { return encodingOf(name).describe(places_.at(name).shape); }

  LoadedTensor read(const std::string& name) override {
    const Encoding encoding = encodingOf(name);
    const Place& place = places_.at(name);
    checkLimits(place.shape);
    if (place.span.size() != 2 || place.span[1] - place.span[0] != sizeOf(place.shape) * encoding.bytes())
      throw Error("the offsets {} do not fit {}", ulp::describe(place.span), describe(name));
    file_.seek(start_ + place.span[0]);
    return readElements(file_, encoding, place.shape);
  }

 private:
  struct Place {
    std::string dtype;
    Shape shape;
    Shape span;
  };

  [[nodiscard]] Encoding encodingOf(const std::string& name) const {
    if (!places_.contains(name)) throw Error("the tensor '{}' is missing", excerpt(name));
    const std::string& code = places_.at(name).dtype;
    const auto encoding = Encoding::named(code.substr(code.starts_with(fp8Prefix) ? fp8Prefix.size() : 0));
    if (!encoding) throw Error("the dtype {} is not one of ours", excerpt(code));
    return *encoding;
  }

  InputFile file_;
  int64_t start_ = 0;
  std::map<std::string, Place> places_;
};

/// Python writes NaN and Infinity bare, which strict JSON forbids.
std::string withSpecialsQuoted(std::string_view text) {
  std::string strict;
  bool inString = false;
  for (size_t at = 0; at < text.size();) {
    size_t length = inString && text[at] == '\\' ? 2 : 1;
    bool special = false;
    for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
      if (inString || !text.substr(at).starts_with(word)) continue;
      special = true;
      length = word.size();
    }
    inString = inString != (text[at] == '"');
    strict.append(special ? 1 : 0, '"').append(text.substr(at, length)).append(special ? 1 : 0, '"');
    at += length;
  }
  return strict;
}

class JsonObject : public Archive {
 public:
  explicit JsonObject(std::string_view text) {
    const auto shallow = [](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
      if (depth > deepestJson) throw Error("the JSON is past the limit of {} levels", deepestJson);
      return true;
    };
    readingJson([&] { gather("", Json::parse(withSpecialsQuoted(text), shallow)); });
  }

  [[nodiscard]] std::vector<std::string> names() const override {
    std::vector<std::string> all;
    for (const auto& entry : literals_) all.push_back(entry.first);
    return all;
  }

  std::string describe(const std::string& name) override { return ulp::describe(read(name).tensor.shape()); }
  LoadedTensor read(const std::string& name) override { return parseText(literals_.at(name)); }

 private:
  void gather(const std::string& prefix, const Json& object) {
    for (const auto& [name, value] : object.items()) {
      if (value.is_object()) gather(prefix + name + ".", value);
      if (value.is_array() || value.is_number() || value.is_null()) literals_[prefix + name] = value.dump();
    }
  }

  std::map<std::string, std::string> literals_;
};

}  // namespace

std::unique_ptr<Archive> openSafetensors(const std::filesystem::path& path) {
  return std::make_unique<Safetensors>(path);
}

std::unique_ptr<Archive> openJsonObject(std::string_view text) { return std::make_unique<JsonObject>(text); }

void writeSafetensors(const std::filesystem::path& path, const std::map<std::string, Tensor>& tensors,
                      const std::map<std::string, std::string>& metadata) {
  Json header{{"__metadata__", metadata}};
  int64_t end = 0;
  for (const auto& entry : tensors) {
    const Tensor& tensor = entry.second;
    const int64_t start = std::exchange(end, end + tensor.size() * bytesOf(tensor.dtype()));
    header[entry.first] = {
        {"dtype", safetensorsCode(tensor.dtype())}, {"shape", tensor.shape()}, {"data_offsets", {start, end}}};
  }
  std::string text = header.dump(-1, ' ', false, Json::error_handler_t::replace);
  text.append(-text.size() % 8, ' ');
  const uint64_t length = text.size();
  if (length > longestJsonHeader) throw Error("the description is past the limit of 100 MB");
  writeFile(path, [&](const ByteSink& sink) {
    sink({reinterpret_cast<const char*>(&length), sizeof length});
    sink(text);
    for (const auto& entry : tensors) writeElements(sink, entry.second);
  });
}

}  // namespace ulp
