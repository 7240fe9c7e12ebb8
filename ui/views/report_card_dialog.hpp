#pragma once

#include <QDialog>

#include "engine/vulkan/report_card.hpp"
#include "ui/models/latest_job.hpp"
#include "ui/views/controls.hpp"

namespace ulp::ui {

/// What a Vulkan device's own arithmetic does, measured while the user waits.
class ReportCardDialog : public QDialog {
  Q_OBJECT

 public:
  explicit ReportCardDialog(QWidget* parent);

 private:
  void measure(int device);
  void present(const ReportCard& card);

  QComboBox* devices_;
  QLabel* status_;
  QTableWidget* accuracies_;
  QTableWidget* habits_;
  LatestJob job_;
};

}  // namespace ulp::ui
