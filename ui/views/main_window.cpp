#include "ui/views/main_window.hpp"

#include <QApplication>
#include <QClipboard>
#include <QDropEvent>
#include <QMenuBar>
#include <QMimeData>
#include <QProgressBar>
#include <QScrollArea>
#include <QSettings>
#include <QStatusBar>
#include <QTimer>
#include <filesystem>

#include "engine/io/literal.hpp"
#include "ui/models/edits.hpp"
#include "ui/plots/theme.hpp"
#include "ui/views/compare_tab.hpp"
#include "ui/views/edges_tab.hpp"
#include "ui/views/element_panel.hpp"
#include "ui/views/experiment_panel.hpp"
#include "ui/views/output_tab.hpp"
#include "ui/views/steps_tab.hpp"
#include "ui/views/sweep_tab.hpp"
#include "ui/views/value_dialogs.hpp"
#include "ui/views/verdict_banner.hpp"
#include "ui/views/view_bar.hpp"

namespace ulp::ui {
namespace {

enum Tab { Values, Compare, Gradient, Steps };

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

MainWindow::MainWindow(Session& session)
    : session_(session),
      panes_(new QSplitter),
      tabs_(named(new QTabWidget, "tabs")),
      compare_(new CompareTab(session)) {
  setWindowTitle("Ulpscope");
  setAcceptDrops(true);
  panes_->addWidget(scrolling(new ExperimentPanel(session), 300));
  panes_->addWidget(makeCentre());
  panes_->addWidget(scrolling(new ElementPanel(session), 236));
  panes_->setStretchFactor(1, 1);
  panes_->setSizes({300, 736, 236});
  setCentralWidget(panes_);
  addFileMenu();
  addEditMenu();
  addViewMenu();
  addStatusBar();
  resize(1280, 720);
  const QSettings settings;
  restoreGeometry(settings.value("geometry").toByteArray());
  panes_->restoreState(settings.value("panes").toByteArray());
  tabs_->setFocus();
}

QWidget* MainWindow::makeCentre() {
  tabs_->addTab(new OutputTab(session_, "values", false), tr("Values"));
  tabs_->addTab(compare_, tr("Compare"));
  tabs_->addTab(new OutputTab(session_, "gradient", true), tr("Gradient"));
  tabs_->addTab(new StepsTab(session_), tr("Steps"));
  auto* edges = new EdgesTab(session_);
  tabs_->addTab(edges, tr("Edge cases"));
  tabs_->addTab(new SweepTab(session_), tr("Sweep"));
  connect(edges, &EdgesTab::loaded, this, [this] { tabs_->setCurrentIndex(Values); });
  for (int tab = 0; tab < tabs_->count(); ++tab) {
    tabs_->widget(tab)->setBackgroundRole(QPalette::Base);
    tabs_->widget(tab)->setAutoFillBackground(true);
  }
  connect(tabs_, &QTabWidget::currentChanged, this, [this](int tab) {
    if (tab == Values || tab == Gradient)
      session_.look([=](Focus& focus) { focus.output = tab == Values ? 0 : std::max(focus.output, 1); });
  });
  auto* banner = new VerdictBanner(session_);
  connect(banner, &VerdictBanner::revealed, this, [this](int output, bool blamed) {
    tabs_->setCurrentIndex(blamed ? Steps : (output == 0 ? Values : Gradient));
  });
  auto* viewBar = new ViewBar(session_);
  connect(tabs_, &QTabWidget::currentChanged, viewBar, [=](int tab) { viewBar->setVisible(tab < Steps); });
  QWidget* centre = column({banner, tabs_, viewBar});
  dynamic_cast<QBoxLayout&>(*centre->layout()).setStretch(1, 1);
  return centre;
}

void MainWindow::addFileMenu() {
  QMenu* menu = menuBar()->addMenu(tr("&File"));
  menu->addAction(tr("&New experiment"), QKeySequence::New, this, [this] {
    session_.edit(tr("new experiment"), [](Experiment& experiment) { experiment = startingExperiment(); });
  });
  menu->addAction(tr("&Open tensors…"), QKeySequence::Open, this, [this] { open(askForFiles(this)); });
  QMenu* recent = menu->addMenu(tr("Open &recent"));
  connect(menu, &QMenu::aboutToShow, this, [this, recent] {
    recent->clear();
    for (const QString& path : QSettings().value("recent").toStringList()) {
      recent->addAction(QString(path).replace("&", "&&"), this, [this, path] { open({path.toStdString()}); });
    }
    recent->setEnabled(!recent->isEmpty());
  });
  menu->addSeparator();
  menu->addAction(tr("&Quit"), QKeySequence(Qt::CTRL | Qt::Key_Q), this, &QWidget::close);
}

void MainWindow::addEditMenu() {
  QMenu* menu = menuBar()->addMenu(tr("&Edit"));
  menu->addAction(session_.history().createUndoAction(this));
  menu->actions().last()->setShortcuts(QKeySequence::Undo);
  menu->addAction(session_.history().createRedoAction(this));
  menu->actions().last()->setShortcuts(
      {QKeySequence(Qt::CTRL | Qt::SHIFT | Qt::Key_Z), QKeySequence(Qt::CTRL | Qt::Key_Y)});
  menu->addSeparator();
  menu->addAction(tr("&Copy the selected slice"), QKeySequence::Copy, this, &MainWindow::copySlice);
  menu->addAction(tr("&Paste values as the input"), QKeySequence::Paste, this,
                  [this] { useText(QApplication::clipboard()->text()); });
}

void MainWindow::addViewMenu() {
  QMenu* menu = menuBar()->addMenu(tr("&View"));
  for (int tab = 0; tab < tabs_->count(); ++tab) {
    menu->addAction(tabs_->tabText(tab), QKeySequence(QString("Ctrl+%1").arg(tab + 1)), this,
                    [this, tab] { tabs_->setCurrentIndex(tab); });
  }
  menu->addSeparator();
  menu->addAction(tr("&Zoom to fit"), QKeySequence("Ctrl+0"), this,
                  [this] { session_.look([](Focus& focus) { focus.zoom = Focus().zoom; }); });
  QAction* dark = menu->addAction(tr("&Dark theme"), QKeySequence("Ctrl+D"), this, [this](bool on) {
    QSettings().setValue("dark", on);
    applyTheme(on);
    emit session_.inspected();  // for the colours that are not the palette's
  });
  dark->setCheckable(true);
  dark->setChecked(isDark());
}

void MainWindow::addStatusBar() {
  QLabel* status = named(faintLabel(), "status");
  status->setIndent(8);
  status->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
  auto* progress = new QProgressBar;
  progress->setRange(0, 0);
  progress->setFixedSize(120, 10);
  QToolButton* cancel = smallButton("cancel", tr("Cancel"), tr("Stop computing (Esc)"));
  cancel->setShortcut(Qt::Key_Escape);
  QWidget* working = row({{progress, 0}, {cancel, 0}});
  statusBar()->addWidget(status, 1);
  statusBar()->addPermanentWidget(working);
  statusBar()->setFixedHeight(cancel->sizeHint().height() + 2);
  working->hide();
  connect(cancel, &QToolButton::clicked, &session_, &Session::cancel);

  auto* patience = new QTimer(this);  // quick work shows no progress, which would only flicker
  patience->setSingleShot(true);
  connect(patience, &QTimer::timeout, working, &QWidget::show);
  const auto follow = [=, this] {
    if (session_.busy()) return patience->start(250);
    patience->stop();
    working->hide();
    if (!session_.snapshot()) return;
    const auto& runs = session_.snapshot()->runs;
    const Tensor& x = runs[0].result.setting->problem.first();
    std::string text = fmt::format("{}, {}", describe(x.shape()), counted(x.size(), "element"));
    const auto onDevice =
        std::ranges::find_if(runs, [](const Snapshot::Entry& run) { return !run.result.device.empty(); });
    if (onDevice != runs.end()) text += "   ·   Vulkan: " + onDevice->result.device;
    for (const auto& [name, spec] : session_.experiment().inputs)
      text += spec.note.empty() ? "" : fmt::format("   ·   {}: {}", name, spec.note);
    status->setText(qt(text));
  };
  connect(&session_, &Session::statusChanged, this, follow);
  follow();
}

void MainWindow::open(const std::vector<std::string>& paths) {
  QSettings settings;
  session_.edit(tr("opening"), [&](Experiment& experiment) {
    for (const std::string& path : paths) {
      openFile(experiment, path);
      QStringList recent =
          QStringList(qt(std::filesystem::absolute(path).string())) + settings.value("recent").toStringList();
      recent.removeDuplicates();
      settings.setValue("recent", recent.mid(0, 10));
    }
  });
}

void MainWindow::useText(const QString& text) {
  const std::string name = opNamed(session_.experiment().op).inputs[0].name;
  session_.edit(
      tr("paste"), [&](Experiment& experiment) { setInput(experiment, name, {parseLiteral(text.toStdString())}); },
      name);
}

void MainWindow::copySlice() const {
  const auto snapshot = session_.snapshot();
  if (!snapshot) return;
  const Focus& focus = session_.focus();
  const auto& outputs = snapshot->runs[focus.run].outputs;
  const Tensor& got = outputs[std::min<size_t>(focus.output, outputs.size() - 1)].got.tensor;
  if (!got || got.size() == 0) return;
  const Tensor slice = sliceAt(got, focus.element,
                               snapshot->axes.empty() ? Axes(std::min(got.rank(), 1), got.rank() - 1) : snapshot->axes);
  QApplication::clipboard()->setText(qt(formatLiteral(slice.reshaped({slice.size()}))));
}

void MainWindow::dragEnterEvent(QDragEnterEvent* event) {
  if (event->mimeData()->hasUrls() || event->mimeData()->hasText()) event->acceptProposedAction();
}

void MainWindow::dropEvent(QDropEvent* event) {
  std::vector<std::string> paths;
  for (const QUrl& url : event->mimeData()->urls()) {
    if (url.isLocalFile()) paths.push_back(url.toLocalFile().toStdString());
  }
  paths.empty() ? useText(event->mimeData()->text()) : open(paths);
}

void MainWindow::keyPressEvent(QKeyEvent* event) {
  event->key() == Qt::Key_F ? compare_->setFlipped(true) : QMainWindow::keyPressEvent(event);
}

void MainWindow::keyReleaseEvent(QKeyEvent* event) {
  if (event->key() == Qt::Key_F && !event->isAutoRepeat()) compare_->setFlipped(false);
}

void MainWindow::closeEvent(QCloseEvent* event) {
  QSettings settings;
  settings.setValue("geometry", saveGeometry());
  settings.setValue("panes", panes_->saveState());
  QMainWindow::closeEvent(event);
}

}  // namespace ulp::ui
