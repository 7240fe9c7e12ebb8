#include "ui/views/formats_tab.hpp"

#include <QGridLayout>
#include <QScrollArea>

#include "ui/plots/figure.hpp"
#include "ui/plots/theme.hpp"

namespace ulp::ui {

FormatsTab::FormatsTab(Session& session)
    : LiveView(session),
      input_(choice("formats input", tr("Which input to try them on, as it is before any rounding"), {},
                    [this](int /*item*/) { refresh(); })),
      mode_(choice("formats view", tr("What to set side by side"),
                   {tr("ranges of number formats"), tr("block formats")},
                   [this](int item) { showSchemes(item == 1); })),
      pages_(new QStackedWidget),
      ranges_(named(new RangePlot, "ranges")) {
  input_->setMinimumContentsLength(6);
  mode_->setSizeAdjustPolicy(QComboBox::AdjustToContents);
  pages_->addWidget(ranges_);
  auto* cards = new QScrollArea;
  cards->setWidget(makeCards());
  cards->setWidgetResizable(true);
  cards->setFrameShape(QFrame::NoFrame);
  pages_->addWidget(cards);
  auto* layout = new QVBoxLayout(this);
  layout->addWidget(Figure::asHint(row({{input_, 0}, {mode_, 0}, {plainLabel(), 1}})));
  layout->addWidget(pages_, 1);
}

QWidget* FormatsTab::makeCards() {
  constexpr int columns = 3;
  QStringList names;
  for (const Scheme& scheme : allSchemes()) names << qt(scheme.name());
  names << tr("none");
  auto* page = new QWidget;
  auto* grid = new QGridLayout(page);
  grid->setContentsMargins({});
  grid->setSpacing(px(10));
  for (const char* start : {"fp8_tensor", "mxfp8", "int8_row", "mxfp4", "nvfp4", "q4_0"}) {
    const auto number = static_cast<int>(cards_.size());
    const QString name = QString("scheme %1").arg(number + 1);
    const Card& card =
        cards_.emplace_back(choice(name, tr("A block format, and after a colon its scale's rule"), names,
                                   [this](int /*item*/) { refresh(); }),
                            wrappedLabel(name + " figures", smallFont()), new HeatMap(*this, name + " scales"));
    card.scheme->setCurrentText(start);
    QWidget* all = column({card.scheme, card.figures, card.scales});
    dynamic_cast<QBoxLayout&>(*all->layout()).setStretch(2, 1);
    grid->addWidget(all, number / columns, number % columns);
    grid->setColumnStretch(number % columns, 1);
    grid->setRowStretch(number / columns, 1);
  }
  return page;
}

void FormatsTab::showSchemes(bool shown) {
  mode_->setCurrentIndex(shown ? 1 : 0);
  pages_->setCurrentIndex(mode_->currentIndex());
  refresh();
}

void FormatsTab::look(const std::function<void(Focus&)>& change) {
  change(own_);
  for (const Card& card : cards_) card.scales->present(card.scales->content());
}

void FormatsTab::present(const Snapshot& snapshot, const Focus& focus) {
  const Problem& problem = snapshot.runs[focus.run].result.setting->problem;
  const QString chosen = input_->currentText();
  input_->clear();
  for (const InputInfo& input : problem.op->inputs) {
    if (problem.inputs.contains(input.name) && isFloatInput(problem, input.name)) input_->addItem(qt(input.name));
  }
  input_->setCurrentText(chosen);
  Figure::setCaption(*this, tr("%1 and the %2").arg(input_->currentText(), mode_->currentText()));
  std::vector<std::optional<Scheme>> schemes;
  for (const Card& card : cards_) {
    schemes.emplace_back();
    if (card.scheme->currentIndex() < card.scheme->count() - 1)
      schemes.back() = Scheme::parse(card.scheme->currentText().toStdString());
  }
  job_.start(
      [=, this, experiment = snapshot.experiment, name = input_->currentText(),
       inBlocks = mode_->currentIndex() == 1](const std::stop_token& stop) -> LatestJob::Delivery {
        const Tensor tensor = inputAsGiven(experiment, name.toStdString());
        if (!inBlocks) return [=, this, survey = surveyRanges(tensor, stop)] { ranges_->present(survey, name); };
        std::vector<std::optional<SchemeFit>> fits(schemes.size());
        for (size_t index = 0; index < fits.size(); ++index) {
          if (schemes[index])
            fits[index] = tryScheme(tensor, *schemes[index], innerAxisOf(experiment, name.toStdString()), stop);
        }
        return [=, this] {
          for (size_t index = 0; index < fits.size(); ++index) presentFit(cards_[index], fits[index]);
        };
      },
      complaint());
}

void FormatsTab::presentFit(const Card& card, const std::optional<SchemeFit>& fit) {
  if (!fit) {
    card.figures->clear();
    return card.scales->present({});
  }
  card.figures->setText(tr("RMS error %1%, SQNR %2 dB\n%3 clipped, %4 flushed to 0")
                            .arg(100 * fit->moments.relativeRms(), 0, 'g', 3)
                            .arg(fit->moments.sqnrDb(), 0, 'f', 1)
                            .arg(percentText(fit->clippedShare), percentText(fit->flushedShare)));
  card.scales->present({.title = tr("scales"),
                        .tensor = fit->scales,
                        .range = summarise(fit->scales),
                        .alwaysLinear = true,
                        .axisNames = {tr("row"), tr("block")}});
}

}  // namespace ulp::ui
