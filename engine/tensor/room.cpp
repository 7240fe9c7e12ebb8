#include "engine/tensor/room.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <limits>
#include <optional>
#include <string>

namespace ulp {
namespace {

constexpr size_t unlimited = std::numeric_limits<size_t>::max();

/// The number after the word `key`, or else the one that the file starts with.
std::optional<size_t> numberIn(const std::filesystem::path& path, std::string_view key = {}) {
  std::ifstream file(path);
  for (std::string word; word != key && file >> word;) {
  }
  size_t number = 0;
  return file >> number ? std::optional(number) : std::nullopt;
}

size_t leftOf(size_t limit, size_t used) { return limit - std::min(limit, used); }

/// What a version of control groups calls things.
struct GroupNames {
  std::string_view controller;  ///< as a line of /proc/self/cgroup has it
  const char* mount;
  const char* limit;
  const char* usage;
  std::array<const char*, 2> caches;  ///< part of the usage, but given up on demand
};

constexpr std::array<GroupNames, 2> groupVersions{
    {{"::/", "sys/fs/cgroup", "memory.max", "memory.current", {"active_file", "inactive_file"}},
     {":memory:/",
      "sys/fs/cgroup/memory",
      "memory.limit_in_bytes",
      "memory.usage_in_bytes",
      {"total_active_file", "total_inactive_file"}}}};

size_t roomInGroup(const std::filesystem::path& folder, const GroupNames& names) {
  const auto limit = numberIn(folder / names.limit);
  if (!limit) return unlimited;
  size_t used = numberIn(folder / names.usage).value_or(0);
  for (const char* cache : names.caches) used = leftOf(used, numberIn(folder / "memory.stat", cache).value_or(0));
  return leftOf(*limit, used);
}

/// In a container, /proc/meminfo describes the host. The limit of every group above ours holds too.
size_t roomInGroups(const std::filesystem::path& root) {
  size_t room = unlimited;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    for (const GroupNames& names : groupVersions) {
      const size_t at = line.find(names.controller);
      if (at == std::string::npos) continue;
      std::filesystem::path folder = root / names.mount;
      room = std::min(room, roomInGroup(folder, names));
      for (const auto& name : std::filesystem::path(line.substr(at + names.controller.size())))
        room = std::min(room, roomInGroup(folder /= name, names));
    }
  }
  return room;
}

}  // namespace

size_t bytesAtHand(const std::filesystem::path& root) {
  size_t room = roomInGroups(root);
  if (const auto kibibytes = numberIn(root / "proc/meminfo", "MemAvailable:")) room = std::min(room, *kibibytes * 1024);
  if (rlimit limit{}; getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
    room = std::min(room, leftOf(limit.rlim_cur, numberIn(root / "proc/self/status", "VmSize:").value_or(0) * 1024));
  return room;
}

}  // namespace ulp
