#include "engine/io/literal.hpp"

#include "engine/io/table.hpp"
#include "engine/io/value_list.hpp"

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

  void number(std::string_view word) {
    if (word == "...") throw Error("the printout leaves values out");
    if (!values_.add(word)) throw Error("value {}: '{}' is not a number", values_.size() + 1, excerpt(word));
  }

  void item(int depth) {
    const std::string_view word = next();
    if (word.empty()) throw Error("{}", depth == 0 ? "there are no values" : "a ']' is missing");
    rest_.remove_prefix(word.size());
    if (word != "[") number(word);
    const bool fits = word == "[" ? values_.size() == 0 || depth < rankOf(shape_) : depth == rankOf(shape_);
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
  ValueList values_;
};

/// The values of `tensor([1, 2], dtype=...)`, `x = np.array([1, 2])` or `tensor(2.5)`; nothing for any other text.
std::optional<std::string_view> insidePrintout(std::string_view text) {
  const size_t open = text.find('(');
  const std::string callee = lowerCase(text.substr(0, open == std::string_view::npos ? 0 : open));
  if (!callee.ends_with("tensor") && !callee.ends_with("array")) return std::nullopt;
  const std::string_view inside = trimmed(text.substr(open + 1));
  if (!inside.starts_with('[')) return inside.substr(0, inside.find_first_of(",)"));
  return inside.substr(0, inside.rfind(']') + 1);
}

}  // namespace

std::string_view withoutByteOrderMark(std::string_view text) {
  return trimmed(text.substr(text.starts_with("\xEF\xBB\xBF") ? 3 : 0));
}

LoadedTensor parseText(std::string_view text) {
  // Web pages and chat programs put no-break spaces into what is copied from them.
  constexpr std::string_view noBreakSpace = "\xC2\xA0";
  if (text.find(noBreakSpace) != std::string_view::npos)
    return parseText(replaced(std::string(text), noBreakSpace, " "));
  std::string_view plain = withoutByteOrderMark(text);
  // A Markdown fence around the values, or comments above them.
  if (plain.ends_with("\n```")) plain = text = plain.substr(0, plain.size() - 4);
  while ((plain.starts_with('#') || plain.starts_with("```")) && plain.find('\n') != std::string_view::npos)
    plain = trimmed(plain.substr(plain.find('\n')));
  if (const auto inside = insidePrintout(plain))
    return {LiteralReader(*inside).read(), "a printout, good only to the digits that it shows", true};
  if (plain.starts_with('[') || trimmed(text).find_first_of(" \t\r\n,;|") == std::string_view::npos)
    return {LiteralReader(plain).read(), "", true};
  return parseTable(text.substr(text.starts_with("\xEF\xBB\xBF") ? 3 : 0));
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
