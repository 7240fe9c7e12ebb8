#include "ui/views/workspace.hpp"

#include <QScrollArea>

#include "ui/plots/theme.hpp"
#include "ui/views/check_tab.hpp"
#include "ui/views/compare_tab.hpp"
#include "ui/views/edges_tab.hpp"
#include "ui/views/element_panel.hpp"
#include "ui/views/experiment_panel.hpp"
#include "ui/views/formats_tab.hpp"
#include "ui/views/gradient_tab.hpp"
#include "ui/views/hunt_tab.hpp"
#include "ui/views/steps_tab.hpp"
#include "ui/views/sweep_tab.hpp"
#include "ui/views/values_tab.hpp"
#include "ui/views/verdict_banner.hpp"
#include "ui/views/view_bar.hpp"

namespace ulp::ui {
namespace {

QScrollArea* scrolling(QWidget* content, int width) {
  auto* area = new QScrollArea;
  area->setWidget(content);
  area->setWidgetResizable(true);
  area->setFrameShape(QFrame::NoFrame);
  area->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
  area->setMinimumWidth(width);
  return area;
}

}  // namespace

Workspace::Workspace(Session& session, LessonPanel::Bookmark& bookmark)
    : session_(session),
      panes_(new QSplitter),
      tabs_(named(new QTabWidget, "tabs")),
      values_(new ValuesTab(session)),
      compare_(new CompareTab(session)),
      gradient_(new GradientTab(session)),
      steps_(new StepsTab(session)),
      formats_(new FormatsTab(session)),
      lesson_(new LessonPanel(session, bookmark)) {
  const int left = isLargeType() ? 370 : 300;
  const int right = isLargeType() ? 290 : 236;
  panes_->addWidget(scrolling(new ExperimentPanel(session), left));
  panes_->addWidget(makeCentre());
  panes_->addWidget(scrolling(new ElementPanel(session), right));
  panes_->setStretchFactor(1, 1);
  panes_->setSizes({left, 600, right});
  auto* layout = new QVBoxLayout(this);
  layout->setContentsMargins({});
  layout->setSpacing(0);
  layout->addWidget(panes_, 1);
  layout->addWidget(lesson_);
  lesson_->setVisible(bookmark.lesson != nullptr);
  connect(lesson_, &LessonPanel::tabWanted, this,
          [this](const QString& name) { showTab(tabNames.parse(name.toStdString())); });
  connect(lesson_, &LessonPanel::viewWanted, this, &Workspace::restore);
  connect(&session, &Session::adopted, this, [this] { wanted_.reset(); });
  connect(&session, &Session::inspected, this, &Workspace::restoreWanted);
}

View Workspace::view() const {
  return wanted_.value_or(
      View{std::string(tabNames[static_cast<Tab>(tabs_->currentIndex())]), session_.focus(), controlsIn(*tabs_)});
}

void Workspace::restore(const View& view) {
  wanted_ = view;
  showTab(tabNames.find(view.tab).value_or(Tab::Values));
  restoreWanted();
}

void Workspace::restoreWanted() {
  if (!wanted_ || session_.busy() || !session_.snapshot()) return;
  const View view = *std::exchange(wanted_, std::nullopt);
  setControls(*tabs_, view.controls);
  session_.look([&](Focus& focus) { focus = view.focus; });
}

void Workspace::showTab(Tab tab) {
  if (tab == Tab::Gradient || tab == Tab::Jacobian) gradient_->showJacobian(tab == Tab::Jacobian);
  if (tab == Tab::Formats || tab == Tab::Blocks) formats_->showSchemes(tab == Tab::Blocks);
  if (tab == Tab::Values || tab == Tab::Plot) values_->preferPlot(tab == Tab::Plot);
  if (tab == Tab::Steps || tab == Tab::Table) steps_->preferTable(tab == Tab::Table);
  const std::map<Tab, Tab> hosts{
      {Tab::Table, Tab::Steps}, {Tab::Jacobian, Tab::Gradient}, {Tab::Blocks, Tab::Formats}, {Tab::Plot, Tab::Values}};
  tabs_->setCurrentIndex(static_cast<int>(hosts.contains(tab) ? hosts.at(tab) : tab));
}

QWidget* Workspace::makeCentre() {
  auto* edges = new EdgesTab(session_);
  auto* hunt = new HuntTab(session_);
  for (const auto& [page, title] :
       std::initializer_list<std::pair<QWidget*, QString>>{{values_, tr("Values")},
                                                           {compare_, tr("Compare")},
                                                           {gradient_, tr("Gradient")},
                                                           {steps_, tr("Steps")},
                                                           {edges, tr("Edge cases")},
                                                           {new SweepTab(session_), tr("Sweep")},
                                                           {new CheckTab(session_), tr("Check")},
                                                           {formats_, tr("Formats")},
                                                           {hunt, tr("Hunt")}}) {
    tabs_->addTab(page, title);
    page->setBackgroundRole(QPalette::Base);
    page->setAutoFillBackground(true);
  }
  connect(edges, &EdgesTab::loaded, this, [this] { showTab(Tab::Values); });
  connect(hunt, &HuntTab::loaded, this, [this] { showTab(Tab::Values); });
  // Or the tab that needs most room would make the window outgrow a projector, even while it is hidden.
  tabs_->setMinimumSize(px(400), px(240));
  auto* banner = new VerdictBanner(session_);
  connect(banner, &VerdictBanner::revealed, this, [this](int output, bool blamed) {
    showTab(blamed ? Tab::Steps : (output < session_.experiment().op->firstGradient() ? Tab::Values : Tab::Gradient));
  });
  auto* viewBar = new ViewBar(session_);
  const auto fitViewBar = [this, viewBar] {
    const auto tab = static_cast<Tab>(tabs_->currentIndex());
    viewBar->setVisible(tab < Tab::Steps && !(tab == Tab::Values && values_->showsPlot()));
  };
  connect(values_, &ValuesTab::turned, this, fitViewBar);
  connect(tabs_, &QTabWidget::currentChanged, this, [=, this](int index) {
    const auto tab = static_cast<Tab>(index);
    fitViewBar();
    const int first = session_.experiment().op->firstGradient();
    if ((tab == Tab::Values && session_.focus().output >= first) ||
        (tab == Tab::Gradient && session_.focus().output < first))
      session_.look([=](Focus& focus) { focus.output = tab == Tab::Values ? 0 : first; });
    if (const auto snapshot = session_.snapshot(); snapshot && tab == Tab::Check)
      session_.look(
          [&](Focus& focus) { focus.output = static_cast<int>(snapshot->runs[focus.run].result.culpritOutput); });
  });
  QWidget* centre = column({banner, tabs_, viewBar});
  dynamic_cast<QBoxLayout&>(*centre->layout()).setStretch(1, 1);
  viewBar->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
  return centre;
}

}  // namespace ulp::ui
