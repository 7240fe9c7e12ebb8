#include "engine/subject/process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <thread>

#include "engine/tensor/text.hpp"

namespace ulp {
namespace {

constexpr int pollMs = 20;  // between looks at the deadline and the stop token
constexpr int signalBase = 128;

}  // namespace

template <class Move>
bool Channel::transfer(size_t count, short readiness, Deadline deadline, const std::stop_token& stop, Move move) const {
  for (size_t done = 0; done < count;) {
    throwIfStopped(stop);
    if (std::chrono::steady_clock::now() > deadline) return false;
    if (pollfd wanted{socket_, readiness, 0}; poll(&wanted, 1, pollMs) <= 0) continue;
    const ssize_t part = move(done);
    if (part == 0 || (part < 0 && errno != EAGAIN && errno != EINTR)) return false;
    done += std::max<ssize_t>(part, 0);
  }
  return true;
}

bool Channel::send(std::string_view message, Deadline deadline, const std::stop_token& stop) const {
  const auto write = [&](const void* from, size_t count) {
    return transfer(count, POLLOUT, deadline, stop, [&](size_t done) {
      return ::send(socket_, static_cast<const char*>(from) + done, count - done, MSG_DONTWAIT | MSG_NOSIGNAL);
    });
  };
  const size_t size = message.size();
  return write(&size, sizeof size) && write(message.data(), size);
}

std::optional<std::string> Channel::receive(Deadline deadline, const std::stop_token& stop) const {
  const auto read = [&](void* into, size_t count) {
    return transfer(count, POLLIN, deadline, stop, [&](size_t done) {
      return recv(socket_, static_cast<char*>(into) + done, count - done, MSG_DONTWAIT);
    });
  };
  size_t size = 0;
  if (!read(&size, sizeof size)) return std::nullopt;
  std::string message(size, '\0');
  return read(message.data(), size) ? std::optional(std::move(message)) : std::nullopt;
}

ChildProcess::ChildProcess(const std::vector<std::string>& arguments)
    : printout_(memfd_create("printout", MFD_CLOEXEC)) {
  std::array<int, 2> ends{-1, -1};
  int failure = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0 ? 0 : errno;
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) posix_spawn_file_actions_adddup2(&files, printout_, stream);
  posix_spawn_file_actions_adddup2(&files, ends[1], Channel::inChild);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  std::vector<std::string> words = arguments;
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  if (failure == 0) failure = posix_spawnp(&id_, pointers[0], &files, &attributes, pointers.data(), environ);
  posix_spawn_file_actions_destroy(&files);
  posix_spawnattr_destroy(&attributes);
  close(ends[1]);
  socket_ = ends[0];
  if (failure == 0) return;
  close(socket_);
  close(printout_);
  throw Error("cannot start {}: {}", arguments[0], std::strerror(failure));
}

ChildProcess::~ChildProcess() {
  kill(-id_, SIGKILL);
  waitpid(id_, nullptr, 0);
  close(socket_);
  close(printout_);
}

std::optional<int> ChildProcess::await(Deadline deadline, const std::stop_token& stop) {
  while (true) {
    // It is not reaped yet, so that its number cannot become another's before its group is killed.
    siginfo_t end{};
    waitid(P_PID, id_, &end, WEXITED | WNOHANG | WNOWAIT);
    if (end.si_pid != 0) return end.si_status + (end.si_code == CLD_EXITED ? 0 : signalBase);
    if (std::chrono::steady_clock::now() > deadline) return std::nullopt;
    throwIfStopped(stop);
    std::this_thread::sleep_for(std::chrono::microseconds(250));
  }
}

std::string ChildProcess::describeEnd(int status) const {
  std::array<char, 4096> tail{};
  const ssize_t count =
      pread(printout_, tail.data(), tail.size(), std::max<off_t>(lseek(printout_, 0, SEEK_END) - std::ssize(tail), 0));
  const std::string_view text = trimmed({tail.data(), static_cast<size_t>(std::max<ssize_t>(count, 0))});
  const std::string words =
      text.empty() ? "" : fmt::format(", after printing \"{}\"", excerpt(text.substr(text.rfind('\n') + 1)));
  if (status > signalBase && sigabbrev_np(status - signalBase) != nullptr)
    return fmt::format("was killed by SIG{}{}", sigabbrev_np(status - signalBase), words);
  return fmt::format("exited with status {}{}", status, words);
}

}  // namespace ulp
