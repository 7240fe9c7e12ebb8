#include "engine/io/table.hpp"

#include <span>

#include "engine/io/table_text.hpp"
#include "engine/io/value_list.hpp"

namespace ulp {
namespace {

using Lines = std::span<const TableLine>;

bool isWhole(std::string_view cell) {
  return !cell.empty() && cell.find_first_not_of("-0123456789") == std::string_view::npos;
}

bool countsFrom(size_t start, std::span<const std::string_view> cells) {
  return !cells.empty() && std::ranges::all_of(cells, [&](auto cell) { return cell == std::to_string(start++); });
}

/// pandas numbers columns that have no names. Such a line is no row if its corner is unlike the cell below it.
bool numbersColumns(const Cells& own, const Cells& below) {
  return countsFrom(0, std::span(own).subspan(1)) &&
         (own[0].empty() ? !below[0].empty() : isWord(own[0]) && isWhole(below[0]));
}

/// A line with a number in it counts only if it starts with a word, is of another width than the rows, and is either a
/// sentence or lies above the header.
size_t countHeadings(const TableText& table) {
  const size_t width = table.lines.back().cells.size();
  size_t count = 0;
  for (size_t line = 0; line + 1 < table.lines.size(); ++line) {
    const Cells& own = table.lines[line].cells;
    if (own == Cells(1)) continue;
    const size_t numbers = std::ranges::count_if(own, mayBeValue);
    const bool names =
        (numbers == 0 && std::ranges::any_of(own, isWord)) || numbersColumns(own, table.lines[line + 1].cells);
    if (!names && (!isWord(own[0].substr(0, own[0].find(' '))) || own.size() == width)) break;
    const bool sentence = 2 * numbers < width && (own.size() == 1 || table.separator == ' ');
    if ((count == line && (names || sentence)) || (names && own.size() == width)) count = line + 1;
  }
  return count;
}

class TableReader {
 public:
  explicit TableReader(std::string_view text)
      : table_(splitTable(text)),
        headings_(Lines(table_.lines).first(countHeadings(table_))),
        rows_(Lines(table_.lines).subspan(headings_.size())) {
    for (const TableLine& line : headings_) {
      const bool lastUnnamed = line.cells.size() + 1 == width_ && line.text.ends_with(',');
      if (line.cells.size() == width_ || lastUnnamed) headers_.emplace_back(line.cells).resize(width_);
    }
    if (!headings_.empty())
      notes_.push_back(fmt::format("skipped {} above the values, {}'{}'", counted(std::ssize(headings_), "line"),
                                   headings_.size() > 1 ? "down to " : "", excerpt(headings_.back().text)));
    if (!headings_.empty() && headings_.back().cells.size() > width_ && table_.separator != ' ' &&
        rows_[0].text.ends_with(table_.separator))
      throw emptyCell(rows_[0], width_);
    while (start_ + 1 < width_ && isNameless(start_) && std::ranges::all_of(column(start_), &std::string_view::empty))
      ++start_;
    if (start_ + 1 < width_ && holdsRowNames(start_))
      notes_.push_back(fmt::format("took column {} for row names", ++start_));
  }

  LoadedTensor read() {
    for (const TableLine& row : rows_) readRow(row);
    refuseWhatIsAmbiguous();
    if (hasDecimalCommas(rows_, start_, table_.separator)) notes_.emplace_back("read commas as decimal marks");
    const int64_t rows = std::ssize(rows_);
    const int64_t columns = values_.size() / rows;
    if (const int64_t gaps = rows_.back().number - rows_[0].number + 1 - rows; gaps > 0)
      notes_.push_back(fmt::format("skipped {} among the values", counted(gaps, "empty or comment line")));
    return {values_.tensor(rows == 1 || columns == 1 ? Shape{rows * columns} : Shape{rows, columns}),
            joined(notes_, "; "), true};
  }

 private:
  [[nodiscard]] Cells column(size_t index) const {
    Cells cells;
    for (const TableLine& row : rows_) cells.push_back(index < row.cells.size() ? row.cells[index] : "");
    return cells;
  }

