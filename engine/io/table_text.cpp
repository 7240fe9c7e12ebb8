#include "engine/io/table_text.hpp"

#include "engine/io/plain_text.hpp"
#include "engine/io/value_list.hpp"

namespace ulp {
namespace {

bool hasBetweenDigits(std::string_view cell, char mark) {
  const auto isDigit = [&](size_t at) { return at < cell.size() && cell[at] >= '0' && cell[at] <= '9'; };
  const size_t at = cell.find(mark);
  return at != std::string_view::npos && isDigit(at - 1) && isDigit(at + 1);
}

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
  while (cells.size() > 1 && cells.back().empty()) cells.pop_back();
  return cells.empty() ? Cells(1) : cells;
}

/// The one that parts the last lines into the most values, since a title may hold any of them.
char separatorOf(std::span<const TableLine> lines) {
  std::pair<int64_t, char> best{0, ','};
  for (const char separator : {'\t', ';', '|', ',', ' '}) {
    int64_t values = 0;
    for (const TableLine& line : lines.last(std::min<size_t>(lines.size(), 16))) {
      if (line.text.contains(separator)) values += std::ranges::count_if(cellsOf(line.text, separator), isValue);
    }
    if (values > best.first) best = {values, separator};
  }
  return best.second;
}

}  // namespace

TableText splitTable(std::string_view text) {
  TableText table;
  int64_t number = 0;
  for (const std::string_view line : split(text, '\n')) {
    ++number;
    const bool emptyCell = trimmed(line) == "\"\"";  // as pandas writes a missing value in a single column
    if ((line.find_first_not_of(" \t,;|\"") == std::string_view::npos && !emptyCell) || startsComment(trimmed(line)))
      continue;
    if (std::ranges::count(line, '"') % 2 != 0)
      throw Error("line {} leaves a quote open; remove the quote, or the line break within the cell", number);
    table.lines.push_back({number, line});
  }
  if (table.lines.empty()) throw Error("there are no values");
  table.separator = separatorOf(table.lines);
  for (TableLine& line : table.lines) line.cells = cellsOf(line.text, table.separator);
  // pandas prints blanks where its files have the index's empty header.
  TableLine& top = table.lines[0];
  if (table.separator == ' ' && top.text.starts_with("  ") && top.cells.size() + 1 == table.lines.back().cells.size())
    top.cells.insert(top.cells.begin(), "");
  return table;
}

std::string withDecimalPoint(std::string_view cell) {
  return hasBetweenDigits(cell, ',') ? replaced(std::string(cell), ",", ".") : std::string(cell);
}

bool isValue(std::string_view cell) { return valueOfWord(withDecimalPoint(cell)).has_value(); }

bool mayBeValue(std::string_view cell) { return isValue(cell) || startsAsNumber(cell) || hasBetweenDigits(cell, '.'); }

bool isWord(std::string_view cell) {
  constexpr std::array<std::string_view, 9> missing{"", "-", "?", "...", "na", "n/a", "<na>", "none", "null"};
  const bool spreadsheetError = cell.size() > 1 && cell.starts_with('#');
  return !mayBeValue(cell) && !spreadsheetError && !std::ranges::contains(missing, lowerCase(cell));
}

bool hasDecimalCommas(std::span<const TableLine> rows, size_t start, char separator) {
  std::string_view withComma;
  bool points = false;
  bool thousands = separator != ';';
  for (const TableLine& row : rows) {
    for (const std::string_view cell : std::span(row.cells).subspan(start)) {
      points = points || cell.contains('.');
      if (!hasBetweenDigits(cell, ',')) continue;
      withComma = cell;
      const std::string_view digits = cell.substr(cell.find_first_of("0123456789"));
      thousands = thousands && digits.find(',') <= 3 && digits.size() == digits.find(',') + 4 && digits[0] != '0';
    }
  }
  // On one line, 1,2;3,4 and 1,2 3,4 may be two rows.
  if (!withComma.empty() && (points || thousands || rows.size() == 1 || separator == ' '))
    throw Error("the comma in '{}' is ambiguous; write decimals with a point, and no thousands separator",
                excerpt(withComma));
  return !withComma.empty();
}

}  // namespace ulp
