#include "ui/views/values_tab.hpp"

#include "ui/plots/figure.hpp"
#include "ui/views/output_tab.hpp"
#include "ui/views/plot_view.hpp"

namespace ulp::ui {

ValuesTab::ValuesTab(Session& session)
    : LiveView(session),
      mode_(choice("values view", tr("What to show"), {tr("on your input"), tr("plotted against its variable")},
                   [this](int item) { preferPlot(item == 1); })),
      pages_(new QStackedWidget) {
  mode_->setSizeAdjustPolicy(QComboBox::AdjustToContents);
  pages_->addWidget(new OutputTab(session, "values", false));
  pages_->addWidget(new PlotView(session));
  for (int page = 0; page < pages_->count(); ++page) pages_->widget(page)->layout()->setContentsMargins({});
  auto* layout = new QVBoxLayout(this);
  layout->setSpacing(4);
  layout->addWidget(Figure::asHint(row({{mode_, 0}, {plainLabel(), 1}})));
  layout->addWidget(pages_, 1);
  mode_->parentWidget()->hide();
  connect(pages_, &QStackedWidget::currentChanged, this, &ValuesTab::turned);
}

void ValuesTab::preferPlot(bool preferred) {
  preference_ = {session().experiment().op->name, preferred};
  refresh();
}

void ValuesTab::present(const Snapshot& snapshot, const Focus& focus) {
  const Op& op = *session().experiment().op;
  if (preference_ && preference_->first != op.name) preference_.reset();
  const bool canPlot = variableOf(snapshot.runs[focus.run].result).has_value();
  mode_->parentWidget()->setVisible(canPlot);
  mode_->setCurrentIndex(canPlot && (preference_ ? preference_->second : op.isOpen) ? 1 : 0);
  pages_->setCurrentIndex(mode_->currentIndex());
}

}  // namespace ulp::ui
