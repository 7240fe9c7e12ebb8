#pragma once

#include <QWidget>

#include "engine/hunt/hunt.hpp"

namespace ulp::ui {

/// Where a hunt's cases held and failed: lengths across, and the size of the values up.
class HuntMap : public QWidget {
  Q_OBJECT

 public:
  using Cells = decltype(Hunt::map);

  HuntMap();

  void present(const Cells& cells);
  [[nodiscard]] const Cells& cells() const { return cells_; }

 protected:
  void paintEvent(QPaintEvent* event) override;
  bool event(QEvent* event) override;

 private:
  [[nodiscard]] QRectF placeOf(std::pair<int, int> cell) const;

  Cells cells_;
  std::pair<int, int> decades_;
};

}  // namespace ulp::ui
