#include "engine/io/table.hpp"

#include <span>

#include "engine/io/value_list.hpp"

namespace ulp {
namespace {

using Cells = std::vector<std::string_view>;

struct TextLine {
  int64_t number;
  std::string_view text;
};

bool isComment(std::string_view line) {
  // A spreadsheet's #N/A and #DIV/0! are bad values, and no comments.
  const std::string_view first = line.substr(0, line.find_first_of(",;\t "));
  return line.starts_with('#') && first != "#N/A" && !first.ends_with('!') && !first.ends_with('?');
}

std::vector<TextLine> filledLines(std::string_view text) {
  std::vector<TextLine> lines;
  const char end = text.find('\n') == std::string_view::npos ? '\r' : '\n';
  int64_t number = 0;
  for (const std::string_view line : split(text, end)) {
    ++number;
    if (trimmed(line) == "\"\"") throw Error("line {} is an empty cell; write nan for a missing value", number);
    if (line.find_first_not_of(" \t\r,;|\"\x1A") != std::string_view::npos && !isComment(trimmed(line)))
      lines.push_back({number, line});
  }
  return lines;
}

/// Without quotes or blanks around them, and without empty ones at the end. A space stands for any run of blanks.
Cells cellsOf(std::string_view line, char separator) {
  Cells cells;
  bool quoted = false;
  for (size_t at = 0, start = 0; at <= line.size(); ++at) {
    if (at < line.size() && line[at] == '"') quoted = !quoted;
    if (at < line.size() && (quoted || (line[at] != separator && (separator != ' ' || line[at] != '\t')))) continue;
    std::string_view cell = trimmed(line.substr(start, at - start));
    if (cell.size() >= 2 && cell.front() == '"' && cell.back() == '"') cell = trimmed(cell.substr(1, cell.size() - 2));
    if (separator != ' ' || !cell.empty()) cells.push_back(cell);
    start = at + 1;
  }
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  return cells;
}

std::string withDecimalPoint(std::string_view cell) { return replaced(std::string(cell), ",", "."); }

bool isValue(std::string_view cell) { return valueOfWord(withDecimalPoint(cell)).has_value(); }

/// From the last line that some separator parts into numbers, since a title may hold any of them.
char separatorOf(const std::vector<TextLine>& lines) {
  for (auto line = lines.rbegin(); line != lines.rend(); ++line) {
    for (const char separator : {'\t', ';', '|', ',', ' '}) {
      const Cells cells = cellsOf(line->text, separator);
      const bool parts =
          cells.size() > 1 || (separator != ' ' && line->text.find(separator) != std::string_view::npos &&
                               line->text.find('"') == std::string_view::npos);
      if (parts && std::ranges::any_of(cells, isValue)) return separator;
    }
  }
  return ',';
}

/// 0, 1, 2, ..., as pandas names columns that have no names.
bool isNumbering(std::span<const std::string_view> cells) {
  for (size_t index = 0; index < cells.size(); ++index) {
    if (cells[index] != std::to_string(index)) return false;
  }
  return !cells.empty();
}

class TableReader {
 public:
  explicit TableReader(std::string_view text) : lines_(filledLines(text)), separator_(separatorOf(lines_)) {
    if (lines_.empty()) throw Error("there are no values");
    width_ = cells(lines_.size() - 1).size();
    while (first_ + 1 < lines_.size() && isHeading(first_)) ++first_;
    checkNumberedHeader();
    findLabels();
  }

  LoadedTensor read() {
    int64_t columns = 0;
    for (size_t line = first_; line < lines_.size(); ++line) {
      const int64_t count = readRow(line);
      if (line == first_) columns = count;
      if (count != columns)
        throw Error("row {} has {}, row 1 has {}{}", line - first_ + 1, counted(count, "value"), columns,
                    lines_[line].number == static_cast<int64_t>(line - first_ + 1)
                        ? ""
                        : fmt::format(" (line {})", lines_[line].number));
    }
    checkDecimalMarks();
    std::vector<std::string> notes;
    if (first_ > 0)
      notes.push_back(fmt::format("skipped {} above the values", counted(static_cast<int64_t>(first_), "line")));
    const int64_t empty =
        lines_.back().number - lines_[first_].number + 1 - static_cast<int64_t>(lines_.size() - first_);
    if (empty > 0) notes.push_back(fmt::format("skipped {} among them", counted(empty, "empty line")));
    if (first_ == 0 && lines_.size() > 1 && columns > 1 && isNumbering(cells(0)))
      notes.emplace_back("took the first row, 0, 1, ..., for values and not for a header");
    if (labelled_) notes.emplace_back("took the first column for row names");
    if (!commaCell_.empty()) notes.emplace_back("read commas as decimal marks");
    const auto rows = static_cast<int64_t>(lines_.size() - first_);
    return {values_.tensor(rows == 1 || columns == 1 ? Shape{rows * columns} : Shape{rows, columns}),
            joined(notes, "; "), true};
  }

 private:
  [[nodiscard]] Cells cells(size_t line) const { return cellsOf(lines_[line].text, separator_); }

  /// A row with a typing slip must not pass for one, so any number in a row of the table's width counts against it.
  [[nodiscard]] bool isHeading(size_t line) const {
    const Cells own = cells(line);
    if (std::ranges::none_of(own, isValue)) return true;
    if (isValue(own[0])) return separator_ == ' ' && own.size() + 1 == width_ && isNumbering(own);
    const bool namesColumns = isNumbering(std::span(own).subspan(1)) && (own.size() > 2 || own[0].empty());
    return (namesColumns && !cells(line + 1).at(0).empty()) ||
           (!own[0].empty() && own.size() != width_ &&
            !(own.size() > 2 && std::all_of(own.begin() + 1, own.end(), isValue)));
  }

