#include "ui/views/value_dialogs.hpp"

#include <QDialog>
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
QDialogButtonBox* furnishDialog(QDialog& dialog, const QString& title, QWidget* body) {
  auto* buttons = new QDialogButtonBox(QDialogButtonBox::Ok | QDialogButtonBox::Cancel);
  buttons->setStyleSheet("QDialogButtonBox { dialogbuttonbox-buttons-have-icons: 0; }");
  auto* layout = new QVBoxLayout(&dialog);
  layout->addWidget(body);
  layout->addWidget(buttons);
  dialog.setWindowTitle(title);
  dialog.resize(620, 380);
  QObject::connect(buttons, &QDialogButtonBox::rejected, &dialog, &QDialog::reject);
  return buttons;
}

std::optional<Tensor> askForValues(QWidget* parent, const std::string& name, const Tensor& current) {
  QDialog dialog(parent);
  auto* text = named(new QPlainTextEdit(current ? qt(formatLiteral(current)) : ""), "values");
  text->setFont(numberFont());
  text->setPlaceholderText(QObject::tr("[[1, 2, -inf], [4, 5, 6]], rows of numbers, or a NumPy or PyTorch printout"));
  QLabel* fault = faultLabel("values fault");
  std::optional<Tensor> values;
  QObject::connect(furnishDialog(dialog, QObject::tr("Values of %1").arg(qt(name)), column({text, fault})),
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
  QObject::connect(furnishDialog(dialog, QObject::tr("Cells of %1").arg(qt(name)), grid), &QDialogButtonBox::accepted,
                   &dialog, &QDialog::accept);
  return dialog.exec() == QDialog::Accepted ? cells.edits() : std::vector<Edit>();
}

QString askWhereToSave(QWidget* parent, const QString& title, const QString& name, const QStringList& filters) {
  QFileDialog dialog(parent, title);
  dialog.setAcceptMode(QFileDialog::AcceptSave);
  dialog.setNameFilters(filters);
  const auto follow = [&](const QString& filter) { dialog.setDefaultSuffix(filter.section("*.", 1).chopped(1)); };
  QObject::connect(&dialog, &QFileDialog::filterSelected, &dialog, follow);
  follow(filters[0]);
  dialog.selectFile(name);
  return dialog.exec() == QDialog::Accepted ? dialog.selectedFiles().value(0) : QString();
}

}  // namespace ulp::ui
