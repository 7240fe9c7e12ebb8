#pragma once

#include <QStackedWidget>

#include "ui/plots/heat_map.hpp"
#include "ui/plots/range_plot.hpp"
#include "ui/views/controls.hpp"
#include "ui/views/live_view.hpp"

namespace ulp::ui {

/// What each number format, or each of six block formats, would make of one input.
class FormatsTab : public LiveView, private Viewpoint {
  Q_OBJECT

 public:
  explicit FormatsTab(Session& session);

  void showSchemes(bool shown);

 protected:
  void present(const Snapshot& snapshot, const Focus& focus) override;

 private:
  struct Card {
    QComboBox* scheme;
    QLabel* figures;
    HeatMap* scales;
  };

  [[nodiscard]] const Focus& focus() const override { return own_; }
  void look(const std::function<void(Focus&)>& change) override;
  QWidget* makeCards();
  void presentFit(const Card& card, const std::optional<SchemeFit>& fit);

  QComboBox* input_;
  QComboBox* mode_;
  QStackedWidget* pages_;
  RangePlot* ranges_;
  std::vector<Card> cards_;
  Focus own_{.element = {0, 0}, .rowAxis = 0, .columnAxis = 1};
  LatestJob job_;
};

}  // namespace ulp::ui
