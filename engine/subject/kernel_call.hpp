#pragma once

#include <deque>

#include "engine/subject/subject.hpp"

namespace ulp {

/// A problem as a kernel sees it: row-major buffers, with masks and whole numbers as i32. Each lies between guards, and
/// each output starts out poisoned.
class KernelCall {
 public:
  KernelCall(const Problem& problem, const Reference& reference);

  /// Of an input, or of an output such as y or dx. Only the outputs that are asked for are judged.
  template <class Element = float>
  Element* data(const std::string& name) {
    return static_cast<Element*>(dataOf(name, sizeof(Element)));
  }

  [[nodiscard]] bool has(const std::string& input) const { return problem_.inputs.contains(input); }
  [[nodiscard]] const Shape& shape(const std::string& input) const { return problem_.inputs.at(input).shape(); }
  /// The length of a slice of the first input, and how many slices there are.
  [[nodiscard]] int64_t columns() const { return columns_; }
  [[nodiscard]] int64_t rows() const { return columns_ == 0 ? 0 : problem_.first().size() / columns_; }
  /// The value of a formula in the op's parameters, the inputs' shapes, `rows` and `columns`, such as "eps".
  [[nodiscard]] double number(const std::string& formula) const;
  [[nodiscard]] std::vector<double> numbers(const Syntax& formula) const;

  // For those who hand the buffers on.

  /// The number of that tensor's buffer, which is made now if it is the first use.
  uint32_t bufferFor(const std::string& name);
  void addScratch(const std::string& name, size_t bytes);
  /// With their guards.
  [[nodiscard]] std::vector<std::string> contents() const;
  void replaceContents(std::vector<std::string> contents);

  /// Gives `answer` the outputs, and the first misconduct that the buffers show.
  void collect(Answer& answer) const;

 private:
  struct Buffer {
    std::string name;
    DType dtype;
    std::string bytes;
    Tensor input;  ///< as it was, if it is one
    std::optional<size_t> output;
  };

  void* dataOf(const std::string& name, size_t elementBytes);
  [[nodiscard]] std::optional<Misconduct> misconductIn(const Buffer& buffer) const;

  const Problem& problem_;
  const Reference& reference_;
  int64_t columns_;
  mutable std::optional<Program> program_;  // for its parameters
  std::deque<Buffer> buffers_;
};

}  // namespace ulp
