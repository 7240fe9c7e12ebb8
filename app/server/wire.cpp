#include "app/server/wire.hpp"

#include <sys/socket.h>

#include "engine/io/elements.hpp"

namespace ulp {
namespace {

constexpr int64_t skippedAtOnce = 1 << 20;

class SocketSource : public ByteSource {
 public:
  SocketSource(int socket, int64_t bytes) : socket_(socket) { left_ = bytes; }

 private:
  int64_t readSome(void* into, int64_t count) override {
    const int64_t part = recv(socket_, into, count, MSG_WAITALL);
    if (part <= 0) throw Cancelled();
    return part;
  }

  int socket_;
};

InputSpec readView(ByteSource& source, const Json& entry) {
  const auto name = entry.at("dtype").get<std::string>();
  const auto encoding = Encoding::named(name);
  if (!encoding) throw Error("there is no dtype for a tensor of {}", name);
  const Layout layout{entry.at("shape"), entry.at("strides"), entry.at("offset")};
  checkLimits(layout.shape);
  const LoadedTensor storage = readElements(source, *encoding, {source.left() / encoding->bytes()});
  return {
      .source = storage.tensor.viewed(layout), .note = storage.note, .hasOwnDtype = true, .integers = storage.integers};
}

}  // namespace

const InputSpec& Message::tensorAt(const Json& place) const {
  const auto& tensor = tensors.at(place.get<size_t>());
  if (!tensor) throw Error("{}", tensor.error());
  return *tensor;
}

Message Wire::receive() const {
  int64_t length = 0;
  SocketSource(socket_, sizeof length).read(&length, sizeof length);
  Message message{Json::parse(SocketSource(socket_, length).rest())};
  for (const Json& entry : message.head.at("tensors")) {
    SocketSource source(socket_, entry.at("bytes"));
    try {
      message.tensors.emplace_back(readView(source, entry));
    } catch (const Error& error) {
      message.tensors.emplace_back(std::unexpect, error.what());
      while (source.left() > 0) source.take(std::min(source.left(), skippedAtOnce));
    }
  }
  return message;
}

void Wire::send(Json head, const std::vector<Outgoing>& tensors) const {
  const ByteSink sink = [&](std::string_view bytes) {
    while (!bytes.empty()) {
      const int64_t part = ::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
      if (part <= 0) throw Cancelled();
      bytes.remove_prefix(part);
    }
  };
  head["tensors"] = Json::array();
  for (const auto& [tensor, integers] : tensors) {
    head["tensors"].push_back(
        {{"dtype", integers ? integers->name() : std::string(nameOf(tensor.dtype()))},
         {"shape", tensor.shape()},
         {"strides", tensor.layout().strides},
         {"offset", tensor.layout().offset},
         {"bytes", tensor.storageSize() * (integers ? integers->bytes : bytesOf(tensor.dtype()))}});
  }
  const std::string text = head.dump(-1, ' ', false, Json::error_handler_t::replace);
  const auto length = std::ssize(text);
  sink(std::string(reinterpret_cast<const char*>(&length), sizeof length) + text);
  for (const auto& [tensor, integers] : tensors) {
    const Tensor storage = tensor.viewed(Layout::rowMajor({tensor.storageSize()}));
    integers ? writeIntegers(sink, storage, *integers) : writeElements(sink, storage);
  }
}

}  // namespace ulp
