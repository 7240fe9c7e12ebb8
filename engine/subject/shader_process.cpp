#include "engine/subject/shader_process.hpp"

#include <filesystem>
#include <mutex>

#include "engine/subject/process.hpp"

namespace ulp {
namespace {

constexpr double shortestWait = 3;
constexpr double secondsPerByte = 2e-6;
constexpr double secondsToCompile = 30;

/// Beside this program, or else on the PATH.
std::string hostProgram() {
  constexpr const char* name = "ulpscope-shader-host";
  std::error_code absent;
  const std::filesystem::path beside = std::filesystem::read_symlink("/proc/self/exe", absent).replace_filename(name);
  return std::filesystem::exists(beside, absent) ? beside.string() : name;
}

struct Host {
  ChildProcess process{std::vector{hostProgram()}};
  std::set<std::pair<std::vector<uint32_t>, std::vector<std::array<uint32_t, 2>>>> compiled;
};

}  // namespace

std::expected<Landing, Misconduct> launchApart(const Launch& launch, const std::stop_token& stop) {
  static std::mutex mutex;
  static std::vector<std::unique_ptr<Host>> idle;
  // A host goes back only once it has answered, so one that was cancelled or is stuck ends with this call.
  std::unique_ptr<Host> host;
  if (const std::scoped_lock lock(mutex); !idle.empty()) {
    host = std::move(idle.back());
    idle.pop_back();
  }
  if (!host || host->process.await({})) host = std::make_unique<Host>();

  const std::string message = packed(launch);
  double seconds = shortestWait + secondsPerByte * static_cast<double>(message.size());
  for (const Launch::Dispatch& dispatch : launch.dispatches)
    seconds += host->compiled.emplace(dispatch.code, dispatch.specialization).second ? secondsToCompile : 0;
  const Deadline deadline = deadlineIn(seconds);
  const Channel channel = host->process.channel();
  const auto reply = channel.send(message, deadline, stop) ? channel.receive(deadline, stop) : std::nullopt;
  if (!reply) {
    const auto status = host->process.await(deadline, stop);
    if (status)
      return std::unexpected(Misconduct{
          Misconduct::Kind::Crash, fmt::format("It crashes: its process {}.", host->process.describeEnd(*status))});
    return std::unexpected(
        Misconduct{Misconduct::Kind::Hang, fmt::format("It hangs: it had not ended after {:.1f} s.", seconds)});
  }
  Landing landing = unpackLanding(*reply);
  const std::scoped_lock lock(mutex);
  idle.push_back(std::move(host));
  if (!landing.refusal.empty()) throw Error("{}", landing.refusal);
  return landing;
}

}  // namespace ulp
