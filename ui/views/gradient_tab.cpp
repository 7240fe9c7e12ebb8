#include "ui/views/gradient_tab.hpp"

#include "ui/plots/figure.hpp"
#include "ui/plots/theme.hpp"
#include "ui/views/jacobian_view.hpp"
#include "ui/views/output_tab.hpp"

namespace ulp::ui {

GradientTab::GradientTab(Session& session)
    : LiveView(session),
      output_(choice("gradient output", tr("Whose gradient to show"), {},
                     [&session](int item) {
                       session.look(
                           [&](Focus& focus) { focus.output = item + session.experiment().op->firstGradient(); });
                     })),
      mode_(choice("gradient view", tr("What to show of it"),
                   {tr("values and errors"), tr("Jacobian and finite differences")},
                   [this](int item) { showJacobian(item == 1); })),
      verdicts_(new LiveText("gradient verdicts", font())),
      pages_(new QStackedWidget) {
  output_->setMinimumContentsLength(6);
  mode_->setSizeAdjustPolicy(QComboBox::AdjustToContents);
  pages_->addWidget(new OutputTab(session, "gradient", true));
  pages_->addWidget(new JacobianView(session));
  for (int page = 0; page < pages_->count(); ++page) pages_->widget(page)->layout()->setContentsMargins({});
  auto* layout = new QVBoxLayout(this);
  layout->setSpacing(0);
  layout->addWidget(Figure::asHint(row({{output_, 0}, {mode_, 0}, {verdicts_, 1}})));
  layout->addWidget(pages_, 1);
}

void GradientTab::showJacobian(bool shown) {
  mode_->setCurrentIndex(shown ? 1 : 0);
  pages_->setCurrentIndex(mode_->currentIndex());
}

void GradientTab::present(const Snapshot& snapshot, const Focus& focus) {
  const auto& outputs = snapshot.runs[focus.run].outputs;
  output_->clear();
  const int first = snapshot.firstGradient();
  for (size_t index = first; index < outputs.size(); ++index) output_->addItem(qt(outputs[index].name));
  output_->parentWidget()->setVisible(output_->count() > 0);
  if (output_->count() == 0) return showJacobian(false);
  output_->setCurrentIndex(std::clamp(focus.output - first, 0, output_->count() - 1));

  const size_t output = output_->currentIndex() + first;
  QString verdicts;
  for (int run = 0; run < std::ssize(snapshot.runs); ++run) {
    const RunResult& result = snapshot.runs[run].result;
    if (!result.ran() || !result.outputs[output]) continue;
    const Verdict verdict = result.tallies[output].verdict;
    verdicts += QString("&nbsp; <span style='color:%1'><b>%2</b>&nbsp;%3</span>")
                    .arg(verdictColour(verdict).name(), runLetter(run), qt(verdictNames[verdict]));
  }
  verdicts_->showHtml(verdicts);
}

}  // namespace ulp::ui
