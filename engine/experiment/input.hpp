#pragma once

#include <variant>

#include "engine/experiment/generator.hpp"
#include "engine/experiment/scheme.hpp"
#include "engine/io/integer_type.hpp"

namespace ulp {

/// A change to one cell, or to the slice through it, that stays while the rest of the input is edited.
struct Edit {
  enum class Kind : uint8_t { Cell, Slice, Largest, Subnormals, Offset };
  Kind kind = Kind::Cell;
  Coordinates at;
  double value = 0;
  Axes axes;  ///< of the slice

  bool operator==(const Edit& other) const {
    return kind == other.kind && at == other.at && sameValue(value, other.value) && axes == other.axes;
  }
};

/// How one input of an experiment is made: a source, then a view, then edits, then a scheme.
struct InputSpec {
  std::variant<Generator, Tensor> source;
  std::string path;  ///< if the source came from a file
  std::string note;
  std::string view;  ///< a formula in x, such as transpose(x)
  std::vector<Edit> edits;
  std::string part;                     ///< of the file: a tensor's name, or how its raw bytes are read
  bool hasOwnDtype = false;             ///< as a tensor from a binary file has
  std::optional<IntegerType> integers;  ///< if the file held whole numbers
  std::optional<Scheme> scheme;         ///< by which it is quantised last of all

  /// What the input is stored in unless a run says otherwise.
  [[nodiscard]] DType ownDtype() const;
  bool operator==(const InputSpec&) const = default;
};

/// `declared` is the dtype that the user works in, which says which 8-bit format opaque bytes are.
InputSpec loadInput(const std::string& path, const std::string& part = {}, std::optional<DType> declared = {});

/// Typed or pasted values.
InputSpec typedInput(std::string_view text);

/// FILE or FILE:PART, taken apart; nothing if there is no such file.
std::optional<std::pair<std::string, std::string>> findFile(const std::string& text);

/// A file, a literal or a generator.
InputSpec parseSource(const std::string& text, std::optional<DType> declared = {});

/// A view that may call its input by `name`, as a formula in x. It then holds when another op renames the input.
std::string viewInX(std::string_view view, std::string_view name);

/// `spec` rounded once to `dtype`. A generator without a shape takes `needed`.
Tensor realise(const InputSpec& spec, DType dtype, const std::optional<Shape>& needed = {});

}  // namespace ulp