  [[nodiscard]] bool isNameless(size_t index) const {
    return std::ranges::all_of(headers_, [&](const Cells& header) { return header[index].empty(); });
  }

  /// Throws if the column could as well be values.
  [[nodiscard]] bool holdsRowNames(size_t index) const {
    const Cells cells = column(index);
    if (table_.lines.size() > 1 && std::ranges::all_of(cells, isWord)) return true;
    if (headings_.empty()) return false;
    const std::string name = headers_.empty() ? "" : lowerCase(headers_.back()[index]);
    const bool marked = !headers_.empty() && (isNameless(index) || name == "index" || name == "unnamed: 0");
    const bool counts = countsFrom(0, cells) || countsFrom(1, cells);
    if (marked && (counts || std::ranges::none_of(cells, isValue))) return true;
    if (!std::ranges::all_of(cells, isValue)) return false;  // the cell at fault is named when it is read
    const bool aloneWhole = std::ranges::all_of(cells, isWhole) && std::ranges::none_of(column(index + 1), isWhole);
    if (!marked && (cells.size() == 1 || !(counts || (aloneWhole && !headers_.empty())))) return false;
    throw Error(
        "column {} could be row numbers or values; remove it (index=False in pandas), or remove the header to keep it",
        index + 1);
  }

  void readRow(const TableLine& row) {
    for (size_t index = start_; index < row.cells.size(); ++index) {
      if (values_.add(withDecimalPoint(row.cells[index]))) continue;
      if (row.cells[index].empty()) throw emptyCell(row, index);
      throw Error(
          "line {}, column {}: {}{}", row.number, index + 1, whyNoValue(row.cells[index]),
          &row == rows_.data() && headers_.empty() ? "; if the line is a title or a header, start it with #" : "");
    }
    const auto count = [&](const TableLine& line) {
      return static_cast<int64_t>(std::max(line.cells.size(), start_) - start_);
    };
    if (count(row) != count(rows_[0]))
      throw Error("row {} has {}, row 1 has {} (line {})", &row - rows_.data() + 1, counted(count(row), "value"),
                  count(rows_[0]), row.number);
  }

  void refuseWhatIsAmbiguous() {
    if (const TableLine& last = rows_.back(); start_ > 0 && lowerCase(last.cells[start_ - 1]).ends_with("total"))
      throw Error("line {} could be a total or values; remove it, or give it another name", last.number);
    for (size_t index = start_; !headers_.empty() && index < width_; ++index) {
      if (isNameless(index))
        throw Error("column {} has no name, so it may hold row numbers; name it or remove it", index + 1);
    }
    if (table_.separator == ',' && width_ == 2 && headers_.empty() && !headings_.empty() &&
        std::ranges::all_of(column(1), isWhole) && std::ranges::all_of(column(0), isWhole))
      throw Error("the comma in '{}' is ambiguous; write decimals with a point, or name both columns",
                  excerpt(rows_[0].text));
    const auto valuesOf = [&](const TableLine& row) { return std::span(row.cells).subspan(start_); };
    if (!headers_.empty() || rows_.size() == 1 || !countsFrom(0, valuesOf(rows_[0]))) return;
    if (std::ranges::none_of(rows_.subspan(1),
                             [&](const auto& row) { return std::ranges::any_of(valuesOf(row), isWhole); }))
      throw Error("line {} could be column numbers or values; save with header=False, or write its first value as 0.0",
                  rows_[0].number);
    if (width_ > start_ + 1) notes_.emplace_back("took the first row, 0, 1, ..., for values and not for a header");
  }

  static Error emptyCell(const TableLine& row, size_t index) {
    return Error("line {}, column {} is empty; write nan for a missing value", row.number, index + 1);
  }

  TableText table_;
  Lines headings_;  // titles and headers
  Lines rows_;
  size_t width_ = rows_.back().cells.size();
  std::vector<Cells> headers_;  // the headings that are as wide as the rows
  size_t start_ = 0;            // the first column of values
  ValueList values_;
  std::vector<std::string> notes_;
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
