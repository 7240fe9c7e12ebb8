#include "ui/views/value_dialogs.hpp"

#include <QDialogButtonBox>
#include <QFileDialog>
#include <QHeaderView>
#include <QPlainTextEdit>
#include <QPushButton>
#include <QTableView>

#include "engine/io/literal.hpp"
#include "ui/models/cell_table.hpp"
#include "ui/plots/theme.hpp"
#include "ui/views/controls.hpp"

namespace ulp::ui {
namespace {

QDialogButtonBox* furnish(QDialog& dialog, const QString& title, QWidget* body) {
  auto* buttons = new QDialogButtonBox(QDialogButtonBox::Ok | QDialogButtonBox::Cancel);
  auto* layout = new QVBoxLayout(&dialog);
  layout->addWidget(body);
  layout->addWidget(buttons);
  dialog.setWindowTitle(title);
  dialog.resize(620, 380);
  QObject::connect(buttons, &QDialogButtonBox::rejected, &dialog, &QDialog::reject);
  return buttons;
}

}  // namespace

std::optional<Tensor> askForValues(QWidget* parent, const std::string& name, const Tensor& current) {
  QDialog dialog(parent);
  auto* text = named(new QPlainTextEdit(current && current.size() <= 400 ? qt(formatLiteral(current)) : ""), "values");
  text->setFont(numberFont());
  text->setPlaceholderText(QObject::tr("[[1, 2, -inf], [4, 5, 6]], rows of numbers, or a NumPy or PyTorch printout"));
  QLabel* fault = faultLabel("values fault");
  std::optional<Tensor> values;
  QObject::connect(furnish(dialog, QObject::tr("Values of %1").arg(qt(name)), column({text, fault})),
                   &QDialogButtonBox::accepted, &dialog, [&] {
                     try {
                       values = parseLiteral(text->toPlainText().toStdString());
                       dialog.accept();
                     } catch (const Error& error) {
                       showFault(fault, error.what());
                     }
                   });
  dialog.exec();
  return values;
}

std::vector<Edit> askForCellEdits(QWidget* parent, const std::string& name, const Tensor& current) {
  CellTable cells(current);
  QDialog dialog(parent);
  auto* grid = named(new QTableView, "cells");
  grid->setModel(&cells);
  grid->setFont(numberFont());
  grid->horizontalHeader()->setDefaultSectionSize(84);
  QObject::connect(furnish(dialog, QObject::tr("Cells of %1").arg(qt(name)), grid), &QDialogButtonBox::accepted,
                   &dialog, &QDialog::accept);
  return dialog.exec() == QDialog::Accepted ? cells.edits() : std::vector<Edit>();
}

std::vector<std::string> askForFiles(QWidget* parent) {
  std::vector<std::string> paths;
  for (const QString& path : QFileDialog::getOpenFileNames(parent, QObject::tr("Open tensors"), {},
                                                           QObject::tr("NumPy arrays (*.npy);;All files (*)"))) {
    paths.push_back(path.toStdString());
  }
  return paths;
}

}  // namespace ulp::ui
