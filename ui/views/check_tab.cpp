#include "ui/views/check_tab.hpp"

#include <QApplication>
#include <QClipboard>
#include <QFileDialog>
#include <QHeaderView>
#include <QPushButton>
#include <QTableWidget>
#include <ranges>

#include "engine/diagnose/reproducer.hpp"
#include "ui/models/edits.hpp"
#include "ui/plots/figure.hpp"
#include "ui/plots/theme.hpp"
#include "ui/views/opening_dialogs.hpp"

namespace ulp::ui {
namespace {

constexpr int64_t pointsAlongAxis = 256;

}  // namespace

CheckTab::CheckTab(Session& session)
    : LiveView(session),
      closeness_(wrappedLabel("closeness")),
      matchesTitle_(wrappedLabel("matches title")),
      matches_(readOnlyTable("matches")),
      pattern_(wrappedLabel("pattern")),
      lanes_(new Chart("folded errors")),
      exported_(wrappedLabel("exported", smallFont())) {
  QStringList moduli{tr("unfolded")};
  for (const int64_t modulus : placeModuli) moduli << tr("modulo %1").arg(modulus);
  const auto again = [this](int /*item*/) { presentProfile(); };
  axis_ = choice("error axis", tr("The axis to show the errors along"), {}, again);
  modulus_ = choice("modulus", tr("Fold it by a vector's or a tile's width"), moduli, again);
  for (QComboBox* box : {axis_, modulus_}) box->setSizeAdjustPolicy(QComboBox::AdjustToContents);
  QPushButton* open = pushButton("open output", tr("Open your output…"),
                                 tr("Judge a y made elsewhere. Its file is watched for changes"),
                                 [this] { openInto(this, this->session(), {"y", true}); });
  QPushButton* paste =
      pushButton("paste output", tr("Paste it"), tr("Take y from a printout on the clipboard"), [this] {
        this->session().edit(tr("paste"), [](Experiment& experiment) {
          setOutsideOutput(experiment, "y", typedInput(QApplication::clipboard()->text().toStdString()));
        });
        this->session().lookAtCulprit(0);
      });
  reproducer_ =
      pushButton("reproducer", tr("Export reproducer…"), tr("The worst slice and a PyTorch script, for a bug report"),
                 [this] { exportReproducer(); });
  matches_->setFont(font());
  matches_->setColumnCount(3);
  matches_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
  matches_->setHorizontalHeaderLabels({tr("match"), tr("how"), tr("errors reproduced")});
  matches_->horizontalHeader()->setSectionResizeMode(QHeaderView::ResizeToContents);
  matches_->horizontalHeader()->setSectionResizeMode(1, QHeaderView::Stretch);
  const auto replay = [this](int line) {
    const Run run = this->session().snapshot()->runs[this->session().focus().run].result.matches.at(line).run;
    this->session().edit(tr("new run"), [&](Experiment& experiment) { addRun(experiment, run); });
  };
  connect(&session, &Session::edited, exported_, &QWidget::hide);
  connect(matches_, &QTableWidget::cellClicked, this, replay);
  connect(matches_, &QTableWidget::cellActivated, this, replay);

  auto* layout = new QVBoxLayout(this);
  layout->setSpacing(8);
  layout->addWidget(Figure::asHint(row({{open, 0}, {paste, 0}, {new QWidget, 1}, {reproducer_, 0}})));
  layout->addWidget(Figure::asHint(exported_));
  layout->addWidget(closeness_);
  layout->addWidget(matchesTitle_);
  layout->addWidget(matches_);
  layout->addWidget(Figure::asHint(row({{plainLabel(tr("Error by")), 0}, {axis_, 0}, {modulus_, 0}, {pattern_, 1}})));
  layout->addStretch();
  layout->addWidget(lanes_, 1);
  exported_->hide();
}

void CheckTab::present(const Snapshot& snapshot, const Focus& focus) {
  const RunResult& result = snapshot.runs[focus.run].result;
  presentMatches(result);
  reproducer_->setEnabled(result.focus().has_value());
  const auto brought =
      std::ranges::find_if(result.outputs, [](const Tensor& tensor) { return static_cast<bool>(tensor); });
  if (!result.ran() || brought == result.outputs.end()) {
    job_.cancel();
    checked_ = {};
    field_.reset();
    closeness_->setText(qt(result.failure));
    return presentProfile();
  }
  const size_t output = result.verdict > Verdict::Rounding && result.outputs[result.culpritOutput]
                            ? result.culpritOutput
                            : brought - result.outputs.begin();
  if (checked_ == result.outputs[output] && shown_.lock() == session().snapshot()) return presentProfile();
  checked_ = result.outputs[output];
  shown_ = session().snapshot();
  job_.startSized(
      checked_.size(),
      [=, this, shown = session().snapshot()](const std::stop_token& stop) {
        const RunResult& own = shown->runs[focus.run].result;
        const Truth& truth = own.setting->truths[output];
        const Audit audit = own.tallies[output].audit
                                ? *own.tallies[output].audit
                                : Audit::of(own.outputs[output], truth.value, own.storageOf(output));
        const std::string text = fmt::format("For {}: {}", own.setting->reference.outputs()[output].name,
                                             describeCloseness(audit.closeness()));
        const ErrorField field = errorFieldOf(own, output, stop);
        return [this, text, field, places = placesOf(field, stop)] {
          closeness_->setText(qt(text));
          presentPlaces(field, places);
        };
      },
      complaint());
}

void CheckTab::presentMatches(const RunResult& result) {
  const bool any = !result.matches.empty();
  matches_->setVisible(any);
  matches_->setRowCount(static_cast<int>(result.matches.size()));
  matches_->setFixedHeight(px(20) * std::min(matches_->rowCount(), 5) +
                           matches_->horizontalHeader()->sizeHint().height() + 4);
  for (int line = 0; line < matches_->rowCount(); ++line) {
    const Match& match = result.matches[line];
    setCells(matches_, line,
             {qt(match.name), qt(match.detail),
              match.exact() ? tr("%1%").arg(100 * match.share, 0, 'f', 0) : tr("their size only")});
  }
  const QString unmatched =
      result.verdict == Verdict::Rounding
          ? tr("It is within its budget, so there is no fault to name.")
          : (result.verdict == Verdict::Imprecise ? tr("A shortcut explains its errors, so there is no fault to name.")
                                                  : tr("No listed recipe or known fault reproduces it."));
  matchesTitle_->setVisible(result.ran());
  matchesTitle_->setText(
      any ? tr("Replayed on your input, these give what your kernel gave. Click one to add it as a run.")
          : (result.run.computed() == nullptr
                 ? unmatched
                 : tr("Drop your kernel's input and output here, as x.npy and y.npy, to have its fault named.")));
}

/// It turns to the first place that stands out.
void CheckTab::presentPlaces(const ErrorField& field, const std::vector<Place>& places) {
  if (!field_ || field_->box != field.box) {
    axis_->clear();
    for (int axis = field.got.rank() - 1; axis >= 0; --axis) {
      if (field.box[axis].count < 2) continue;
      axis_->addItem(axis < field.got.rank() - 2 ? tr("axis %1").arg(axis) : qt(nounForAxis(axis, field.got.rank())),
                     axis);
    }
  }
  field_ = field;
  pattern_->setText(qt(joined(places, "; ", [](const Place& place) { return place.text; })));
  if (!places.empty()) {
    axis_->setCurrentIndex(axis_->findData(places[0].axis));
    modulus_->setCurrentIndex(std::max(modulus_->findText(tr("modulo %1").arg(places[0].modulus.value_or(0))), 0));
  }
  presentProfile();
}

void CheckTab::presentProfile() {
  const bool exists = field_ && axis_->count() > 0 && field_->got.size() > 0;
  axis_->parentWidget()->setVisible(exists);
  lanes_->setVisible(exists);
  if (!exists) return profileJob_.cancel();
  const auto modulus =
      modulus_->currentIndex() == 0 ? std::nullopt : std::optional(placeModuli.at(modulus_->currentIndex() - 1));
  const QString across = axis_->currentText() + (modulus ? " " + modulus_->currentText() : "");
  profileJob_.startSized(
      field_->got.size(),
      [=, this, field = *field_, axis = axis_->currentData().toInt()](const std::stop_token& stop) {
        const Profile profile = profileOf(field, axis, modulus, stop);
        const auto curveFor = [](const std::vector<double>& values) {
          return curveOf(Tensor(DType::F64, {std::ssize(values)}, values), pointsAlongAxis);
        };
        const Curve mean = curveFor(profile.meanUlps);
        Curve offending;
        for (const auto [position, ulps, bad] :
             std::views::zip(mean.positions, mean.values, curveFor(profile.bad).values)) {
          if (bad == 0) continue;
          offending.positions.push_back(position);
          offending.values.push_back(ulps);
        }
        return [=, this] {
          std::vector<Chart::Series> series{{mean, runColour(session().focus().run)}};
          if (!offending.values.empty())
            series.push_back(
                {offending, verdictColour(Verdict::Wrong), Chart::Series::Style::Rings, tr("holds large errors")});
          lanes_->showCurves(series, {across, tr("mean error in ULP"), Chart::leastUlps});
        };
      },
      complaint());
}

void CheckTab::exportReproducer() {
  const QString folder = QFileDialog::getSaveFileName(this, tr("Name a new folder for the reproducer"), "reproducer");
  if (folder.isEmpty()) return;
  const auto tell = [this](const std::string& text) {
    exported_->setText(qt(text));
    exported_->show();
  };
  exportJob_.start(
      [=, shown = session().snapshot(), run = session().focus().run](const std::stop_token& stop) {
        return [tell, text = writeReproducer(folder.toStdString(), shown->experiment, shown->runs[run].result,
                                             Verdict::Imprecise, stop)] { tell(text); };
      },
      [tell](const std::exception& error) { tell(messageOf(error)); });
}

}  // namespace ulp::ui
