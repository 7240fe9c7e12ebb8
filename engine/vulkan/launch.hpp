#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace ulp {

/// One run of a user's shaders, as it goes to the process that runs them.
struct Launch {
  /// Each buffer begins and ends with so many bytes that the shader has no business with.
  static constexpr size_t guardBytes = 16384;

  struct Dispatch {
    std::vector<uint32_t> code;
    std::vector<uint32_t> watchedCode;  ///< which a software device runs in its place
    std::vector<uint32_t> capabilities;
    std::vector<std::array<uint32_t, 2>> bindings;   ///< a binding's number, and its buffer's
    std::vector<std::array<uint32_t, 2>> addresses;  ///< an offset into `push`, and the buffer whose address goes there
    std::vector<std::array<uint32_t, 2>> specialization;  ///< a constant's number, and its bits
    std::string push;
    std::array<uint32_t, 3> groups;
    bool asksLengths;  ///< so the guard after a buffer must not count as part of it
  };

  int device = 0;
  std::vector<std::string> buffers;
  std::vector<Dispatch> dispatches;
};

struct Landing {
  std::string refusal;  ///< why nothing was run
  std::vector<std::string> buffers;
  double ms = 0;
  std::string device;
};

std::string packed(const Launch& launch);
std::string packed(const Landing& landing);
Launch unpackLaunch(std::string_view bytes);
Landing unpackLanding(std::string_view bytes);

}  // namespace ulp
