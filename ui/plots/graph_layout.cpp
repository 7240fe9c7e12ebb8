#include "ui/plots/graph_layout.hpp"

#include <algorithm>
#include <ranges>

#include "ui/plots/theme.hpp"

namespace ulp::ui {
namespace {

using Column = std::vector<size_t>;

constexpr double worthWinding = 1.12;  // a straight graph is easier to read, so winding must gain this much

/// Each node stands just before the first that uses it.
std::vector<Column> columnsOf(const std::vector<GraphNode>& nodes) {
  std::vector<size_t> fromEnd(nodes.size());
  for (size_t node = nodes.size(); node-- > 0;) {
    for (const size_t operand : nodes[node].operands) fromEnd[operand] = std::max(fromEnd[operand], fromEnd[node] + 1);
  }
  std::vector<Column> columns(std::ranges::max(fromEnd) + 1);
  for (size_t node = 0; node < nodes.size(); ++node) columns[columns.size() - 1 - fromEnd[node]].push_back(node);
  return columns;
}

std::vector<QRectF> wound(const std::vector<GraphNode>& nodes, const std::vector<Column>& columns, size_t perBand) {
  const auto placeOf = [&](size_t column) {
    return column / perBand % 2 == 0 ? column % perBand : perBand - 1 - column % perBand;
  };
  std::vector<double> widths(perBand);
  std::vector<size_t> depths(columns.size() / perBand + 1);
  for (size_t column = 0; column < columns.size(); ++column) {
    for (const size_t node : columns[column])
      widths[placeOf(column)] = std::max(widths[placeOf(column)], nodes[node].size.width());
    depths[column / perBand] = std::max(depths[column / perBand], columns[column].size());
  }
  const double pitch = nodes[0].size.height() + px(14);
  std::vector<QRectF> boxes(nodes.size());
  for (size_t column = 0; column < columns.size(); ++column) {
    const size_t band = column / perBand;
    QPointF centre(widths[placeOf(column)] / 2, pitch * static_cast<double>(depths[band] - columns[column].size()) / 2);
    for (const double width : widths | std::views::take(placeOf(column))) centre.rx() += width + px(26);
    for (const size_t depth : depths | std::views::take(band))
      centre.ry() += pitch * static_cast<double>(depth) + px(18);
    for (const size_t node : columns[column]) {
      boxes[node].setSize(nodes[node].size);
      boxes[node].moveCenter(centre);
      centre.ry() += pitch;
    }
  }
  return boxes;
}

}  // namespace

QRectF boundsOf(const std::vector<QRectF>& boxes) {
  return std::ranges::fold_left(boxes, QRectF(), std::bit_or()).adjusted(-4, -px(24), 4, 4);
}

std::vector<QRectF> layOut(const std::vector<GraphNode>& nodes, QSizeF room) {
  const std::vector<Column> columns = columnsOf(nodes);
  std::vector<QRectF> best;
  double largest = 0;
  for (size_t perBand = columns.size(); perBand > 0; --perBand) {
    const std::vector<QRectF> boxes = wound(nodes, columns, perBand);
    const QSizeF size = boundsOf(boxes).size();
    const double scale = std::min({room.width() / size.width(), room.height() / size.height(), 1.0});
    if (!best.empty() && scale < worthWinding * largest) continue;
    best = boxes;
    largest = scale;
  }
  return best;
}

}  // namespace ulp::ui
