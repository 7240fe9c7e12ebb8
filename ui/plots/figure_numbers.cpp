#include "ui/plots/figure_numbers.hpp"

#include <QTableWidget>
#include <ranges>

#include "engine/tensor/file.hpp"
#include "ui/plots/chart.hpp"
#include "ui/plots/expression_graph.hpp"
#include "ui/plots/heat_map.hpp"
#include "ui/plots/theme.hpp"

namespace ulp::ui {
namespace {

/// A spreadsheet would take words that start with a sign for a formula.
std::string cellOf(const QString& text) {
  std::string words = text.simplified().toStdString();
  if (parseNumber(words)) return words;
  const bool looksActive = !words.empty() && std::string_view("=+-@").contains(words[0]);
  return fmt::format("\"{}{}\"", looksActive ? "'" : "", replaced(words, "\"", "\"\""));
}

QString nameOfSeries(const Chart::Series& series, const Snapshot* snapshot) {
  if (!series.name.isEmpty() || series.style == Chart::Series::Style::Bars) return series.name;
  for (int run = 0; snapshot != nullptr && run < std::ssize(snapshot->runs); ++run) {
    if (series.colour == runColour(run)) return runLetter(run) + ": " + qt(snapshot->describeRun(run));
  }
  return series.isTruth() ? "true value" : "budget";
}

void writeChart(const ByteSink& write, const Chart& chart, const Snapshot* snapshot) {
  for (const Chart::Series& series : chart.series()) {
    const std::string start = cellOf(chart.frame().up) + "," + cellOf(nameOfSeries(series, snapshot));
    for (const auto [position, value] : std::views::zip(series.curve.positions, series.curve.values))
      write(fmt::format("{},{},{}\n", start, chart.readingAt(position), value));
  }
}

/// A series is a row.
void writeMap(const ByteSink& write, const HeatMap& map) {
  const auto [cells, corner] = map.visiblePart();
  const std::string title = cellOf(map.content().title);
  const Coordinates origin = clampedTo(map.content().origin, {maxElements, maxElements});
  for (int64_t cell = 0; cells && cell < cells.size(); ++cell) {
    write(fmt::format("{},{},{},{}\n", title, origin[0] + corner.y() + cell / cells.shape()[1],
                      origin[1] + corner.x() + cell % cells.shape()[1], cells.at(cell)));
  }
}

void writeGraph(const ByteSink& write, const ExpressionGraph& graph) {
  for (const Subexpression& part : graph.parts()) {
    write(fmt::format("steps,{0},value,{1}\nsteps,{0},true value,{2}\nsteps,{0},ULP made,{3}\n", cellOf(qt(part.text)),
                      part.value, part.truth, part.localUlps.value_or(0)));
  }
}

void writeTable(const ByteSink& write, const QTableWidget& table) {
  const QAbstractItemModel& model = *table.model();
  for (const auto [line, column] :
       std::views::cartesian_product(std::views::iota(0, model.rowCount()), std::views::iota(0, model.columnCount()))) {
    write(fmt::format("{},{},{},{}\n", cellOf(table.objectName()),
                      cellOf(model.headerData(line, Qt::Vertical).toString()),
                      cellOf(model.headerData(column, Qt::Horizontal).toString()),
                      cellOf(model.index(line, column).data().toString())));
  }
}

}  // namespace

void writeNumbers(const std::string& path, QWidget& view, const Snapshot* snapshot) {
  writeFile(path, [&](const ByteSink& file) {
    bool isEmpty = true;
    const ByteSink write = [&](std::string_view line) {
      if (std::exchange(isEmpty, false)) file("plot,series,x,y\n");
      file(line);
    };
    for (const QWidget* part : view.findChildren<QWidget*>() << &view) {
      if (!part->isVisible()) continue;
      if (const auto* chart = qobject_cast<const Chart*>(part)) writeChart(write, *chart, snapshot);
      if (const auto* map = qobject_cast<const HeatMap*>(part)) writeMap(write, *map);
      if (const auto* graph = qobject_cast<const ExpressionGraph*>(part)) writeGraph(write, *graph);
      if (const auto* table = qobject_cast<const QTableWidget*>(part)) writeTable(write, *table);
    }
    if (isEmpty) throw Error("this view has no curve, map or table whose numbers could be written");
  });
}

}  // namespace ulp::ui
