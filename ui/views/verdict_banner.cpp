#include "ui/views/verdict_banner.hpp"

#include <QRegularExpression>

#include "ui/models/edits.hpp"
#include "ui/plots/theme.hpp"

namespace ulp::ui {
namespace {

QString chipStyle(const QColor& colour) {
  QColor tint = colour;
  tint.setAlpha(36);
  return QString(
             "QPushButton { color: %1; border: 1px solid %3; border-radius: 11px; padding: 4px 9px; }"
             "QPushButton:checked { background: %2; border-color: %1; } QPushButton:focus { border-style: dashed; }")
      .arg(colour.name(), tint.name(QColor::HexArgb), lineColour().name());
}

QString meaningOf(Verdict verdict) {
  const QString budget = QObject::tr(" The budget is the error that a sound kernel may have on this very input.");
  switch (verdict) {
    case Verdict::Rounding: return QObject::tr("<i>rounding</i>: every error is within its budget.") + budget;
    case Verdict::Imprecise:
      return QObject::tr("<i>imprecise</i>: some errors are over the budget, but a known shortcut explains them.") +
             budget;
    case Verdict::Convention:
      return QObject::tr(
          "<i>convention</i>: it differs only where mathematics gives no answer, and libraries disagree.");
    case Verdict::Wrong: break;
  }
  return QObject::tr("<i>wrong</i>: some errors are over the budget, and no sound arithmetic explains them.") + budget;
}

/// Explanations quote steps in backticks.
QString withCode(const QString& text) {
  static const QRegularExpression quoted("`([^`]+)`");
  return "<p>" + text.toHtmlEscaped().replace(
                     quoted, QString("<span style=\"font-family:'%1'\">\\1</span>").arg(numberFont().family()));
}

}  // namespace

VerdictBanner::VerdictBanner(Session& session)
    : LiveView(session),
      chipRow_(new QHBoxLayout),
      sentence_(new LiveText("explanation", font(), 2)),
      showMe_(
          named(new QPushButton(tr("Show me")), "show me", tr("Go to the element and the step that this is about"))),
      agree_(pushButton("agree", tr("Run it"), tr("Agree only if you trust whoever saved this experiment"), [this] {
        // What the banner names, even if an edit is under way.
        const Foreign code = *this->session().snapshot()->runs[this->session().focus().run].result.run.foreign();
        this->session().amendUnsaved([&](Experiment& experiment) { trustCode(experiment, code); });
      })) {
  agree_->hide();
  sentence_->showPlain(tr("Computing…"));
  chipRow_->addStretch();
  chipRow_->addWidget(agree_);
  chipRow_->addWidget(showMe_);
  auto* layout = new QVBoxLayout(this);
  layout->setContentsMargins(4, 8, 0, 0);
  layout->addLayout(chipRow_);
  layout->addWidget(sentence_);
  connect(showMe_, &QPushButton::clicked, this, &VerdictBanner::reveal);
  connect(&session, &Session::statusChanged, this, [this] {
    refresh();
    if (!this->session().snapshot() && !this->session().busy())
      sentence_->showPlain(qt(this->session().fault().message));
  });
}

void VerdictBanner::present(const Snapshot& snapshot, const Focus& focus) {
  while (chips_.size() < snapshot.runs.size()) {
    const auto run = static_cast<int>(chips_.size());
    QPushButton* chip = chips_.emplace_back(named(new QPushButton, runLetter(run) + " verdict"));
    chip->setCheckable(true);
    chip->setAutoExclusive(true);
    chip->setFont(boldFont());
    chip->setMinimumWidth(px(48));
    chipRow_->insertWidget(run, chip);
    connect(chip, &QPushButton::clicked, this,
            [this, run] { session().look([=](Focus& changed) { changed.run = run; }); });
  }
  const std::string& fault = session().fault().message;
  for (int run = 0; run < std::ssize(chips_); ++run) {
    chips_[run]->setVisible(run < std::ssize(snapshot.runs));
    if (run >= std::ssize(snapshot.runs)) continue;
    const RunResult& result = snapshot.runs[run].result;
    chips_[run]->setText(runLetter(run) + "  " + (result.ran() ? qt(verdictNames[result.verdict]) : tr("did not run")));
    chips_[run]->setToolTip("<b>" + qt(snapshot.describeRun(run)).toHtmlEscaped() + "</b><p>" +
                            (result.ran() ? meaningOf(result.verdict) : ""));
    chips_[run]->setChecked(run == focus.run);
    const QString style = chipStyle(result.ran() && fault.empty() ? verdictColour(result.verdict) : faintColour());
    if (chips_[run]->styleSheet() != style) chips_[run]->setStyleSheet(style);
  }
  const RunResult& result = snapshot.runs[focus.run].result;
  sentence_->showHtml(withCode(fault.empty() ? qt(result.failure + result.explanation)
                                             : tr("%1. Below is the last good result.").arg(qt(fault))));
  setColour(sentence_, fault.empty() ? inkColour() : verdictColour(Verdict::Wrong));
  showMe_->setEnabled(result.focus().has_value());
  agree_->setVisible(result.run.foreign() != nullptr && !result.run.foreign()->isTrusted && fault.empty());
}

void VerdictBanner::reveal() {
  const auto snapshot = session().snapshot();
  if (!snapshot) return;
  const RunResult& result = snapshot->runs[session().focus().run].result;
  const auto output = static_cast<int>(result.culpritOutput);
  emit revealed(output, !result.culpritStep.source.empty());
  session().look([&](Focus& focus) { focus.output = output; });
  session().lookAtCulprit(session().focus().run);
}

}  // namespace ulp::ui
