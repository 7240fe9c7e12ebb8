#include "app/cli/progress_line.hpp"

#include <unistd.h>

#include <condition_variable>

#include "engine/tensor/stopwatch.hpp"

namespace ulp {
namespace {

using namespace std::chrono_literals;

constexpr const char* eraseLine = "\r\033[K";

std::mutex wordsMutex;
std::string latestWords;

void writeProgress(const std::stop_token& stop) {
  const Stopwatch stopwatch;
  std::condition_variable_any never;
  std::unique_lock lock(wordsMutex);
  bool hasWritten = false;
  while (!never.wait_for(lock, stop, hasWritten ? 250ms : 1000ms, [&] { return stop.stop_requested(); })) {
    fmt::print(stderr, "{}working for {:.0f} s{}{}", eraseLine, stopwatch.ms() / 1000, latestWords.empty() ? "" : ": ",
               latestWords);
    hasWritten = true;
  }
  if (hasWritten) fmt::print(stderr, "{}", eraseLine);
}

}  // namespace

ProgressLine::ProgressLine() {
  if (isatty(STDERR_FILENO) != 0) writer_ = std::jthread(writeProgress);
}

void ProgressLine::say(std::string words) {
  const std::scoped_lock lock(wordsMutex);
  latestWords = std::move(words);
}

void ProgressLine::sayShare(double share) { say(fmt::format("{:.0f}%", 100 * share)); }

}  // namespace ulp
