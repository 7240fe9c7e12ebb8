#include <csignal>

#include "app/cli/progress_line.hpp"
#include "app/cli/report.hpp"
#include "app/server/server.hpp"

namespace ulp {
namespace {

void mention(const std::string& skipped) {
  if (!skipped.empty()) std::fprintf(stderr, "ulpscope-cli: %s\n", skipped.substr(0, skipped.size() - 2).c_str());
}

Report answer(const Command& command) {
  switch (command.verb) {
    case Command::Verb::Run:
    case Command::Verb::Check: return describeResults(command, inspectionFor(command));
    case Command::Verb::Hunt: return huntReport(command);
    case Command::Verb::Sweep: return sweepReport(command);
    case Command::Verb::Edges: return edgesReport(command);
    case Command::Verb::Show: return showTensor(command);
    case Command::Verb::List: return listOps(command);
    case Command::Verb::Devices: return listDevices(command);
    case Command::Verb::Serve: serve();
    case Command::Verb::Help: break;
  }
  return {command.subject};
}

}  // namespace
}  // namespace ulp

int main(int argc, char** argv) {
  std::signal(SIGXFSZ, SIG_IGN);  // a limit on file sizes is then an error to report
  std::string skipped;
  try {
    for (const std::string& complaint : ulp::loadOpFolder()) skipped += "skipped " + complaint + "; ";
    std::optional<ulp::ProgressLine> progress(std::in_place);  // reading the inputs may take long too
    const ulp::Command command = ulp::parseCommand({argv + 1, argv + argc});
    if (command.verb == ulp::Command::Verb::Serve) {
      progress.reset();
      ulp::mention(skipped);
    }
    const ulp::Report report = ulp::answer(command);
    progress.reset();
    fmt::print(
        "{}", command.json ? report.json.dump(2, ' ', false, ulp::Json::error_handler_t::replace) + "\n" : report.text);
    if (std::fflush(stdout) != 0) throw ulp::Error("cannot write the answer: {}", std::strerror(errno));
    ulp::mention(skipped);
    return report.exitCode;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "ulpscope-cli: %s\n", ulp::replaced(skipped + ulp::messageOf(error), "\n", " ").c_str());
    return 2;
  }
}
