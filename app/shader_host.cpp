// The process in which users' shaders run. Ulpscope starts it, and starts it again whenever a shader takes it down.
#include <poll.h>

#include <cstdio>
#include <thread>

#include "engine/subject/process.hpp"
#include "engine/vulkan/executor.hpp"
#include "engine/vulkan/launcher.hpp"

int main() {
  // A shader that hangs must not outlive the program that asked for it.
  std::thread([] {
    pollfd parent{ulp::Channel::inChild, 0, 0};
    while (poll(&parent, 1, -1) <= 0) {
    }
    std::_Exit(0);
  }).detach();
  try {
    const ulp::Channel channel(ulp::Channel::inChild);
    while (const auto message = channel.receive()) {
      ulp::Landing landing = ulp::launchHere(ulp::unpackLaunch(*message));
      for (const std::string& complaint : ulp::takeValidationMessages()) landing.refusal += complaint;
      if (!channel.send(packed(landing))) break;
    }
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
  }
  std::_Exit(1);
}
