#include "ui/views/trace_dock.hpp"

#include <QHeaderView>
#include <QStackedWidget>

#include "engine/trace/trace_file.hpp"
#include "ui/models/edits.hpp"
#include "ui/plots/theme.hpp"
#include "ui/plots/timeline.hpp"
#include "ui/views/controls.hpp"
#include "ui/views/document.hpp"
#include "ui/views/opening_dialogs.hpp"

namespace ulp::ui {
namespace {

QString figureOf(std::optional<double> value, int digits) {
  return value && std::isfinite(*value) ? qt(fmt::format("{:.{}g}", *value, digits)) : "";
}

/// PyTorch's outputs have no steps, so our own run stands beside them.
Experiment withOurRun(Experiment experiment) {
  if (experiment.runs[0].recorded() != nullptr)
    addRun(experiment, {experiment.runs[0].steps, experiment.runs[0].arithmetic});
  return experiment;
}

}  // namespace

TraceDock::TraceDock(Session& session, Document& document)
    : session_(session), document_(document), task_(session, tr("Reading the file")) {
  named(this, "trace");
  setTitleBarWidget(new QWidget);
  hide();
}

void TraceDock::open(const std::string& path) {
  task_.start(
      [=, this](const std::stop_token& stop, const Progress& /*progress*/) {
        return [=, this, trace = std::make_shared<const Trace>(openTrace(path, stop))] {
          path_ = path;
          trace_ = trace;
          chosen_.reset();
          furnish();
          show();
          timeline_->setFocus();
          if (trace_->nodes.empty()) return;
          choose(trace_->firstProblem().value_or(0));
          if (!trace_->firstProblem()) words_->setText(qt(trace_->headline()));
        };
      },
      [this](const std::exception& error) { session_.complain(messageOf(error)); });
}

QTableWidget* TraceDock::makeTable() {
  QTableWidget* table = readOnlyTable("nodes");
  const QStringList heads{tr("name"),   tr("shape"),   tr("verdict"),          tr("drift"),
                          tr("lowest"), tr("highest"), tr("NaN and infinity"), tr("headroom in f16"),
                          tr("in e4m3")};
  table->setColumnCount(heads.size());
  table->setHorizontalHeaderLabels(heads);
  table->setRowCount(std::ssize(trace_->nodes));
  table->setSelectionBehavior(QAbstractItemView::SelectRows);
  table->setSelectionMode(QAbstractItemView::SingleSelection);
  for (int line = 0; const Trace::Node& node : trace_->nodes) {
    setCells(
        table, line,
        {qt(node.label()), qt(node.description), node.verdict ? qt(verdictNames[*node.verdict]) : tr("not judged"),
         figureOf(node.drift, 2), figureOf(node.range.lowest, 4), figureOf(node.range.highest, 4),
         qt(joined(specialCounts(node.range))), qt(node.headroomText(DType::F16)), qt(node.headroomText(DType::E4M3))});
    if (node.trouble) table->item(line, 0)->setForeground(verdictColour(Verdict::Wrong));
    ++line;
  }
  for (const int column : {0, 1, 6})
    table->horizontalHeader()->setSectionResizeMode(column, QHeaderView::ResizeToContents);
  for (const int column : {2, 3}) table->setColumnHidden(column, trace_->origin == Trace::Origin::File);
  table->setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Ignored);
  connect(table, &QTableWidget::cellClicked, this, [this](int line) { choose(line); });
  connect(table, &QTableWidget::cellActivated, this, [this](int line) { choose(line); });
  return table;
}

void TraceDock::furnish() {
  if (!trace_) return;
  auto* views = new QStackedWidget;
  views->addWidget(timeline_ = new Timeline(trace_));
  views->addWidget(table_ = makeTable());
  connect(timeline_, &Timeline::picked, this, &TraceDock::choose);
  words_ = wrappedLabel("node words");
  words_->setAlignment(Qt::AlignTop);
  words_->setContentsMargins(px(8), 0, 0, 0);
  words_->setFixedHeight(2 * words_->fontMetrics().lineSpacing() + 2);

  QToolButton* first = smallButton("first problem", tr("First problem"), tr("Open the first node that has a problem"));
  first->setEnabled(trace_->firstProblem().has_value());
  connect(first, &QToolButton::clicked, this, [this] { choose(*trace_->firstProblem()); });
  QToolButton* list = smallButton("list nodes", tr("List"), tr("Show the figures as a table"));
  list->setCheckable(true);
  connect(list, &QToolButton::toggled, views, &QStackedWidget::setCurrentIndex);
  QToolButton* place =
      smallButton("place tensors", tr("Place…"), tr("Choose which tensor goes to which input or output"));
  connect(place, &QToolButton::clicked, this, [this] { openTensors(this, session_, {path_}); });
  QToolButton* leave = smallButton("close trace", tr("Close"), tr("Hide the timeline, and keep the experiment"));
  connect(leave, &QToolButton::clicked, this, &QWidget::hide);

  QWidget* body = column({views, row({{words_, 1}, {first, 0}, {list, 0}, {place, 0}, {leave, 0}})});
  place->setVisible(trace_->origin == Trace::Origin::File);
  body->layout()->setContentsMargins(0, px(6), px(4), px(2));
  body->setAutoFillBackground(true);
  body->setBackgroundRole(QPalette::Base);
  delete widget();
  setWidget(body);
  describe();
}

void TraceDock::describe() {
  std::string words = trace_->headline();
  if (chosen_) {
    const Trace::Node& node = trace_->nodes[*chosen_];
    timeline_->mark(*chosen_);
    table_->selectRow(static_cast<int>(*chosen_));
    // The banner below tells a verdict of its own.
    const bool isLost = std::holds_alternative<std::monostate>(node.contents);
    words = fmt::format("{}, {}{}. {}{}", node.label(), node.rangeText(),
                        node.drift ? fmt::format(", drift {:.2g}", *node.drift) : "",
                        isLost ? "Its tensors were not kept; trace again with keep= to open it. " : "",
                        node.trouble || !node.verdict || isLost ? node.explanation : "");
  }
  words_->setText(qt(words).remove('`'));
  words_->setToolTip("<p>" + words_->text().toHtmlEscaped() + "</p>");
}

void TraceDock::choose(size_t node) {
  const auto& contents = trace_->nodes[node].contents;
  if (const auto* experiment = std::get_if<Experiment>(&contents)) {
    if (!document_.startWith(withOurRun(*experiment))) return;
    const Recorded* recorded = experiment->runs[0].recorded();
    emit loaded(recorded != nullptr && !recorded->outputs.contains("y"));
  } else if (const auto* source = std::get_if<Trace::Source>(&contents)) {
    const std::string name = firstInputOf(session_.experiment());
    session_.edit(
        tr("opening"), [&](Experiment& edited) { setInput(edited, name, loadInput(source->path, source->part)); },
        name);
    emit loaded(false);
  }
  chosen_ = node;
  describe();
}

}  // namespace ulp::ui
