#include <QApplication>
#include <QScreen>
#include <QSettings>
#include <QStatusBar>
#include <QTemporaryDir>
#include <QThread>
#include <csignal>

#include "app/options.hpp"
#include "engine/experiment/experiment_file.hpp"
#include "engine/tensor/embedded.hpp"
#include "engine/trace/trace_file.hpp"
#include "ui/models/edits.hpp"
#include "ui/models/opening.hpp"
#include "ui/plots/theme.hpp"
#include "ui/views/main_window.hpp"

namespace ulp::ui {
namespace {

/// The command line's flags describe one run; the window shows it on both backends, or beside an output made elsewhere.
Experiment forWindow(Experiment experiment) {
  const Op& op = *experiment.op;
  RunSettings given = RunSettings::of(experiment.runs[0]);
  given.recipe = op.recipe(given.recipe).name;
  given.computed.backend = Backend::Cpu;
  RunSettings beside = given;
  const bool isOurs = experiment.runs[0].computed() != nullptr;
  beside.recorded = {};
  beside.foreign.reset();
  if (isOurs) beside.computed.backend = Backend::Vulkan;
  experiment.runs = {given.run(), beside.run()};
  auto usual = startingExperiment().inputs;
  experiment.inputs.try_emplace(firstInputOf(experiment), usual["x"]);
  // An outside gradient came of a dy that we cannot guess.
  const bool bringsGradient =
      std::ranges::any_of(given.recorded.outputs, [&](const auto& output) { return !op.isResult(output.first); });
  if (!bringsGradient) experiment.inputs.try_emplace(seedName, usual[seedName]);
  supplyInputs(experiment);
  return experiment;
}

/// With nobody to ask, files must say for themselves where they go.
Experiment forFigure(Experiment experiment, std::vector<std::string> files) {
  if (!files.empty() && isExperimentPath(files[0])) {
    experiment = openExperiment(files[0]);
    files.erase(files.begin());
  }
  const Opening opening = planOpening(experiment, files);
  if (!opening.certain) throw Error("it is unclear which tensor goes where; name an op, and use --in and --got");
  applyOpening(experiment, opening);
  return experiment;
}

void arrange(MainWindow& window, const WindowCommand& command) {
  if (!command.size.empty()) window.resize(static_cast<int>(command.size[0]), static_cast<int>(command.size[1]));
  window.show();
  if (!command.tab.empty()) window.workspace().showTab(Workspace::tabNames.parse(command.tab));
}

int drawFigure(const Experiment& experiment, const WindowCommand& command) {
  const bool isTimeline =
      command.files.size() == 1 && (isTraceFile(command.files[0]) || isDump(experiment, command.files[0]));
  Session session(isTimeline ? experiment : forFigure(experiment, command.files));
  MainWindow window(session);
  arrange(window, command);
  if (isTimeline) {
    window.open(command.files);
  } else if (command.tab.empty() && !command.files.empty() && isExperimentPath(command.files[0])) {
    if (const auto view = View::parse(viewSavedIn(command.files[0]))) window.workspace().restore(*view);
  }
  do {
    QThread::msleep(2);
    QApplication::processEvents();
    QApplication::sendPostedEvents();
  } while (LatestJob::anyPending());
  if (!session.fault().message.empty()) throw Error("{}", session.fault().message);
  QWidget* whole = command.wholeWindow
                       ? &window
                       : (isTimeline && command.tab.empty() ? window.findChild<QWidget*>("timeline") : nullptr);
  (whole != nullptr ? Figure(*whole, nullptr, 0) : window.figure())
      .save(command.figure, {.page = FigureStyle::pageNames.parse(command.page),
                             .title = command.title.transform([](const std::string& text) { return qt(text); })});
  return 0;
}

int runWindow(const Experiment& experiment, const WindowCommand& command, const std::vector<std::string>& complaints) {
  Session session(experiment);
  MainWindow window(session);
  // A Wayland compositor disconnects a maximized window that cannot shrink to the screen.
  const QSize room = window.screen()->availableSize();
  const QSize least = window.minimumSizeHint().grownBy({8, 64, 8, 8});  // with a frame, and a panel above
  if (command.size.empty() && window.height() >= room.height() && least.boundedTo(room) == least)
    window.setWindowState(Qt::WindowMaximized);  // its frame would not fit
  arrange(window, command);
  if (!complaints.empty()) window.statusBar()->showMessage(qt("Skipped " + joined(complaints, "; ")));
  if (!command.experiment && command.files.empty()) window.document().offerRecovery();
  window.open(command.files);
  if (!command.tab.empty() && std::ranges::any_of(command.files, isExperimentPath))
    window.workspace().restore({command.tab});
  if (command.tab.empty() && experiment.runs[0].recorded() != nullptr)
    window.workspace().showTab(Workspace::Tab::Check);
  return QApplication::exec();
}

/// Qt aborts when it cannot open a display. Its warnings tell why, so they pass.
void leaveWithoutDisplay(QtMsgType type, const QMessageLogContext& /*context*/, const QString& message) {
  if (type != QtFatalMsg) {
    fmt::print(stderr, "{}\n", message.toStdString());
    return;
  }
  fmt::print(stderr,
             "ulpscope: the display cannot be opened; Wayland needs the package qt6-wayland, and X11 qt6-qpa-plugins; "
             "--figure FILE and ulpscope-cli need no display\n");
  std::_Exit(2);
}

int start(int argc, char** argv) {
  const std::vector<std::string> complaints = loadOpFolder();
  const WindowCommand command = parseWindowCommand({argv + 1, argv + argc});
  if (!command.help.empty()) {
    fmt::print("{}", command.help);
    return 0;
  }
  if (!command.tab.empty()) std::ignore = Workspace::tabNames.parse(command.tab);
  const Experiment experiment = command.experiment ? forWindow(*command.experiment) : startingExperiment();

  // A figure needs no display, and comes out the same whatever the user's own settings are.
  std::optional<QTemporaryDir> blank;
  if (!command.figure.empty()) {
    qputenv("QT_QPA_PLATFORM", "offscreen");
    qputenv("QT_LOGGING_RULES", "default.warning=false");  // about what only a real screen can do
    for (const char* variable : {"XDG_RUNTIME_DIR", "XDG_DATA_HOME"})
      qputenv(variable, (blank ? *blank : blank.emplace()).path().toLocal8Bit());
    QSettings::setPath(QSettings::NativeFormat, QSettings::UserScope, blank->path());
  } else if (qEnvironmentVariableIsEmpty("DISPLAY") && qEnvironmentVariableIsEmpty("WAYLAND_DISPLAY") &&
             qEnvironmentVariableIsEmpty("QT_QPA_PLATFORM")) {
    throw Error("there is no display; --figure FILE and ulpscope-cli need none");
  }
  int ownArguments = 1;
  const QtMessageHandler usualHandler = qInstallMessageHandler(leaveWithoutDisplay);
  const QApplication application(ownArguments, argv);
  qInstallMessageHandler(usualHandler);
  QApplication::setOrganizationName("Ulpscope");
  QApplication::setApplicationName("Ulpscope");
  QApplication::setDesktopFileName("ulpscope");
  QPixmap icon;
  icon.loadFromData(qt(embeddedText("resources/desktop/ulpscope.svg")).toUtf8());
  QApplication::setWindowIcon(icon);
  applyTheme(command.dark.value_or(QSettings().value("dark", isDark()).toBool()),
             command.largeType || QSettings().value("largeType").toBool());
  return command.figure.empty() ? runWindow(experiment, command, complaints) : drawFigure(experiment, command);
}

}  // namespace
}  // namespace ulp::ui

int main(int argc, char** argv) {
  std::signal(SIGXFSZ, SIG_IGN);  // a limit on file sizes is then an error to report
  try {
    return ulp::ui::start(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "ulpscope: %s\n", ulp::messageOf(error).c_str());
    return 2;
  }
}
