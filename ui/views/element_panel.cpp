#include "ui/views/element_panel.hpp"

#include <cmath>

#include "engine/diagnose/sensitivity.hpp"
#include "ui/plots/theme.hpp"

namespace ulp::ui {
namespace {

constexpr size_t longestRow = 18;  // in the characters of a value and its error

double valueAt(const Tensor& tensor, const Focus& focus) {
  return tensor.size() == 0 ? notANumber : tensor.sliceAt(focus.element, {}).at(0);
}

QString tableRow(const QString& name, const QColor& colour, const std::string& value, const QString& remark = {}) {
  const QString cell = "<td %1 style='color:%2; white-space:pre'>%3</td>";
  return "<tr>" + cell.arg("", colour.name(), "<b>" + name + "</b>&nbsp;") +
         cell.arg(remark.isEmpty() ? "colspan=2" : "", inkColour().name(), qt(value)) +
         (remark.isEmpty() ? "" : cell.arg("align=right", faintColour().name(), remark)) + "</tr>";
}

}  // namespace

/// Made once for a setting, by the job's one thread.
struct ElementPanel::Unrounded {
  std::weak_ptr<Setting> setting;
  bool made = false;
  std::optional<Problem> problem;
};

ElementPanel::ElementPanel(Session& session)
    : LiveView(session),
      title_(wrappedLabel("element", boldFont())),
      table_(new LiveText("element values", numberFont())),
      sensitivity_(new LiveText("sensitivity", smallFont())),
      exactTitle_(plainLabel({}, boldFont())),
      exact_(new LiveText("exact decimal", numberFont())),
      reading_(new LiveText("reading", smallFont())),
      float_(named(new FloatView, "bits")),
      anatomy_(column({exactTitle_, exact_, reading_, float_})) {
  sensitivity_->setToolTip(
      tr("The condition number is how many times a relative error in the inputs may grow. Input rounding is how far "
         "storing the inputs in this dtype moved the true value; the errors above come on top of it."));
  exact_->setWordWrapMode(QTextOption::WrapAnywhere);
  anatomy_->layout()->setSpacing(8);
  auto* layout = new QVBoxLayout(this);
  layout->setContentsMargins(8, 13, 12, 8);
  layout->setSpacing(12);
  for (QWidget* part : std::initializer_list<QWidget*>{title_, table_, sensitivity_, anatomy_}) layout->addWidget(part);
  layout->addStretch();
}

void ElementPanel::present(const Snapshot& snapshot, const Focus& focus) {
  const Snapshot::Entry& entry = snapshot.runs[focus.run];
  const size_t output = snapshot.outputAt(focus);
  const Shape& shape = entry.outputs[output].truth.tensor.shape();
  const bool empty = sizeOf(shape) == 0;
  title_->setText(empty
                      ? tr("No element")
                      : (shape.empty() ? "" : tr("Element %1 of ").arg(qt(describe(clampedTo(focus.element, shape))))) +
                            qt(entry.outputs[output].name));
  table_->setVisible(!empty);
  sensitivity_->setVisible(!empty);
  anatomy_->setVisible(!empty && entry.outputs[output].got.tensor);
  sensitivityJob_.cancel();
  if (empty) return job_.cancel();
  findSensitivity(snapshot, focus);
  // The stored reference shows at once; the sharper one follows.
  presentValues(snapshot, focus, output, {valueAt(entry.outputs[output].truth.tensor, focus), 0, true});
  job_.start([this, focus, output, shown = session().snapshot(),
              element = snapshot.elementAt(focus)](const std::stop_token& stop) {
    LatestJob::awaitRest(stop);
    const Reference::Element truth =
        shown->runs[focus.run].result.setting->reference.refine(output, std::array{element}, stop)[0];
    return [=, this] { presentValues(*shown, focus, output, truth); };
  });
}

void ElementPanel::findSensitivity(const Snapshot& snapshot, const Focus& focus) {
  const auto showFigures = [this](const QString& condition, const QString& rounding) {
    const QString line =
        QString("<tr><td style='color:%1'>%2</td><td align=right>%3</td></tr>").arg(faintColour().name());
    sensitivity_->showHtml("<table width=100% cellpadding=2>" + line.arg(tr("condition number"), condition) +
                           line.arg(tr("input rounding"), rounding) + "</table>");
  };
  showFigures("…", "…");
  const auto& setting = snapshot.runs[focus.run].result.setting;
  if (!unrounded_ || unrounded_->setting.lock() != setting)
    unrounded_ = std::make_shared<Unrounded>(Unrounded{setting});
  sensitivityJob_.start(
      [=, shown = session().snapshot(), unrounded = unrounded_, output = snapshot.outputAt(focus),
       element = snapshot.elementAt(focus)](const std::stop_token& stop) {
        LatestJob::awaitRest(stop);
        const RunResult& result = shown->runs[focus.run].result;
        const double condition = conditionNumber(result, output, element, stop);
        if (!unrounded->made) unrounded->problem = unroundedProblem(shown->experiment, result);
        unrounded->made = true;
        const double moved =
            unrounded->problem ? ulpsFromInputRounding(*unrounded->problem, result, output, element, stop) : 0;
        return [=] {
          showFigures(
              std::isnan(condition) ? tr("undefined") : QString::number(condition, 'g', 3),
              moved == 0 ? tr("none") : (std::isfinite(moved) ? qt(formatUlps(moved)) + " ULP" : tr("out of range")));
        };
      },
      [=](const std::exception&) { showFigures(tr("unknown"), tr("unknown")); });
}

void ElementPanel::presentValues(const Snapshot& snapshot, const Focus& focus, size_t output,
                                 const Reference::Element& truth) {
  const Snapshot::Entry& chosen = snapshot.runs[focus.run];
  const Tensor& source = chosen.outputs[output].source.tensor;
  const bool masked = chosen.mask && valueAt(chosen.mask, focus) == 0;
  QString rows = tableRow(qt(chosen.outputs[output].sourceName), inkColour(),
                          shortestDecimal(source.dtype(), valueAt(source, focus)), masked ? tr("masked") : "");
  rows += tableRow(tr("true"), inkColour(), trueDecimal(source.dtype(), truth.value),
                   truth.certified ? "" : tr("uncertified"));
  size_t longestValue = 0;
  for (const Snapshot::Entry& entry : snapshot.runs) {
    if (const Tensor& got = entry.outputs[output].got.tensor)
      longestValue = std::max(longestValue, shortestDecimal(got.dtype(), valueAt(got, focus)).size());
  }
  for (int run = 0; run < std::ssize(snapshot.runs); ++run) {
    const Snapshot::Output& own = snapshot.runs[run].outputs[output];
    if (!own.got.tensor) continue;
    const DType storage = snapshot.runs[run].result.storageOf(output);
    const double value = valueAt(own.got.tensor, focus);
    // An output may have been widened to be saved.
    const DType dtype = sameValue(roundTo(storage, value), value) ? storage : own.got.tensor.dtype();
    const double ulps = difference(
        value, own.truth.tensor == chosen.outputs[output].truth.tensor ? truth.value : valueAt(own.truth.tensor, focus),
        Metric::Ulps, storage);
    const QString error = std::isfinite(ulps) && std::isfinite(value) ? qt(formatUlps(ulps)) + "&nbsp;ULP" : "";
    rows += longestValue + formatUlps(ulps).size() > longestRow
                ? tableRow(runLetter(run), runColour(run), shortestDecimal(dtype, value)) +
                      tableRow({}, {}, "&nbsp;&nbsp;" + error.toStdString())
                : tableRow(runLetter(run), runColour(run), shortestDecimal(dtype, value), error);
    if (run != focus.run) continue;
    exactTitle_->setText(tr("%1 as stored in %2").arg(runLetter(run), qt(nameOf(dtype))));
    exact_->showPlain(qt(anatomyOf(dtype, value).exact));
    reading_->showPlain(qt(anatomyOf(dtype, value).reading));
    float_->present(dtype, value, truth.value, runColour(run));
  }
  table_->showHtml("<table width=100% cellpadding=2>" + rows + "</table>");
}

}  // namespace ulp::ui
