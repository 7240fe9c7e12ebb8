#include "ui/views/report_card_dialog.hpp"

#include <QDialogButtonBox>
#include <QHeaderView>
#include <QTableWidget>

#include "engine/diagnose/inspection.hpp"
#include "ui/plots/theme.hpp"

namespace ulp::ui {

ReportCardDialog::ReportCardDialog(QWidget* parent)
    : QDialog(parent),
      devices_(choice("device", tr("The Vulkan device to measure"), {}, [this](int item) { measure(item); })),
      status_(wrappedLabel("report status")),
      accuracies_(readOnlyTable("accuracies")),
      habits_(readOnlyTable("habits")) {
  setWindowTitle(tr("GPU report card"));
  setAttribute(Qt::WA_DeleteOnClose);
  accuracies_->setColumnCount(6);
  accuracies_->setHorizontalHeaderLabels(
      {tr("built-in"), tr("x from"), tr("worst ULP"), tr("at"), tr("Vulkan allows"), tr("of that, used")});
  habits_->setColumnCount(3);
  habits_->setHorizontalHeaderLabels({tr("habit"), tr("here"), tr("evidence")});
  auto* buttons = new QDialogButtonBox(QDialogButtonBox::Close);
  connect(buttons, &QDialogButtonBox::rejected, this, &QDialog::reject);
  auto* layout = new QVBoxLayout(this);
  layout->addWidget(devices_);
  layout->addWidget(status_);
  for (QTableWidget* table : {accuracies_, habits_}) {
    table->horizontalHeader()->setSectionResizeMode(QHeaderView::ResizeToContents);
    table->horizontalHeader()->setStretchLastSection(true);
    layout->addWidget(table, 1);
  }
  layout->addWidget(buttons);
  resize(px(740), px(440));
  measure(0);
}

void ReportCardDialog::measure(int device) {
  status_->setText(tr("Measuring…"));
  for (QTableWidget* table : {accuracies_, habits_}) table->setRowCount(0);
  job_.start(
      [this, device](const std::stop_token&) {
        return [this, device, all = vulkanDevices(), card = measureDevice({.device = device})] {
          devices_->clear();
          for (const DeviceInfo& info : all) devices_->addItem(qt(info.label()));
          devices_->setCurrentIndex(device);
          present(card);
        };
      },
      [this](const std::exception& error) { status_->setText(qt(messageOf(error))); });
}

void ReportCardDialog::present(const ReportCard& card) {
  status_->setText(
      tr("What an ordinary f32 shader gets from this driver, and so a run with native math. Strict math uses none of "
         "these but division."));
  accuracies_->setRowCount(static_cast<int>(card.accuracies.size()));
  for (int line = 0; line < accuracies_->rowCount(); ++line) {
    const ReportCard::Accuracy& own = card.accuracies[line];
    setCells(accuracies_, line,
             listOf(std::array{own.function, own.range, formatUlps(own.maxUlps), shortestDecimal(DType::F32, own.at),
                               own.allowed, own.usage()}));
    accuracies_->item(line, 5)->setForeground(verdictColour(own.share > 1 ? Verdict::Wrong : Verdict::Rounding));
  }
  habits_->setRowCount(static_cast<int>(card.habits.size()));
  for (int line = 0; line < habits_->rowCount(); ++line) {
    const ReportCard::Habit& own = card.habits[line];
    setCells(habits_, line, listOf(std::array{own.question, own.answer, own.evidence}));
  }
}

}  // namespace ulp::ui
