#include "engine/io/protobuf.hpp"

#include "engine/tensor/error.hpp"

namespace ulp {
namespace {

enum class WireType : uint8_t { Varint = 0, Fixed64 = 1, Delimited = 2, Fixed32 = 5 };

std::string_view takeBytes(std::string_view& rest, uint64_t count) {
  if (count > rest.size()) throw Error("the file is truncated, or is no protobuf message");
  return std::exchange(rest, rest.substr(count)).substr(0, count);
}

uint64_t takeVarint(std::string_view& rest) {
  uint64_t value = 0;
  for (unsigned shift = 0; shift < 64; shift += 7) {
    const auto byte = static_cast<unsigned char>(takeBytes(rest, 1)[0]);
    value |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return value;
  }
  throw Error("this is no protobuf message: a number is longer than 64 bits");
}

std::string_view takeItem(std::string_view& rest, WireType type) {
  const std::string_view start = rest;
  switch (type) {
    case WireType::Varint: takeVarint(rest); return start.substr(0, start.size() - rest.size());
    case WireType::Fixed64: return takeBytes(rest, 8);
    case WireType::Delimited: return takeBytes(rest, takeVarint(rest));
    case WireType::Fixed32: return takeBytes(rest, 4);
  }
  throw Error("this is no protobuf message: a field is of an unknown kind");
}

}  // namespace

ProtobufMessage::ProtobufMessage(std::string_view bytes) {
  while (!bytes.empty()) {
    const uint64_t key = takeVarint(bytes);
    fields_[key / 8].push_back(takeItem(bytes, static_cast<WireType>(key % 8)));
  }
}

std::vector<std::string_view> ProtobufMessage::items(uint64_t field) const {
  return fields_.contains(field) ? fields_.at(field) : std::vector<std::string_view>();
}

std::string ProtobufMessage::bytes(uint64_t field) const {
  std::string all;
  for (const std::string_view item : items(field)) all += item;
  return all;
}

std::vector<int64_t> ProtobufMessage::integers(uint64_t field) const {
  std::vector<int64_t> all;
  for (std::string_view item : items(field)) {
    while (!item.empty()) all.push_back(static_cast<int64_t>(takeVarint(item)));
  }
  return all;
}

}  // namespace ulp
