#pragma once

#include <sys/types.h>

#include <chrono>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

namespace ulp {

using Deadline = std::chrono::steady_clock::time_point;

inline Deadline deadlineIn(double seconds) {
  return std::chrono::steady_clock::now() +
         std::chrono::duration_cast<Deadline::duration>(std::chrono::duration<double>(seconds));
}

/// Whole messages over a socket. Each call fails if the other end is gone or the deadline passes.
class Channel {
 public:
  static constexpr int inChild = 3;  ///< the descriptor that a child process finds it on

  explicit Channel(int socket) : socket_(socket) {}

  [[nodiscard]] bool send(std::string_view message, Deadline deadline = Deadline::max(),
                          const std::stop_token& stop = {}) const;
  [[nodiscard]] std::optional<std::string> receive(Deadline deadline = Deadline::max(),
                                                   const std::stop_token& stop = {}) const;

 private:
  template <class Move>
  bool transfer(size_t count, short readiness, Deadline deadline, const std::stop_token& stop, Move move) const;

  int socket_;
};

/// A program that runs apart, so that it cannot take this one with it. It and its own children end with this object.
class ChildProcess {
 public:
  /// The first argument is looked up on the PATH.
  explicit ChildProcess(const std::vector<std::string>& arguments);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  [[nodiscard]] Channel channel() const { return Channel(socket_); }

  /// Its exit status, or 128 plus the signal that ended it; nothing if it still runs at the deadline.
  std::optional<int> await(Deadline deadline, const std::stop_token& stop = {});

  /// "was killed by SIGSEGV" or "exited with status 1", and the last line that it printed.
  [[nodiscard]] std::string describeEnd(int status) const;

 private:
  pid_t id_ = 0;
  int socket_ = -1;
  int printout_;
};

}  // namespace ulp
