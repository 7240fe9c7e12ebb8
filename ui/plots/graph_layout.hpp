#pragma once

#include <QRectF>
#include <vector>

namespace ulp::ui {

struct GraphNode {
  QSizeF size;
  std::vector<size_t> operands;  ///< earlier nodes
};

/// Boxes in columns, with operands before their users. A long graph winds back and forth, as often as lets it be
/// drawn largest in `room`.
std::vector<QRectF> layOut(const std::vector<GraphNode>& nodes, QSizeF room);

QRectF boundsOf(const std::vector<QRectF>& boxes);

}  // namespace ulp::ui
