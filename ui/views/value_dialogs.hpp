#pragma once

#include <QDialogButtonBox>

#include "engine/experiment/input.hpp"

namespace ulp::ui {

/// Gives `dialog` its body, and buttons whose Cancel is wired.
QDialogButtonBox* furnishDialog(QDialog& dialog, const QString& title, QWidget* body);

/// Each gives nothing if the user cancels.
std::optional<Tensor> askForValues(QWidget* parent, const std::string& name, const Tensor& current);
std::vector<Edit> askForCellEdits(QWidget* parent, const std::string& name, const Tensor& current);

/// `filters` are such as "Images (*.png)". A name without an extension gets that of the chosen one.
QString askWhereToSave(QWidget* parent, const QString& title, const QString& name, const QStringList& filters);

}  // namespace ulp::ui
