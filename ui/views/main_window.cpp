#include "ui/views/main_window.hpp"

#include <QApplication>
#include <QClipboard>
#include <QContextMenuEvent>
#include <QDesktopServices>
#include <QMenuBar>
#include <QMimeData>
#include <QSettings>
#include <QTimer>

#include "engine/io/literal.hpp"
#include "engine/io/tensor_file.hpp"
#include "engine/trace/trace_file.hpp"
#include "ui/models/edits.hpp"
#include "ui/plots/theme.hpp"
#include "ui/views/compare_tab.hpp"
#include "ui/views/figure_dialog.hpp"
#include "ui/views/lesson_menu.hpp"
#include "ui/views/manual_window.hpp"
#include "ui/views/opening_dialogs.hpp"
#include "ui/views/own_code.hpp"
#include "ui/views/report_card_dialog.hpp"
#include "ui/views/status_bar.hpp"
#include "ui/views/trace_dock.hpp"
#include "ui/views/value_dialogs.hpp"

namespace ulp::ui {
namespace {

constexpr int remarkMs = 8000;

}  // namespace

MainWindow::MainWindow(Session& session)
    : session_(session), document_(*this, session, [this] { return workspace_->view(); }) {
  setAcceptDrops(true);
  addDockWidget(Qt::TopDockWidgetArea, trace_ = new TraceDock(session, document_));
  connect(trace_, &TraceDock::loaded, this, [this](bool showsGradient) {
    using Tab = Workspace::Tab;
    workspace_->lesson().turnTo(nullptr, 0);
    if (static_cast<Tab>(workspace_->tabs().currentIndex()) == (showsGradient ? Tab::Values : Tab::Gradient))
      workspace_->showTab(showsGradient ? Tab::Gradient : Tab::Values);
  });
  furnish();
  addFileMenu();
  addEditMenu();
  addViewMenu();
  menuBar()->addMenu(named(new LessonMenu(*this, session), "lessons"));
  addToolsMenu();
  addHelpMenu();
  connect(&document_, &Document::remarked, this,
          [this](const QString& text) { statusBar()->showMessage(text, remarkMs); });
  connect(&document_, &Document::replaced, this, [this](const std::optional<View>& view) {
    workspace_->lesson().turnTo(nullptr, 0);
    if (view) workspace_->restore(*view);
  });
  resize(1280, 720);
  const QSettings settings;
  restoreGeometry(settings.value("geometry").toByteArray());
  workspace_->panes().restoreState(settings.value("panes").toByteArray());
}

/// Views take their fonts and sizes when they are made, so another type size makes them anew.
void MainWindow::furnish() {
  const std::optional<View> view = workspace_ == nullptr ? std::nullopt : std::optional(workspace_->view());
  workspace_ = new Workspace(session_, bookmark_);
  connect(&workspace_->lesson(), &LessonPanel::tabWanted, &document_, &Document::detach);
  setCentralWidget(workspace_);
  setStatusBar(makeStatusBar(session_));
  if (view) workspace_->restore(*view);
  trace_->furnish();
  workspace_->tabs().setFocus();
}

void MainWindow::addFileMenu() {
  QMenu* menu = menuBar()->addMenu(tr("&File"));
  menu->addAction(tr("&New experiment"), QKeySequence::New, this,
                  [this] { document_.startWith(startingExperiment()); });
  menu->addAction(tr("&Open…"), QKeySequence::Open, this, [this] { open(askForFiles(this)); });
  QMenu* recent = menu->addMenu(tr("Open &recent"));
  menu->addAction(tr("&Save"), QKeySequence::Save, &document_, &Document::save);
  menu->addAction(tr("Save &as…"), QKeySequence("Ctrl+Shift+S"), &document_, &Document::saveAs);
  menu->addSeparator();
  menu->addAction(tr("&Export figure…"), QKeySequence("Ctrl+Shift+E"), this, [this] { exportFigure(nullptr); });
  QMenu* tensors = menu->addMenu(tr("Export &tensor"));
  connect(menu, &QMenu::aboutToShow, this, [=, this] {
    recent->clear();
    for (const QString& path : Document::recentFiles())
      recent->addAction(menuText(path), this, [this, path] { open({path.toStdString()}); });
    recent->setEnabled(!recent->isEmpty());
    listTensors(*tensors);
  });
  menu->addSeparator();
  menu->addAction(tr("&Quit"), QKeySequence("Ctrl+Q"), this, &QWidget::close);
}

void MainWindow::listTensors(QMenu& menu) {
  menu.clear();
  menu.setEnabled(session_.snapshot() != nullptr);
  if (!session_.snapshot()) return;
  const auto offer = [&](const QString& name, const Tensor& tensor, std::optional<IntegerType> integers = {}) {
    if (tensor) menu.addAction(name + "…", this, [=, this] { exportTensor(name, tensor, integers); });
  };
  const RunResult& result = session_.snapshot()->runs[session_.focus().run].result;
  const Problem& problem = result.setting->problem;
  const auto& specs = session_.snapshot()->experiment.inputs;
  for (const auto& [name, tensor] : problem.inputs)
    offer(qt(name), tensor, isFloatInput(problem, name) ? std::nullopt : specs.at(name).integers);
  for (size_t index = 0; index < result.setting->truths.size(); ++index) {
    const QString name = qt(result.setting->reference.outputs()[index].name);
    menu.addSeparator();
    if (result.ran()) offer(tr("%1 of %2").arg(name, runLetter(session_.focus().run)), result.outputs[index]);
    offer(tr("true %1").arg(name), result.setting->truths[index].value);
  }
}

void MainWindow::addEditMenu() {
  QMenu* menu = menuBar()->addMenu(tr("&Edit"));
  menu->addAction(session_.history().createUndoAction(this));
  menu->actions().last()->setShortcuts(QKeySequence::Undo);
  menu->addAction(session_.history().createRedoAction(this));
  menu->actions().last()->setShortcuts({QKeySequence("Ctrl+Shift+Z"), QKeySequence("Ctrl+Y")});
  menu->addSeparator();
  menu->addAction(tr("&Copy the selected slice"), QKeySequence::Copy, this, &MainWindow::copySlice);
  menu->addAction(tr("Copy the &figure"), QKeySequence("Ctrl+Shift+C"), this,
                  [this] { QApplication::clipboard()->setImage(figure().image()); });
  menu->addAction(tr("&Paste values as the input"), QKeySequence::Paste, this, [this] {
    if (const QMimeData* offer = QApplication::clipboard()->mimeData()) take(*offer);
  });
}

void MainWindow::addViewMenu() {
  QMenu* menu = menuBar()->addMenu(tr("&View"));
  for (int tab = 0; tab < workspace_->tabs().count(); ++tab) {
    menu->addAction(workspace_->tabs().tabText(tab), QKeySequence(QString("Ctrl+%1").arg(tab + 1)), this,
                    [this, tab] { workspace_->tabs().setCurrentIndex(tab); });
  }
  menu->addSeparator();
  menu->addAction(tr("&Zoom to fit"), QKeySequence("Ctrl+0"), this,
                  [this] { session_.look([](Focus& focus) { focus.zoom = Focus().zoom; }); });
  const auto addSwitch = [&](const QString& text, const char* keys, const char* setting, bool on, void (*apply)(bool)) {
    QAction* action = menu->addAction(text, QKeySequence(keys), this, [=, this](bool checked) {
      QSettings().setValue(setting, checked);
      apply(checked);
      furnish();
    });
    action->setCheckable(true);
    action->setChecked(on);
  };
  addSwitch(tr("&Dark theme"), "Ctrl+D", "dark", isDark(), [](bool on) { applyTheme(on, isLargeType()); });
  addSwitch(tr("&Large type"), "Ctrl+L", "largeType", isLargeType(), [](bool on) { applyTheme(isDark(), on); });
  menu->addAction(tr("Hide or show the side &panels"), QKeySequence("Ctrl+B"), this, [this] {
    const QSplitter& panes = workspace_->panes();
    const bool shown = panes.widget(0)->isHidden();
    for (const int side : {0, 2}) panes.widget(side)->setVisible(shown);
  });
  menu->addAction(tr("&Full screen"), QKeySequence("F11"), this,
                  [this] { setWindowState(windowState() ^ Qt::WindowFullScreen); });
}

void MainWindow::addToolsMenu() {
  QMenu* menu = named(menuBar()->addMenu(tr("&Tools")), "tools");
  menu->addAction(tr("&GPU report card…"), QKeySequence("Ctrl+G"), this,
                  [this] { (new ReportCardDialog(this))->show(); });
  menu->addSeparator();
  menu->addAction(tr("&Write your own formula"), this, [this] {
    session_.edit(tr("op"), [](Experiment& experiment) { switchOp(experiment, "custom"); });
    workspace_->showTab(Workspace::Tab::Plot);
    workspace_->findChild<QWidget*>("formula")->setFocus();
  });
  menu->addAction(tr("Run a &command…"), this, [this] { askForCommand(this, session_); });
  menu->addAction(tr("Start a s&hader from this run…"), this, [this] { startShader(this, session_); });
  menu->addAction(tr("&Show the folder of your ops"), this, [this] {
    reportWriting({}, [] { createFolder(opFolder()); });
    statusBar()->showMessage(tr("Your op files go in %1").arg(qt(opFolder().string())), remarkMs);
    QDesktopServices::openUrl(QUrl::fromLocalFile(qt(opFolder().string())));
  });
  menu->addAction(tr("&Reload your ops"), QKeySequence("F5"), this, [this] {
    const std::vector<std::string> complaints = loadOpFolder();
    session_.refreshOps();
    if (!complaints.empty()) session_.complain(joined(complaints, "; "));
  });
}

void MainWindow::addHelpMenu() {
  QMenu* menu = named(menuBar()->addMenu(tr("&Help")), "help");
  const auto addPage = [&](const QString& text, const char* keys, const char* link) {
    menu->addAction(text, QKeySequence(keys), this, [=, this] {
      auto* manual = findChild<ManualWindow*>();
      (manual != nullptr ? manual : new ManualWindow(this))->turnTo(link);
    });
  };
  addPage(tr("&Manual"), "F1", "window.md");
  addPage(tr("&Verdicts and the budget"), "", "errors.md");
  addPage(tr("&Functions for formulas"), "", "recipes.md#functions");
  addPage(tr("&Keys"), "", "window.md#keys");
}

void MainWindow::open(const std::vector<std::string>& files) {
  const Experiment before = session_.experiment();
  std::vector<std::string> others = files;
  std::erase_if(others, isShaderPath);
  if (const auto trace = std::ranges::find_if(others, isTraceFile); trace != others.end()) {
    trace_->open(*trace);
    others.erase(trace);
  } else if (others.size() == 1 && isDump(session_.experiment(), others[0])) {
    trace_->open(std::exchange(others, {})[0]);
  }
  if (document_.open(others)) workspace_->showTab(Workspace::Tab::Check);
  for (const std::string& file : files) {
    if (isShaderPath(file)) openShader(this, session_, file);
  }
  // The user's own tensors are work to keep, which a lesson's next page would drop without asking.
  if (session_.experiment() != before) workspace_->lesson().turnTo(nullptr, 0);
}

void MainWindow::take(const QMimeData& offer) {
  std::vector<std::string> paths;
  for (const QUrl& url : offer.urls()) {
    if (url.isLocalFile()) paths.push_back(url.toLocalFile().toStdString());
  }
  if (!paths.empty()) return open(paths);
  const std::string name = firstInputOf(session_.experiment());
  session_.edit(
      tr("paste"), [&](Experiment& experiment) { setInput(experiment, name, typedInput(offer.text().toStdString())); },
      name);
}

void MainWindow::copySlice() const {
  const auto snapshot = session_.snapshot();
  if (!snapshot) return;
  const Focus& focus = session_.focus();
  const Tensor& got = snapshot->runs[focus.run].outputs[snapshot->outputAt(focus)].got.tensor;
  if (!got || got.size() == 0) return;
  const Tensor slice = got.sliceAt(focus.element, axesOrLast(snapshot->axes, got.rank()));
  QApplication::clipboard()->setText(qt(formatLiteral(slice.reshaped({slice.size()}))));
}

Figure MainWindow::figure(QWidget* view) const {
  return {view != nullptr ? *view : *workspace_->tabs().currentWidget(), session_.snapshot(), session_.focus().run};
}

void MainWindow::exportFigure(QWidget* view) {
  FigureDialog dialog(this, figure(view), qt(session_.experiment().op->name));
  dialog.exec();
  if (!dialog.path().isEmpty()) statusBar()->showMessage(tr("Wrote %1").arg(dialog.path()), remarkMs);
}

void MainWindow::exportTensor(const QString& name, const Tensor& tensor, std::optional<IntegerType> integers) {
  const QString path = askWhereToSave(this, tr("Export %1").arg(name), QString(name).replace(' ', '_'),
                                      {"NumPy (*.npy)", "CSV (*.csv)", "TSV (*.tsv)"});
  if (!path.isEmpty()) reportWriting(path, [&] { writeTensor(path.toStdString(), tensor, integers); });
}

void MainWindow::reportWriting(const QString& path, const std::function<void()>& write) {
  try {
    write();
    statusBar()->showMessage(tr("Wrote %1").arg(path), remarkMs);
  } catch (const std::exception& error) {
    document_.warn(tr("Nothing was written"), error);
  }
}

void MainWindow::contextMenuEvent(QContextMenuEvent* event) {
  QWidget* view = childAt(event->pos());
  if (!workspace_->tabs().currentWidget()->isAncestorOf(view)) return;
  QMenu menu(this);
  if (qobject_cast<HeatMap*>(view) != nullptr || qobject_cast<Chart*>(view) != nullptr) {
    menu.addAction(tr("Copy this plot"), this,
                   [=, this] { QApplication::clipboard()->setImage(figure(view).image()); });
    menu.addAction(tr("Export this plot…"), this, [=, this] { exportFigure(view); });
    menu.addSeparator();
  }
  menu.addAction(tr("Copy the whole tab"), this, [this] { QApplication::clipboard()->setImage(figure().image()); });
  menu.addAction(tr("Export the whole tab…"), this, [this] { exportFigure(nullptr); });
  menu.exec(event->globalPos());
}

void MainWindow::dragEnterEvent(QDragEnterEvent* event) {
  if (event->mimeData()->hasUrls() || event->mimeData()->hasText()) event->acceptProposedAction();
}

void MainWindow::dropEvent(QDropEvent* event) {
  // Afterwards, or a question would hold up the program that the files came from.
  const auto offer = std::make_shared<QMimeData>();
  offer->setUrls(event->mimeData()->urls());
  offer->setText(event->mimeData()->text());
  QTimer::singleShot(0, this, [this, offer] { take(*offer); });
}

void MainWindow::keyPressEvent(QKeyEvent* event) {
  event->key() == Qt::Key_F ? workspace_->compare().setFlipped(true) : QMainWindow::keyPressEvent(event);
}

void MainWindow::keyReleaseEvent(QKeyEvent* event) {
  if (event->key() == Qt::Key_F && !event->isAutoRepeat()) workspace_->compare().setFlipped(false);
}

void MainWindow::closeEvent(QCloseEvent* event) {
  if (!document_.mayLeave()) return event->ignore();
  QSettings settings;
  settings.setValue("geometry", saveGeometry());
  settings.setValue("panes", workspace_->panes().saveState());
  QMainWindow::closeEvent(event);
}

}  // namespace ulp::ui
