#pragma once

#include <QRectF>
#include <functional>

#include "engine/cpu/summary.hpp"
#include "engine/display/stretch.hpp"
#include "engine/tensor/layout.hpp"

namespace ulp::ui {

/// What every view looks at. It outlives edits.
struct Focus {
  static constexpr int mostExposure = 24;

  Coordinates element;
  int run = 0;
  int output = 0;
  int rowAxis = -1;  ///< none for a tensor of too low a rank
  int columnAxis = -1;
  QRectF zoom{0, 0, 1, 1};         ///< as fractions of the extents
  std::optional<bool> logColours;  ///< for results, if the user has chosen

  std::optional<Stretch> colourRange;  ///< likewise
  int exposure = 0;                    ///< each step halves the range that the colours span

  /// Results of one sign often span many decades.
  [[nodiscard]] bool usesLogColours(const Summary& range) const {
    return logColours.value_or(range.lowest >= 0 || range.highest <= 0);
  }

  /// Whether one of `axes`, if there are any, is on screen.
  [[nodiscard]] bool shows(const Axes& axes) const {
    return axes.empty() || std::ranges::contains(axes, rowAxis) || std::ranges::contains(axes, columnAxis);
  }

  bool operator==(const Focus&) const = default;
};

/// Whoever owns a focus: the session, or a view with coordinates of its own.
class Viewpoint {
 public:
  Viewpoint() = default;
  Viewpoint(const Viewpoint&) = delete;
  Viewpoint& operator=(const Viewpoint&) = delete;
  virtual ~Viewpoint() = default;

  [[nodiscard]] virtual const Focus& focus() const = 0;
  virtual void look(const std::function<void(Focus&)>& change) = 0;
};

}  // namespace ulp::ui
