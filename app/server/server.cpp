#include "app/server/server.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstring>
#include <thread>

#include "app/server/requests.hpp"

namespace ulp {
namespace {

std::optional<int> nextSocket() {
  char letter = 0;
  iovec part{&letter, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr message{.msg_iov = &part, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
  if (recvmsg(STDIN_FILENO, &message, MSG_CMSG_CLOEXEC) <= 0 || CMSG_FIRSTHDR(&message) == nullptr) return std::nullopt;
  int socket = 0;
  std::memcpy(&socket, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof socket);
  return socket;
}

void converse(const Wire& wire, const std::stop_token& stop) {
  try {
    answerRequest(wire, stop);
  } catch (const Cancelled&) {
    throw;
  } catch (const std::exception& error) {
    wire.send({{"error", messageOf(error)}});
  }
}

void attend(int socket) {
  std::stop_source stop;
  std::thread watcher([&] {
    for (pollfd wanted{socket, 0, 0}; poll(&wanted, 1, -1) <= 0;) {
    }
    stop.request_stop();
  });
  try {
    converse(Wire(socket), stop.get_token());
  } catch (const Cancelled&) {  // nobody listens any more
  }
  shutdown(socket, SHUT_RDWR);
  watcher.join();
  close(socket);
}

}  // namespace

void serve() {
  while (const auto socket = nextSocket()) std::thread(attend, *socket).detach();
  std::_Exit(0);
}

}  // namespace ulp
