#include "engine/io/literal.hpp"

#include "engine/io/plain_text.hpp"
#include "engine/io/printout.hpp"
#include "engine/io/table.hpp"
#include "engine/io/value_list.hpp"

namespace ulp {
namespace {

constexpr std::string_view separators = " \t\n,";
constexpr std::string_view wordEnds = " \t\n,[]{}";

class LiteralReader {
 public:
  explicit LiteralReader(std::string_view text) : rest_(text) {}

  Tensor read() {
    item(0);
    if (!next().empty()) throw Error("'{}' follows the end of the tensor", excerpt(rest_));
    return values_.tensor(shape_);
  }

 private:
  std::string_view next() {
    const size_t gap = std::min(rest_.find_first_not_of(separators), rest_.size());
    if (std::ranges::count(rest_.substr(0, gap), ',') > 1)
      throw Error("a value is missing after value {}", values_.size());
    rest_.remove_prefix(gap);
    return rest_.substr(0, std::max<size_t>(rest_.find_first_of(wordEnds), 1));
  }

  void item(int depth) {
    const std::string_view word = next();
    if (word.empty()) throw Error("{}", depth == 0 ? "there are no values" : "a closing bracket is missing");
    rest_.remove_prefix(word.size());
    const bool opens = word == "[" || word == "{";
    if (!opens && !values_.add(word)) throw Error("value {}: {}", values_.size() + 1, whyNoValue(word));
    const bool fits = opens ? values_.size() == 0 || depth < rankOf(shape_) : depth == rankOf(shape_);
    if (!fits) throw Error("numbers and lists are mixed at value {}", values_.size());
    if (!opens) return;
    if (depth == maxRank) throw Error("the rank is past the limit of {}", maxRank);
    if (depth == rankOf(shape_)) {
      shape_.push_back(0);
      rows_.push_back(0);
    }
    int64_t count = 0;
    for (; next() != (word == "[" ? "]" : "}"); ++count) item(depth + 1);
    rest_.remove_prefix(1);
    if (++rows_[depth] == 1) shape_[depth] = count;
    if (count != shape_[depth])
      throw Error("row {} has {}, row 1 has {}", rows_[depth], counted(count, "value"), shape_[depth]);
  }

  std::string_view rest_;
  Shape shape_;
  Shape rows_;
  ValueList values_;
};

/// What lies between the brackets of a list that holds no other.
std::optional<std::string_view> insideFlatList(std::string_view list) {
  if (!list.starts_with('[') || list.find('[', 1) != std::string_view::npos) return std::nullopt;
  return list.substr(1, list.size() - 2);
}

/// MATLAB's rows, which end at a semicolon or with their line. As in a table, one row or one column is a vector.
Tensor readMatrix(std::string_view inside) {
  const std::string lines = replaced(std::string(inside), ";", "\n");
  std::string nested;
  for (const std::string_view row : split(lines, '\n')) {
    if (!trimmed(row).empty()) nested += fmt::format("[{}]", row);
  }
  const Tensor matrix = LiteralReader("[" + nested + "]").read();
  return std::ranges::contains(matrix.shape(), 1) ? matrix.reshaped({matrix.size()}) : matrix;
}

/// The same lines are rows to MATLAB and one long list to NumPy, which breaks a line only near 75 letters.
void checkLineBreaks(std::string_view inside, int64_t values) {
  const std::vector<std::string_view> lines = split(trimmed(inside), '\n');
  const auto mayBeRow = [](std::string_view line) { return line.size() < 50 && !trimmed(line).ends_with(','); };
  const bool commaFirst = lines.size() > 1 && trimmed(lines[1]).starts_with(',');
  if (lines.size() > 1 && values > std::ssize(lines) && values % std::ssize(lines) == 0 && !commaFirst &&
      std::ranges::all_of(lines, mayBeRow))
    throw Error("the lines may be rows or one list; end each with ; for rows, or with a comma for one list");
}

Tensor readUnwrapped(const Unwrapped& text) {
  const auto flat = text.printed ? std::nullopt : insideFlatList(text.values);
  if (flat && flat->contains(';')) return readMatrix(*flat);
  Tensor tensor = LiteralReader(text.values).read();
  if (flat) checkLineBreaks(*flat, tensor.size());
  if (!text.shape || *text.shape == tensor.shape()) return tensor;
  checkLimits(*text.shape);
  if (tensor.rank() != 1 || tensor.size() != sizeOf(*text.shape))
    throw Error("the shape is given as {}, but the values have {}", describe(*text.shape), describe(tensor.shape()));
  return tensor.reshaped(*text.shape);
}

}  // namespace

LoadedTensor parseText(std::string_view text) {
  const std::string plain = plainText(text);
  const std::string code = withoutComments(plain);
  if (const auto list = unwrap(code))
    return {readUnwrapped(*list), list->printed ? "a printout, good only to the digits that it shows" : "", true};
  if (trimmed(plain).find_first_of(" \t\n,;|") == std::string_view::npos) return {LiteralReader(code).read(), "", true};
  return parseTable(plain);
}

std::string formatLiteral(const Tensor& tensor) {
  if (tensor.rank() == 0) return shortestDecimal(tensor.dtype(), tensor.at(0));
  std::string text = "[";
  for (int64_t row = 0; row < tensor.shape()[0]; ++row) {
    if (row > 0) text += tensor.rank() > 1 ? ",\n " : ", ";
    text += formatLiteral(tensor.viewed(tensor.layout().withoutFirstAxis(row)));
  }
  return text + "]";
}

}  // namespace ulp
