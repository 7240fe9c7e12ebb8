#pragma once

#include <QWidget>

#include "ui/models/snapshot.hpp"

namespace ulp::ui {

/// Writes what the plots and tables in `view` show as CSV, with the columns plot, series, x and y.
void writeNumbers(const std::string& path, QWidget& view, const Snapshot* snapshot);

}  // namespace ulp::ui
