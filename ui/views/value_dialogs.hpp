#pragma once

#include "engine/analysis/input.hpp"

class QWidget;

namespace ulp::ui {

/// Each gives nothing if the user cancels.
std::optional<Tensor> askForValues(QWidget* parent, const std::string& name, const Tensor& current);
std::vector<Edit> askForCellEdits(QWidget* parent, const std::string& name, const Tensor& current);
std::vector<std::string> askForFiles(QWidget* parent);

}  // namespace ulp::ui
