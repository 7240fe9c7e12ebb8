#include "engine/experiment/input.hpp"

#include "engine/cpu/executor.hpp"
#include "engine/graph/build.hpp"
#include "engine/graph/lower.hpp"
#include "engine/io/literal.hpp"
#include "engine/io/tensor_file.hpp"
#include "engine/io/value_list.hpp"
#include "engine/recipe/interpreter.hpp"

namespace ulp {
namespace {

constexpr size_t longestPath = 4096;

Tensor applyView(const Tensor& tensor, const std::string& view) {
  if (trimmed(view).empty()) return tensor;
  try {
    const Syntax syntax = parseExpression(view);
    const auto viewed =
        asView(interpret(syntax, {{"x", input(tensor, tensor.dtype())}}, {DType::F64, DType::F64, {-1}}).tensor());
    if (!viewed) throw Error("use only x[...], transpose, permute, reshape, broadcast and contiguous");
    return *viewed;
  } catch (const Error& error) {
    throw Error("view: {}", error.what());
  }
}

void applyEdit(const Tensor& tensor, const Edit& edit) {
  // An edit outside the tensor waits for the shape to grow back.
  if (clampedTo(edit.at, tensor.shape()) != edit.at || tensor.size() == 0) return;
  const bool wholeSlice = edit.kind != Edit::Kind::Cell && edit.kind != Edit::Kind::Largest;
  const Tensor part = tensor.sliced(sliceThrough(edit.at, tensor.shape(), wholeSlice ? edit.axes : Axes()));
  const Format& format = formatOf(tensor.dtype());
  for (int64_t element = 0; element < part.size(); ++element) {
    switch (edit.kind) {
      case Edit::Kind::Largest: part.set(element, format.largest); break;
      case Edit::Kind::Subnormals:
        part.set(element, format.smallestSubnormal() * static_cast<double>(1 + element % 3));
        break;
      case Edit::Kind::Offset: part.set(element, part.at(element) + edit.value); break;
      default: part.set(element, edit.value);
    }
  }
}

/// An additive mask of 0 and -inf would come out inverted, so take nothing but 0 and 1.
void checkMask(const Tensor& tensor) {
  for (int64_t element = 0; tensor.dtype() != DType::Bool && element < tensor.size(); ++element) {
    if (const double value = tensor.at(element); value != 0 && value != 1) {
      throw Error("a mask holds only true and false, or 1 and 0, but there is {} at {}", value,
                  describe(unravel(element, tensor.shape())));
    }
  }
}

}  // namespace

DType InputSpec::ownDtype() const {
  const auto* tensor = std::get_if<Tensor>(&source);
  return tensor != nullptr && hasOwnDtype && isFloat(tensor->dtype()) ? tensor->dtype() : DType::F32;
}

InputSpec loadInput(const std::string& path, const std::string& part, std::optional<DType> declared) {
  const LoadedTensor loaded = readTensor(path, part);
  // Not for two bytes, since NumPy has an f16 of its own. The choice goes into `part`, and so outlasts a rereading.
  if (loaded.opaque && declared && bytesOf(*declared) == 1 && bytesOf(loaded.tensor.dtype()) == 1)
    return loadInput(path, fmt::format("{}{}{}", part, part.empty() ? "" : ":", nameOf(*declared)));
  return {.source = loaded.tensor,
          .path = std::filesystem::absolute(loaded.shard.value_or(path)).lexically_normal(),
          .note = loaded.note,
          .part = part,
          .hasOwnDtype = !loaded.fromText,
          .integers = loaded.integers};
}

std::optional<std::pair<std::string, std::string>> findFile(const std::string& text) {
  std::error_code ignored;
  if (std::filesystem::exists(text, ignored)) return std::pair(text, "");
  for (size_t colon = text.find(':'); colon < longestPath; colon = text.find(':', colon + 1)) {
    if (std::filesystem::is_regular_file(text.substr(0, colon), ignored))
      return std::pair(text.substr(0, colon), text.substr(colon + 1));
  }
  return std::nullopt;
}

InputSpec typedInput(std::string_view text) {
  const LoadedTensor typed = parseText(text);
  return {.source = typed.tensor, .note = typed.note};
}

InputSpec parseSource(const std::string& text, std::optional<DType> declared) {
  const auto file = findFile(text);
  const bool namesFile = text.find('.') < text.find('(') || (file && text.contains('.'));
  if (const auto generator = namesFile ? std::nullopt : parseGenerator(text)) return {*generator};
  if (file) return loadInput(file->first, file->second, declared);
  const std::string stem = lowerCase(text.substr(0, text.find(':')));
  for (const char* extension :
       {".npy", ".npz", ".safetensors", ".gguf", ".csv", ".tsv", ".txt", ".json", ".pb", ".bin", ".raw", ".pt"}) {
    if (stem.ends_with(extension)) return loadInput(text.substr(0, stem.size()));  // for the system's own message
  }
  if (text.find_first_of("[{(,; \t\r\n") != std::string::npos || valueOfWord(text)) return typedInput(text);
  throw Error("'{}' is neither a file, nor a literal such as [1,2], nor a generator ({})", excerpt(text),
              joined(patternNames.words));
}

std::string viewInX(std::string_view view, std::string_view name) {
  const auto isInName = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
  std::string formula;
  while (!view.empty()) {
    const std::string_view word =
        view.substr(0, std::max<size_t>(std::ranges::find_if_not(view, isInName) - view.begin(), 1));
    formula += word == name ? "x" : word;
    view.remove_prefix(word.size());
  }
  return formula;
}

Tensor realise(const InputSpec& spec, DType dtype, const std::optional<Shape>& needed) {
  Tensor tensor;
  if (const auto* generator = std::get_if<Generator>(&spec.source)) {
    if (!generator->shape && !needed)
      throw Error("the generator needs a shape, as in {}(64,256)", patternNames[generator->pattern]);
    const bool direct = dtype != DType::Bool || isMaskPattern(generator->pattern);
    tensor = generate(*generator, generator->shape ? *generator->shape : *needed, direct ? dtype : DType::F64);
  } else {
    tensor = std::get<Tensor>(spec.source);
  }
  if (dtype == DType::Bool) checkMask(tensor);
  tensor = applyView(converted(tensor, dtype), spec.view);
  if (!spec.edits.empty()) tensor = tensor.copy();
  for (const Edit& edit : spec.edits) applyEdit(tensor, edit);
  return tensor;
}

}  // namespace ulp
