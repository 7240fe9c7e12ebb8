#pragma once

#include <QRectF>

#include "engine/tensor/layout.hpp"

namespace ulp::ui {

/// What every view looks at. It outlives edits.
struct Focus {
  Coordinates element;
  int run = 0;
  int output = 0;
  int rowAxis = -1;  ///< none for a tensor of too low a rank
  int columnAxis = -1;
  QRectF zoom{0, 0, 1, 1};  ///< as fractions of the extents
  bool logColours = true;   ///< for results, which often span many decades

  bool operator==(const Focus&) const = default;
};

}  // namespace ulp::ui
