#pragma once

#include <expected>

#include "engine/experiment/input.hpp"
#include "engine/judge/report.hpp"

namespace ulp {

/// A JSON object, in which a number may stand for the tensor at that place in the list.
struct Message {
  Json head;
  std::vector<std::expected<InputSpec, std::string>> tensors;  ///< or why we cannot hold one

  /// Throws that reason.
  [[nodiscard]] const InputSpec& tensorAt(const Json& place) const;
};

/// One conversation with the Python package, whose _engine.py is the other end. A message is the length of its head,
/// the head, and the storage of each tensor. Every call throws `Cancelled` once the other end has hung up.
class Wire {
 public:
  struct Outgoing {
    Tensor tensor;
    std::optional<IntegerType> integers;
  };

  explicit Wire(int socket) : socket_(socket) {}

  [[nodiscard]] Message receive() const;
  void send(Json head, const std::vector<Outgoing>& tensors = {}) const;

 private:
  int socket_;
};

}  // namespace ulp
