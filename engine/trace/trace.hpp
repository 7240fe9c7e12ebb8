#pragma once

#include "engine/cpu/summary.hpp"
#include "engine/experiment/experiment.hpp"
#include "engine/judge/verdict.hpp"

namespace ulp {

/// The formats that people narrow a model to.
inline constexpr std::array headroomDtypes{DType::F16, DType::E4M3, DType::E5M2};

/// The ops of one run of a model, or the tensors of one file, in order.
struct Trace {
  enum class Trouble : uint8_t { Wrong, MakesSpecials, BringsSpecials, LosesDigits };
  static constexpr Names<Trouble, 4> troubleNames{"problem",
                                                  {"wrong", "makes_specials", "brings_specials", "loses_digits"}};

  /// A tensor that is still in its file.
  struct Source {
    std::string path;
    std::string part;
  };

  struct Node {
    std::string module;  ///< such as "2.mlp"
    std::string name;    ///< PyTorch's for the operator, or the last part of a tensor's
    std::string op;      ///< ours, if one of them is judged
    bool isBackward = false;
    std::string description;  ///< "f32 [64, 256]"
    Summary range;
    double largest = 0;  ///< magnitude, here or in f64; so an overflow does not hide how far it went
    std::optional<Verdict> verdict;
    std::string explanation;
    // Each is a relative RMS error.
    std::optional<double> drift;  ///< from the same model in f64
    double inherited = 0;         ///< the largest drift of an input
    std::optional<double> made;   ///< against the true value on the inputs as they were
    std::optional<Trouble> trouble;
    std::variant<std::monostate, Experiment, Source> contents;  ///< if any were kept

    /// How many times its values could grow before they overflow `dtype`; under 1 if they already do.
    [[nodiscard]] double headroomIn(DType dtype) const { return formatOf(dtype).largest / largest; }
    /// "146x", or nothing for zeros.
    [[nodiscard]] std::string headroomText(DType dtype) const;
    /// "2.mlp: addmm (backward)".
    [[nodiscard]] std::string label() const;
    /// Its range, special values and headroom, as a line of text.
    [[nodiscard]] std::string rangeText() const;
  };

  enum class Origin : uint8_t { Model, File };
  Origin origin = Origin::Model;
  std::vector<Node> nodes;

  [[nodiscard]] std::optional<size_t> firstProblem() const;
  /// The modules that have a value past the range of `dtype`.
  [[nodiscard]] std::vector<std::string> modulesPast(DType dtype) const;
  /// The first problem, or what was covered.
  [[nodiscard]] std::string headline() const;
};

/// Runs of nodes that lie in one module. Those of depth 0 go by the first part of the path, and so on.
struct Span {
  std::string name;  ///< the part of the path that this depth adds
  int depth;
  size_t first;
  size_t count;
};

/// Levels that every node shares, such as "model.layers", are left out.
std::vector<Span> spansOf(const Trace& trace, int depths);

}  // namespace ulp