  void checkNumberedHeader() const {
    if (first_ > 0 || lines_.size() < 2 || !isNumbering(cells(0))) return;
    const auto isWhole = [](std::string_view cell) {
      return cell.find_first_not_of("-0123456789") == std::string_view::npos;
    };
    for (size_t line = 1; line < std::min<size_t>(lines_.size(), 8); ++line) {
      if (std::ranges::any_of(cells(line), isWhole)) return;
    }
    throw Error("line {} could be column numbers or values; save with header=False, or write its first value as 0.0",
                lines_[0].number);
  }

  void findLabels() {
    const Cells top = cells(first_);
    const Cells bottom = cells(lines_.size() - 1);
    const auto blank = [&](const Cells& row) { return margin_ < row.size() && row[margin_].empty(); };
    while (blank(top) && blank(bottom) && lines_.size() > first_ + 1) ++margin_;
    if (margin_ + 1 >= std::min(top.size(), bottom.size())) return;
    Cells header = first_ > 0 ? cells(first_ - 1) : Cells();
    if (first_ > 1 && cells(first_ - 2).size() == top.size() && cells(first_ - 2)[margin_].empty())
      header = cells(first_ - 2);  // units may follow it
    const auto nameless = std::find(header.begin() + std::min(margin_ + 1, header.size()), header.end(), "");
    if (header.size() == top.size() && std::ranges::count(header, "") == 1 && header.size() > 2 &&
        nameless != header.end())
      throw Error("column {} alone has no name, so it may hold row numbers; name it or remove it",
                  nameless - header.begin() + 1);
    const std::string corner = header.size() == top.size() ? lowerCase(header[margin_]) : "none";
    const bool counts = top[margin_] == "0" || top[margin_] == "1";
    labelled_ = corner.empty() || corner == "index" || corner == "unnamed: 0" ||
                (header.size() > 1 && header.size() + 1 == top.size() && counts && separator_ == ' ' &&
                 lines_[first_ - 1].text.starts_with(' ')) ||
                (lines_.size() > 1 && !top[margin_].empty() && !isValue(top[margin_]) && !isValue(bottom[margin_]));
    if (separator_ != ' ' && header.size() > top.size() &&
        std::ranges::count(lines_[first_].text, separator_) + 1 == std::ssize(header))
      throw emptyCell(first_, top.size());
  }

  [[nodiscard]] Error emptyCell(size_t line, size_t column) const {
    return Error("line {}, column {} is empty; write nan for a missing value", lines_[line].number, column + 1);
  }

  int64_t readRow(size_t line) {
    const Cells row = cells(line);
    const int64_t before = values_.size();
    for (size_t column = 0; column < row.size(); ++column) {
      const std::string_view cell = row[column];
      if (column < margin_ ? cell.empty() : labelled_ && column == margin_) continue;
      if (cell.empty()) throw emptyCell(line, column);
      if (cell == "...") throw Error("the printout leaves values out");
      const bool comma = cell.find(',') != std::string_view::npos;
      if (!(comma ? values_.add(withDecimalPoint(cell)) : values_.add(cell)))
        throw Error("line {}, column {}: '{}' is not a number", lines_[line].number, column + 1, excerpt(cell));
      if (comma) noteComma(cell);
      if (pointCell_.empty() && cell.find('.') != std::string_view::npos) pointCell_ = cell;
    }
    return values_.size() - before;
  }

  void noteComma(std::string_view cell) {
    commaCell_ = cell;
    const std::string_view digits = cell.substr(cell.starts_with('-') ? 1 : 0);
    const size_t comma = digits.find(',');
    mayBeThousands_ = mayBeThousands_ && comma <= 3 && digits.size() == comma + 4 && !digits.starts_with('0');
  }

  void checkDecimalMarks() const {
    if (commaCell_.empty()) return;
    // On one line, 1,2;3,4 and 1,2 3,4 may be two rows.
    if (pointCell_.empty() && lines_.size() > 1 && separator_ != ' ' && (separator_ == ';' || !mayBeThousands_)) return;
    throw Error("the comma in '{}' is ambiguous; write decimals with a point, and no thousands separator",
                excerpt(commaCell_));
  }

  std::vector<TextLine> lines_;
  char separator_;
  size_t width_ = 0;
  size_t first_ = 0;   // line of values
  size_t margin_ = 0;  // empty columns on the left
  bool labelled_ = false;
  ValueList values_;
  std::string_view commaCell_;
  std::string_view pointCell_;
  bool mayBeThousands_ = true;
};

}  // namespace

LoadedTensor parseTable(std::string_view text) { return TableReader(text).read(); }

void writeTable(const ByteSink& sink, const Tensor& tensor, char separator) {
  const int64_t width = tensor.rank() < 2 ? 1 : tensor.shape().back();
  const DType spelt = isNarrow(tensor.dtype()) ? DType::F32 : tensor.dtype();  // text is read as f32
  std::string text;
  for (int64_t element = 0, count = tensor.size(); element < count; ++element) {
    const std::string word = shortestDecimal(spelt, tensor.at(element));
    text += element == 0 && word == "0" ? "0.0" : word;  // 0,1,2 on top could be a header
    text += (element + 1) % width == 0 ? '\n' : separator;
    if (text.size() > 65536 || element + 1 == count) sink(std::exchange(text, {}));
  }
}

}  // namespace ulp
