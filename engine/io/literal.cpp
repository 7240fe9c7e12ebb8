#include "engine/io/literal.hpp"

namespace ulp {
namespace {

constexpr std::string_view separators = " \t\r\n,";
constexpr std::string_view wordEnds = " \t\r\n,[]";

class LiteralReader {
 public:
  explicit LiteralReader(std::string_view text) : rest_(text) {}

  Tensor read() {
    item(0);
    if (!next().empty()) throw Error("'{}' follows the end of the tensor", excerpt(rest_));
    checkLimits(shape_);
    return {allTruths_ && !values_.empty() ? DType::Bool : DType::F64, shape_, values_};
  }

 private:
  std::string_view next() {
    const size_t gap = std::min(rest_.find_first_not_of(separators), rest_.size());
    if (std::ranges::count(rest_.substr(0, gap), ',') > 1)
      throw Error("a value is missing after value {}", values_.size());
    rest_.remove_prefix(gap);
    return rest_.substr(0, std::max<size_t>(rest_.find_first_of(wordEnds), 1));
  }

  void number(std::string_view word) {
    if (word == "...") throw Error("the printout leaves values out");
    const std::string lower = lowerCase(word);
    const bool isTruth = lower == "true" || lower == "false";
    const auto value = isTruth ? std::optional(lower == "true" ? 1.0 : 0.0) : parseNumber(word);
    if (!value) throw Error("'{}' is not a number", excerpt(word));
    allTruths_ = allTruths_ && isTruth;
    values_.push_back(*value);
  }

  void item(int depth) {
    const std::string_view word = next();
    if (word.empty()) throw Error("{}", depth == 0 ? "there are no values" : "a ']' is missing");
    rest_.remove_prefix(word.size());
    if (word != "[") number(word);
    const bool fits = word == "[" ? values_.empty() || depth < rankOf(shape_) : depth == rankOf(shape_);
    if (!fits) throw Error("numbers and lists are mixed at value {}", values_.size());
    if (word != "[") return;
    if (depth == maxRank) throw Error("the rank is past the limit of {}", maxRank);
    if (depth == rankOf(shape_)) {
      shape_.push_back(0);
      rows_.push_back(0);
    }
    int64_t count = 0;
    for (; next() != "]"; ++count) item(depth + 1);
    rest_.remove_prefix(1);
    if (++rows_[depth] == 1) shape_[depth] = count;
    if (count != shape_[depth])
      throw Error("row {} has {}, row 1 has {}", rows_[depth], counted(count, "value"), shape_[depth]);
  }

  std::string_view rest_;
  Shape shape_;
  Shape rows_;
  std::vector<double> values_;
  bool allTruths_ = true;
};

std::string bracketed(std::string_view text) {
  std::string plain(text);
  std::ranges::replace(plain, '\r', '\n');
  std::vector<std::string_view> lines = split(plain, '\n');
  std::erase_if(lines,
                [](std::string_view line) { return line.find_first_not_of(separators) == std::string_view::npos; });
  // 1,5 between tabs is one number in many countries and two in others.
  if (text.find(',') != std::string_view::npos && text.find_first_of("\t;") != std::string_view::npos) {
    throw Error(
        "commas beside tabs or semicolons are ambiguous; write decimals with a point and no thousands separator");
  }
  for (const std::string_view line : lines) {
    const std::string_view values = line.substr(0, line.find_last_not_of(separators));
    if (values.find("\t\t") != std::string_view::npos) throw Error("a cell is empty in '{}'", excerpt(line));
  }
  std::string rows = joined(lines, "", [](std::string_view line) { return fmt::format("[{}]", line); });
  std::ranges::replace(rows, ';', ',');
  return lines.size() > 1 ? "[" + rows + "]" : rows;
}

}  // namespace

Tensor parseLiteral(std::string_view text) {
  text = trimmed(text.substr(text.starts_with("\xEF\xBB\xBF") ? 3 : 0));
  const size_t open = text.find('[');
  if (open != std::string_view::npos && text.ends_with(')') &&
      (text.starts_with("tensor(") || text.starts_with("array("))) {
    text = text.substr(open, text.rfind(']') - open + 1);
  }
  if (text.starts_with('[') || text.find_first_of(" \t\r\n,;") == std::string_view::npos)
    return LiteralReader(text).read();
  return LiteralReader(bracketed(text)).read();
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
