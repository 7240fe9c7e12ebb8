#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace ulp {

/// The fields of a message in protobuf's wire format, by number. It refers to the bytes that it was made from.
class ProtobufMessage {
 public:
  explicit ProtobufMessage(std::string_view bytes);

  /// Each occurrence of a field, such as a string or a message within.
  [[nodiscard]] std::vector<std::string_view> items(uint64_t field) const;
  /// All of them in a row, which makes a list of numbers the same whether it was packed or not.
  [[nodiscard]] std::string bytes(uint64_t field) const;
  [[nodiscard]] std::vector<int64_t> integers(uint64_t field) const;

 private:
  std::map<uint64_t, std::vector<std::string_view>> fields_;
};

}  // namespace ulp
