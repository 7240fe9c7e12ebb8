#include "app/server/callable.hpp"

namespace ulp {
namespace {

using Kind = Misconduct::Kind;

std::optional<Misconduct> takeReply(const Message& reply, const Problem& problem, const Reference& reference,
                                    Answer& answer) {
  if (reply.head.contains("refused")) throw Error("{}", reply.head["refused"].get<std::string>());
  if (reply.head.contains("raised"))
    return Misconduct{Kind::Crash, fmt::format("It raises {}.", reply.head["raised"].get<std::string>())};
  for (const auto& [name, place] : reply.head.at("inputs").items()) {
    const auto& after = std::get<Tensor>(reply.tensorAt(place).source);
    if (!std::ranges::equal(problem.inputs.at(name).values(), after.values(), sameValue))
      return Misconduct{Kind::ChangedInput, fmt::format("It changes its input {}.", name)};
  }
  const auto& outputs = reference.outputs();
  for (const auto& [name, place] : reply.head.at("got").items()) {
    const auto output = std::ranges::find(outputs, name, &Reference::Output::name);
    if (output == outputs.end())
      return Misconduct{Kind::Garbage, fmt::format("It returns '{}', which the op does not have.", excerpt(name))};
    const auto& got = reply.tensors.at(place.get<size_t>());
    if (!got || !isFloat(std::get<Tensor>(got->source).dtype()))
      return Misconduct{Kind::Garbage, fmt::format("Its {} holds no floats.", name)};
    const auto& tensor = std::get<Tensor>(got->source);
    if (!fitsIn(output->storage, tensor.dtype()))
      return Misconduct{Kind::Garbage, fmt::format("Its {} is {}, where {} is due.", name, nameOf(tensor.dtype()),
                                                   nameOf(output->storage))};
    answer.take(output - outputs.begin(), tensor, output->shape);
  }
  if (reply.head.at("got").empty()) return Misconduct{Kind::Garbage, "It returns no tensor."};
  return std::nullopt;
}

}  // namespace

void sendInputs(const Wire& wire, const Problem& problem) {
  Json names = Json::array();
  std::vector<Wire::Outgoing> tensors;
  const auto add = [&](const std::string& name) {
    if (!problem.inputs.contains(name)) return;
    const Tensor& tensor = problem.inputs.at(name);
    const bool isWhole = tensor.dtype() != DType::Bool && !isFloatInput(problem, name);
    names.push_back(name);
    tensors.push_back({tensor, isWhole ? std::optional(IntegerType{8}) : std::nullopt});
  };
  for (const InputInfo& input : problem.op->inputs) add(input.name);
  add(seedName);
  wire.send({{"inputs", names}}, tensors);
}

Foreign::Function callableAt(const Wire& wire) {
  return std::make_shared<Foreign::Function::element_type>(
      [&wire](const Problem& problem, const Reference& reference, Answer& answer) {
        sendInputs(wire, problem);
        answer.misconduct = takeReply(wire.receive(), problem, reference, answer);
      });
}

}  // namespace ulp
