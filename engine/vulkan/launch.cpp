#include "engine/vulkan/launch.hpp"

#include "engine/tensor/error.hpp"

namespace ulp {
namespace {

/// Hands every field to `move`, which is given the place of some bytes and either reads or writes them.
template <class Move, class Value>
void walk(Move& move, Value& value) {
  if constexpr (std::is_trivially_copyable_v<Value>) {
    move(&value, sizeof value);
  } else if constexpr (requires { value.size(); }) {
    size_t count = value.size();
    walk(move, count);
    if constexpr (!std::is_const_v<Value>) value.resize(count);
    if constexpr (std::is_trivially_copyable_v<typename Value::value_type>) {
      move(value.data(), count * sizeof value[0]);
    } else {
      for (auto& item : value) walk(move, item);
    }
  } else {
    const auto walkAll = [&](auto&... fields) { (walk(move, fields), ...); };
    if constexpr (requires { value.groups; }) {
      walkAll(value.code, value.watchedCode, value.capabilities, value.bindings, value.addresses, value.specialization,
              value.push, value.groups, value.asksLengths);
    } else if constexpr (requires { value.refusal; }) {
      walkAll(value.refusal, value.buffers, value.ms, value.device);
    } else {
      walkAll(value.device, value.buffers, value.dispatches);
    }
  }
}

template <class Message>
std::string pack(const Message& message) {
  std::string bytes;
  const auto write = [&](const void* from, size_t count) { bytes.append(static_cast<const char*>(from), count); };
  walk(write, message);
  return bytes;
}

template <class Message>
Message unpack(std::string_view bytes) {
  Message message;
  const auto read = [&](void* into, size_t count) {
    if (count > bytes.size()) throw Error("a message from the shaders' process is cut short");
    bytes.remove_prefix(bytes.copy(static_cast<char*>(into), count));
  };
  walk(read, message);
  return message;
}

}  // namespace

std::string packed(const Launch& launch) { return pack(launch); }
std::string packed(const Landing& landing) { return pack(landing); }
Launch unpackLaunch(std::string_view bytes) { return unpack<Launch>(bytes); }
Landing unpackLanding(std::string_view bytes) { return unpack<Landing>(bytes); }

}  // namespace ulp
