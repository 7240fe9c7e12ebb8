#include <QApplication>
#include <QSettings>

#include "app/options.hpp"
#include "ui/models/edits.hpp"
#include "ui/plots/theme.hpp"
#include "ui/views/main_window.hpp"

namespace {

/// The command line's flags describe one run; the window shows it on both backends.
ulp::Experiment forWindow(ulp::Experiment experiment) {
  const ulp::Op& op = ulp::opNamed(experiment.op);
  ulp::Run& run = experiment.runs[0];
  run.recipe = op.recipe(run.recipe).name;
  run.backend = ulp::Backend::Cpu;
  experiment.runs.push_back(run);
  experiment.runs[1].backend = ulp::Backend::Vulkan;
  auto usual = ulp::ui::startingExperiment().inputs;
  experiment.inputs.try_emplace(op.inputs[0].name, usual["x"]);
  experiment.inputs.try_emplace("dy", usual["dy"]);
  ulp::ui::switchOp(experiment, op.name);
  return experiment;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    std::vector<std::string> arguments(argv + 1, argv + argc);
    const bool onlyFiles =
        arguments.empty() || (ulp::findOp(arguments[0]) == nullptr && !arguments[0].starts_with('-'));
    ulp::Experiment experiment = ulp::ui::startingExperiment();
    if (!onlyFiles) {
      arguments.insert(arguments.begin(), "run");
      const ulp::Command command = ulp::parseCommand(arguments);
      if (command.verb == ulp::Command::Verb::Help) {
        fmt::print("ulpscope [FILE.npy...], or ulpscope OP with the options of ulpscope-cli run.\n\n{}",
                   command.subject);
        return 0;
      }
      experiment = forWindow(command.experiment);
    }
    const QApplication application(argc, argv);
    QApplication::setOrganizationName("Ulpscope");
    QApplication::setApplicationName("Ulpscope");
    ulp::ui::applyTheme(QSettings().value("dark", ulp::ui::isDark()).toBool());
    ulp::ui::Session session(experiment);
    ulp::ui::MainWindow window(session);
    if (onlyFiles) window.open(arguments);
    window.show();
    return QApplication::exec();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "ulpscope: %s\n", error.what());
    return 2;
  }
}
