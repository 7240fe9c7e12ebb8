// The formats that are, or start with, JSON. They share a file because the library is slow to compile.

#include <nlohmann/json.hpp>
#include <set>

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
  return bytesOf(dtype) == 1 && isFloat(dtype) ? std::string(fp8Prefix) + code : code;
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

/// A checkpoint in several safetensors files, by its index. A shard is opened only for a tensor that it holds.
class Shards : public Archive {
 public:
  Shards(const Json& weightMap, std::filesystem::path folder)
      : folder_(std::move(folder)), files_(weightMap.get<decltype(files_)>()) {}

  [[nodiscard]] std::vector<std::string> names() const override { return keysOf(files_); }

  std::string describe(const std::string& name) override {
    return inShardOf(name, [&](Archive& shard) { return shard.describe(name); });
  }

  LoadedTensor read(const std::string& name) override {
    LoadedTensor loaded = inShardOf(name, [&](Archive& shard) { return shard.read(name); });
    loaded.shard = folder_ / files_.at(name);
    return loaded;
  }

 private:
  template <class Work>
  std::invoke_result_t<Work, Archive&> inShardOf(const std::string& name, Work work) {
    const std::string& file = files_.at(name);
    try {
      if (file.ends_with(".bin")) throw pickleRefusal();
      return work(open_.try_emplace(file, folder_ / file).first->second);
    } catch (const Error& error) {
      throw Error("the shard {}: {}", excerpt(file), error.what());
    }
  }

  std::filesystem::path folder_;
  std::map<std::string, std::string> files_;
  std::map<std::string, Safetensors> open_;
};

bool isSpecial(std::string_view word) { return !std::isfinite(parseNumber(word).value_or(0)); }

/// Python writes NaN and Infinity bare, which strict JSON forbids, and the library would read -0 as the integer 0.
std::string withValuesKept(std::string_view text) {
  std::string strict;
  for (bool inString = false; !text.empty();) {
    const size_t length = inString ? (text[0] == '\\' ? 2 : 1) : text.find_first_of(" \t\r\n,:[]{}\"");
    const std::string_view word = text.substr(0, std::max<size_t>(length, 1));
    text.remove_prefix(word.size());
    inString = inString != (word == "\"");
    if (!inString && isSpecial(word)) {
      strict += fmt::format("\"{}\"", word);
    } else {
      strict += word == "-0" ? "-0.0" : word;
    }
  }
  return strict;
}

Json parseObject(std::string_view text) {
  std::vector<std::set<std::string>> keys;  // of each open object, since the library would keep a key's last value only
  const auto check = [&](int depth, Json::parse_event_t event, Json& value) {
    if (depth > deepestJson) throw Error("the JSON is past the limit of {} levels", deepestJson);
    if (event == Json::parse_event_t::object_start) keys.emplace_back();
    if (event == Json::parse_event_t::object_end) keys.pop_back();
    if (event == Json::parse_event_t::key && !keys.back().insert(value.get<std::string>()).second)
      throw Error("the name '{}' comes twice", excerpt(value.get<std::string>()));
    return true;
  };
  return Json::parse(withValuesKept(text), check, /*allow_exceptions=*/true, /*ignore_comments=*/true);
}

class JsonObject : public Archive {
 public:
  explicit JsonObject(const Json& object) { gather("", object); }

  [[nodiscard]] std::vector<std::string> names() const override { return keysOf(literals_); }
  std::string describe(const std::string& name) override { return ulp::describe(read(name).tensor.shape()); }
  LoadedTensor read(const std::string& name) override { return parseText(literals_.at(name)); }

 private:
  void gather(const std::string& prefix, const Json& object) {
    for (const auto& [name, value] : object.items()) {
      if (value.is_object()) gather(prefix + name + ".", value);
      const bool special = value.is_string() && isSpecial(value.get<std::string>());
      if (!value.is_array() && !value.is_number() && !value.is_null() && !special) continue;
      if (!literals_.emplace(prefix + name, value.dump()).second)
        throw Error("the name '{}' comes twice", excerpt(prefix + name));
    }
  }

  std::map<std::string, std::string> literals_;
};

}  // namespace

std::unique_ptr<Archive> openSafetensors(const std::filesystem::path& path) {
  return std::make_unique<Safetensors>(path);
}

std::unique_ptr<Archive> openJsonObject(std::string_view text, const std::filesystem::path& folder) {
  return readingJson([&]() -> std::unique_ptr<Archive> {
    const Json object = parseObject(text);
    if (object.contains("weight_map")) return std::make_unique<Shards>(object.at("weight_map"), folder);
    return std::make_unique<JsonObject>(object);
  });
}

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
