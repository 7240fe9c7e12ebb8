#pragma once

#include <QStackedWidget>

#include "ui/views/controls.hpp"
#include "ui/views/live_view.hpp"

namespace ulp::ui {

/// The op's results on the input, or for a function of one variable its plot. A user's own formula leads with the plot.
class ValuesTab : public LiveView {
  Q_OBJECT

 public:
  explicit ValuesTab(Session& session);

  /// It holds until the op changes.
  void preferPlot(bool preferred);
  [[nodiscard]] bool showsPlot() const { return pages_->currentIndex() == 1; }

 signals:
  void turned();

 protected:
  void present(const Snapshot& snapshot, const Focus& focus) override;

 private:
  QComboBox* mode_;
  QStackedWidget* pages_;
  std::optional<std::pair<std::string, bool>> preference_;  ///< with the op that it was stated for
};

}  // namespace ulp::ui
