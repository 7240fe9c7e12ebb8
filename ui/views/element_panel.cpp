#include "ui/views/element_panel.hpp"

#include <cmath>

#include "ui/plots/theme.hpp"

namespace ulp::ui {
namespace {

double valueAt(const Tensor& tensor, const Focus& focus) {
  return tensor.size() == 0 ? notANumber : sliceAt(tensor, focus.element, {}).at(0);
}

QString tableRow(const QString& name, const QColor& colour, const std::string& value, const QString& remark = {}) {
  return QString(
             "<tr><td style='color:%1'><b>%2</b>&nbsp;</td><td>%3</td><td align=right style='color:%4'>%5</td></tr>")
      .arg(colour.name(), name, qt(value), faintColour().name(), remark);
}

}  // namespace

ElementPanel::ElementPanel(Session& session)
    : LiveView(session),
      title_(named(plainLabel({}, boldFont()), "element")),
      table_(named(new QLabel, "element values")),
      exactTitle_(plainLabel({}, boldFont())),
      exact_(named(plainLabel({}, numberFont()), "exact decimal")),
      float_(named(new FloatView, "bits")),
      anatomy_(column({exactTitle_, exact_, float_})) {
  table_->setTextFormat(Qt::RichText);
  table_->setFont(numberFont());
  for (QLabel* label : {title_, table_, exact_}) {
    label->setWordWrap(true);
    label->setTextInteractionFlags(Qt::TextSelectableByMouse);
    label->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
  }
  anatomy_->layout()->setSpacing(8);
  auto* layout = new QVBoxLayout(this);
  layout->setContentsMargins(8, 13, 12, 8);
  layout->setSpacing(12);
  for (QWidget* part : std::initializer_list<QWidget*>{title_, table_, anatomy_}) layout->addWidget(part);
  layout->addStretch();
}

void ElementPanel::present(const Snapshot& snapshot, const Focus& focus) {
  const Snapshot::Entry& entry = snapshot.runs[focus.run];
  const size_t output = std::min<size_t>(focus.output, entry.outputs.size() - 1);
  const Shape& shape = entry.outputs[output].truth.tensor.shape();
  const bool empty = sizeOf(shape) == 0;
  title_->setText(
      empty
          ? tr("No element")
          : tr("Element %1 of %2").arg(qt(describe(clampedTo(focus.element, shape))), qt(entry.outputs[output].name)));
  table_->setVisible(!empty);
  anatomy_->setVisible(!empty && entry.result.ran());
  if (empty) return job_.cancel();
  // The stored reference shows at once; the sharper one follows.
  presentValues(snapshot, focus, output, {valueAt(entry.outputs[output].truth.tensor, focus), 0, true});
  job_.start([this, focus, output, shown = session().snapshot(),
              element = ravel(clampedTo(focus.element, shape), shape)](const std::stop_token& stop) {
    const Reference::Element truth =
        shown->runs[focus.run].result.setting->reference.refine(output, std::array{element}, stop)[0];
    return [=, this] { presentValues(*shown, focus, output, truth); };
  });
}

void ElementPanel::presentValues(const Snapshot& snapshot, const Focus& focus, size_t output,
                                 const Reference::Element& truth) {
  const Snapshot::Entry& chosen = snapshot.runs[focus.run];
  const Tensor& source = chosen.outputs[output].source.tensor;
  const bool masked = chosen.mask && valueAt(chosen.mask, focus) == 0;
  QString rows = tableRow(qt(chosen.outputs[output].sourceName), inkColour(),
                          shortestDecimal(source.dtype(), valueAt(source, focus)), masked ? tr("masked") : "");
  const int digits = formatOf(source.dtype()).mantissaBits / 3 + 3;
  const std::string digitsOfTruth =
      std::isnan(truth.value) ? "NaN" : fmt::format("{:.{}g}", truth.value, std::min(digits, 18));
  rows += tableRow(tr("true"), inkColour(), digitsOfTruth, truth.certified ? "" : tr("uncertified"));
  for (int run = 0; run < std::ssize(snapshot.runs); ++run) {
    const Snapshot::Output& own = snapshot.runs[run].outputs[output];
    if (!own.got.tensor) continue;
    const DType dtype = own.got.tensor.dtype();
    const double value = valueAt(own.got.tensor, focus);
    const double ulps = difference(
        value, own.truth.tensor == chosen.outputs[output].truth.tensor ? truth.value : valueAt(own.truth.tensor, focus),
        Metric::Ulps, dtype);
    const QString error = std::isfinite(ulps) && std::isfinite(value) ? qt(formatUlps(ulps)) + "&nbsp;ULP" : "";
    rows += dtype == DType::F64 ? tableRow(runLetter(run), runColour(run), shortestDecimal(dtype, value)) +
                                      tableRow({}, {}, "&nbsp;&nbsp;" + error.toStdString())
                                : tableRow(runLetter(run), runColour(run), shortestDecimal(dtype, value), error);
    if (run != focus.run) continue;
    exactTitle_->setText(tr("%1 as stored in %2").arg(runLetter(run), qt(nameOf(dtype))));
    // Zero-width spaces let a long number wrap.
    exact_->setText(qt(anatomyOf(dtype, value).exact).split("", Qt::SkipEmptyParts).join(QChar(0x200B)));
    float_->present(dtype, value, truth.value, runColour(run));
  }
  table_->setText("<table width=100% cellpadding=2>" + rows + "</table>");
}

}  // namespace ulp::ui
