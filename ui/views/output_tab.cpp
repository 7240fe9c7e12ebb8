#include "ui/views/output_tab.hpp"

#include <QResizeEvent>
#include <ranges>

#include "engine/judge/judge.hpp"
#include "engine/search/running_result.hpp"
#include "ui/models/edits.hpp"
#include "ui/plots/figure.hpp"
#include "ui/plots/theme.hpp"
#include "ui/views/pictures_view.hpp"
#include "ui/views/running_view.hpp"

namespace ulp::ui {
namespace {

using Series = Chart::Series;

constexpr int64_t mostPoints = 1024;
constexpr int64_t longestMappedVector = 16;
constexpr int heightForOneChart = 210;
constexpr int heightForBothCharts = 370;
constexpr int heightForPictures = 260;

/// "[5, :]"
QString sliceName(const Coordinates& element, const Axes& axes) {
  return qt("[" +
            joined(allAxes(rankOf(element)), ", ",
                   [&](int axis) { return std::ranges::contains(axes, axis) ? ":" : std::to_string(element[axis]); }) +
            "]");
}

QString sumEntry(const QString& name, const QColor& colour, const Tensor& slice) {
  return QString("&nbsp;&nbsp; <b style='color:%1'>%2</b>&nbsp;%3")
      .arg(colour.name(), name, QString::number(sumOf(slice), 'g', 7).replace("nan", "NaN"));
}

/// Unless a small input or a matrix gives it, whose map is worth seeing.
bool isOneNumber(const Snapshot::Output& output) {
  const Tensor& source = output.source.tensor;
  const bool isLongVector = source.size() > longestMappedVector && std::ranges::contains(source.shape(), source.size());
  return output.got.tensor && output.got.tensor.size() == 1 && (source.size() == 1 || isLongVector);
}

/// For an output of one element, which would make a map of one colour.
QString readoutOf(const Snapshot& snapshot, size_t output) {
  const auto line = [](const QColor& colour, const std::string& name, const std::string& number,
                       const std::string& remark) {
    return QString(
               "<tr><td align=right valign=middle style='color:%1'><b>%2</b></td>"
               "<td style='font-size:xx-large; font-family:%3; color:%1'>%4</td><td valign=middle>%5</td></tr>")
        .arg(colour.name(), qt(name).toHtmlEscaped(), numberFont().family(), qt(number), qt(remark));
  };
  QString lines;
  std::string lastTruth;
  for (const auto [run, entry] : std::views::enumerate(snapshot.runs)) {
    if (output >= entry.outputs.size() || !entry.outputs[output].got.tensor) continue;
    const Snapshot::Output& own = entry.outputs[output];
    const DType storage = entry.result.storageOf(output);
    // Runs in other dtypes have other inputs, and so other true values.
    if (const std::string truth = trueDecimal(storage, own.truth.tensor.at(0));
        std::exchange(lastTruth, truth) != truth)
      lines += line(inkColour(), "true " + own.name, truth, "");
    const Tally& tally = entry.result.tallies[output];
    lines +=
        line(runColour(static_cast<int>(run)), letterOfRun(run) + ": " + snapshot.describeRun(static_cast<int>(run)),
             shortestDecimal(storage, own.got.tensor.at(0)),
             tally.worst.empty() ? "" : formatUlps(tally.maxUlps()) + " ULP off");
  }
  return "<table align=center cellpadding=6>" + lines + "</table>";
}

}  // namespace

OutputTab::OutputTab(Session& session, const QString& name, bool gradients)
    : LiveView(session),
      gradients_(gradients),
      result_(choice(name + " output", tr("Which of the op's results to show"), {},
                     [&session](int item) { session.look([=](Focus& focus) { focus.output = item; }); })),
      paintHint_(hintLabel(tr("Click or drag on the input's map to mask."))),
      source_(new HeatMap(session, name + " input")),
      got_(new HeatMap(session, name + " run")),
      truth_(new HeatMap(session, name + " reference")),
      sums_(new LiveText(name + " sums", font())),
      values_(new Chart(name + " slice")),
      errors_(new Chart(name + " errors")),
      readout_(wrappedLabel(name + " readout")),
      running_(gradients ? new QWidget : new RunningView(session)),
      pictures_(new PicturesView(session)) {
  auto* layout = new QVBoxLayout(this);
  layout->setSpacing(2);
  layout->setSizeConstraint(QLayout::SetNoConstraint);
  setMinimumHeight(px(150));
  paintHint_->hide();
  result_->setMinimumContentsLength(6);
  layout->addWidget(Figure::asHint(row({{result_, 0}, {plainLabel(), 1}})));
  layout->addWidget(paintHint_);
  layout->addWidget(row({{source_, 1}, {got_, 1}, {truth_, 1}}), 9);
  layout->addWidget(pictures_, 10);
  layout->addWidget(sums_);
  layout->addWidget(values_, 4);
  layout->addWidget(errors_, 4);
  layout->addWidget(running_, 14);
  layout->addWidget(readout_, 9);
  readout_->setTextFormat(Qt::RichText);
  readout_->setAlignment(Qt::AlignCenter);
  readout_->hide();
  running_->hide();
  pictures_->hide();
  connect(source_, &HeatMap::painted, this, &OutputTab::paintMask);
  for (const Chart* chart : {values_, errors_}) {
    connect(chart, &Chart::picked, this, [this](double position) {
      if (sliceAxes_.empty()) return;
      const Shape extents = extentsOn(this->session().snapshot()->shape, sliceAxes_);
      const Coordinates at = unravel(std::min<int64_t>(qRound64(position), sizeOf(extents) - 1), extents);
      this->session().look([&](Focus& focus) {
        for (size_t axis = 0; axis < at.size(); ++axis) focus.element[sliceAxes_[axis]] = at[axis];
      });
    });
  }
}

void OutputTab::chooseOutput(const Snapshot& snapshot, const Focus& focus) {
  const int first = snapshot.firstGradient();
  const auto focused = static_cast<int>(snapshot.outputAt(focus));
  output_ = gradients_ ? std::max(focused, first) : (focus.output < first ? focused : 0);
  result_->clear();
  for (int index = 0; index < first; ++index) result_->addItem(qt(snapshot.runs[focus.run].outputs[index].name));
  result_->setCurrentIndex(static_cast<int>(output_));
  result_->parentWidget()->setVisible(!gradients_ && first > 1);
}

void OutputTab::present(const Snapshot& snapshot, const Focus& focus) {
  const Snapshot::Entry& entry = snapshot.runs[focus.run];
  chooseOutput(snapshot, focus);

  const bool exists = output_ < entry.outputs.size();
  const bool runs = output_ == 0 && hasRunningResult(entry.result);
  const bool sliced = exists && !runs && entry.outputs[output_].truth.tensor.size() > 1;
  // A long vector's maps would be mere stripes.
  const int64_t size = sizeOf(snapshot.shape);
  const bool isVector = size > longestMappedVector && std::ranges::contains(snapshot.shape, size);
  const bool onlyCurves =
      isVector && entry.result.ran() && !entry.mask &&
      (runs || (sliced && entry.outputs[output_].got.tensor && entry.outputs[output_].truth.tensor.size() == size));
  running_->setVisible(runs);
  const bool isSingle = exists && !runs && !entry.mask && isOneNumber(entry.outputs[output_]);
  readout_->setVisible(isSingle);
  if (isSingle) readout_->setText(readoutOf(snapshot, output_));
  hasMaps_ = !onlyCurves && !isSingle;
  pictures_->setVisible(!gradients_ && hasStepPictures(entry.result));
  isSliced_ = sliced;
  fitCharts();
  got_->setVisible(exists);
  truth_->setVisible(exists);
  if (!exists) return source_->present({.absence = tr("Choose a source for dy, under Inputs, to see gradients.")});

  const Snapshot::Output& output = entry.outputs[output_];
  const bool isExplained = entry.result.verdict != Verdict::Rounding && entry.result.culpritOutput == output_ && !runs;
  Figure::setCaption(*this, qt(fmt::format("{}: {}{}", snapshot.experiment.op->name,
                                           runs ? "the result as the terms come in" : output.name,
                                           isExplained ? fmt::format(". In run {}, {}", letterOfRun(focus.run),
                                                                     replaced(entry.result.explanation, "`", ""))
                                                       : " beside its true value")));
  const bool painting = output_ == 0 && entry.mask && isPainted(session().experiment());
  const Tensor mask = entry.result.ran() && entry.result.tallies[output_].verdict <= Verdict::Imprecise
                          ? entry.mask
                          : Tensor();  // it must not hide a fault
  source_->setPainting(painting);
  paintHint_->setVisible(painting);
  source_->present({tr("input %1").arg(qt(output.sourceName)),
                    {},
                    output.source.tensor,
                    entry.mask,
                    output.source.summary,
                    {},
                    true});
  got_->present(
      {.title = runLetter(focus.run) + ": " + qt(snapshot.describeRun(focus.run)),
       .titleColour = runColour(focus.run),
       .tensor = output.got.tensor,
       .mask = mask,
       .range = output.range(),
       .absence = entry.result.ran() ? tr("This run did not bring %1.").arg(qt(output.name)) : qt(entry.result.failure),
       .isResult = true});
  truth_->present({.title = tr("reference %1").arg(qt(output.name)),
                   .tensor = output.truth.tensor,
                   .mask = entry.mask,
                   .range = output.range(),
                   .isResult = true});
  budgetJob_.cancel();
  sliced ? presentSlice(snapshot, focus) : job_.cancel();
}

void OutputTab::presentSlice(const Snapshot& snapshot, const Focus& focus) {
  const Snapshot::Output& chosen = snapshot.runs[focus.run].outputs[output_];
  const Shape& shape = chosen.truth.tensor.shape();
  // An output that has no slices of its own is shown along an axis on screen.
  sliceAxes_ = snapshot.axes;
  for (const int axis : {focus.columnAxis, focus.rowAxis}) {
    if (sizeOf(extentsOn(shape, sliceAxes_)) == 1 && axis >= 0) sliceAxes_ = {axis};
  }
  const Shape extents = extentsOn(shape, sliceAxes_);
  const auto marked = static_cast<double>(ravel(extentsOn(clampedTo(focus.element, shape), sliceAxes_), extents));
  std::vector<QColor> colours;
  for (int run = 0; run < std::ssize(snapshot.runs); ++run) colours.push_back(runColour(run));

  job_.startSized(
      sizeOf(extents),
      [=, this, shown = session().snapshot(), axes = sliceAxes_, index = output_, backdrop = lineColour(),
       faint = faintColour()](const std::stop_token& stop) {
        const auto slice = [&](const Tensor& tensor) { return tensor.sliceAt(focus.element, axes); };
        const Truth truth{slice(chosen.truth.tensor), slice(chosen.bound)};
        std::vector<Series> values{{curveOf(truth.value, mostPoints), backdrop, Series::Style::Backdrop}};
        const RunResult& result = shown->runs[focus.run].result;
        // The budget takes witnesses. Its least serves at once, unless some point would lie on the wrong side of that.
        const bool hasBudget = static_cast<bool>(chosen.got.tensor);
        const auto budget =
            [=, box = sliceThrough(clampedTo(focus.element, shape), shape, axes)](const std::stop_token& until) {
              const RunResult& own = shown->runs[focus.run].result;
              const int rank = own.setting->reference.outputs()[index].value->rank();
              return curveOf(own.budgetOn(index, {box.end() - rank, box.end()}, until), mostPoints);
            };
        const bool isFinal = hasBudget && result.tallies[index].grades;
        std::vector<Series> errors{{{}, faint, Series::Style::Dashed}};
        if (hasBudget)
          errors[0].curve = isFinal
                                ? budget(stop)
                                : curveOf(leastBudgetOn(*result.setting, result.candidateOf(index), truth), mostPoints);
        QString sums = tr("<b>Slice %1</b> sums to").arg(sliceName(clampedTo(focus.element, shape), axes)) +
                       sumEntry(tr("reference"), faint, truth.value);
        for (int run = 0; run < std::ssize(shown->runs); ++run) {
          const Snapshot::Output& output = shown->runs[run].outputs[index];
          if (!output.got.tensor) continue;
          const Tensor got = slice(output.got.tensor);
          const Tensor ulps =
              compare(got, slice(output.truth.tensor), Metric::Ulps, shown->runs[run].result.storageOf(index), stop)
                  .differences;
          values.push_back({curveOf(got, mostPoints), colours[run]});
          errors.push_back({curveOf(ulps, mostPoints), colours[run], Series::Style::Dots});
          sums += sumEntry(runLetter(run), colours[run], got);
        }
        return [=, this] {
          sums_->showHtml("<p style='margin-left:8px'>" + sums);
          values_->showCurves(values, {{}, qt(chosen.name), {}, marked});
          const auto showErrors = [=, this](const Curve& line) {
            std::vector<Series> all = errors;
            all[0].curve = line;
            errors_->showCurves(all, {tr("position in the slice; dashed, the budget of %1").arg(runLetter(focus.run)),
                                      tr("ULP off"), Chart::leastUlps, marked});
          };
          showErrors(errors[0].curve);
          if (!hasBudget || isFinal) return;
          budgetJob_.start([=](const std::stop_token& until) {
            LatestJob::awaitRest(until);
            return [=, line = budget(until)] { showErrors(line); };
          });
        };
      },
      complaint());
}

void OutputTab::resizeEvent(QResizeEvent* /*event*/) { fitCharts(); }

void OutputTab::fitCharts() {
  source_->parentWidget()->setVisible(hasMaps_ && (running_->isHidden() || height() > px(heightForBothCharts)));
  const bool hasPictures = !pictures_->isHidden();
  const int room = height() - px(hasPictures ? heightForPictures : 0);
  sums_->setVisible(isSliced_ && !hasPictures);
  errors_->setVisible(isSliced_ && (!hasMaps_ || room > px(heightForOneChart)));
  values_->setVisible(isSliced_ && (source_->parentWidget()->isHidden() || room > px(heightForBothCharts)));
}

void OutputTab::paintMask(const Coordinates& element, bool first) {
  const Snapshot::Entry& entry = session().snapshot()->runs[0];
  if (!entry.mask || !isPainted(session().experiment())) return;
  if (first) brush_ = entry.mask.at(ravel(element, entry.mask.shape())) == 0 ? 1 : 0;
  const Shape& shape = entry.result.setting->problem.inputs.at("mask").shape();
  const Edit stroke{Edit::Kind::Cell, clampedTo(element, shape), brush_};
  session().edit(tr("painting"), [&](Experiment& experiment) {
    std::vector<Edit>& edits = experiment.inputs["mask"].edits;
    std::erase_if(edits, [&](const Edit& other) { return other.kind == stroke.kind && other.at == stroke.at; });
    edits.push_back(stroke);
  });
}

}  // namespace ulp::ui
