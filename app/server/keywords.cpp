#include "app/server/keywords.hpp"

namespace ulp {

Command commandOf(const std::string& verb, const Message& request) {
  static const std::map<std::string, std::string> pytorchWords{{"dim", "axis"}, {"keepdim", "keepdims"}};
  const OpHandle op(request.head.at("op").get<std::string>());
  std::vector<std::string> arguments{verb, op->name};
  std::map<std::string, InputSpec> handed;
  const auto sourceOf = [&](const std::string& name, const Json& value) {
    if (value.is_string()) return value.get<std::string>();
    if (!value.is_number()) throw Error("{} takes a tensor, or one source as text", name);
    const std::string word = fmt::format("<tensor {}>", handed.size());
    try {
      handed[word] = request.tensorAt(value);
    } catch (const Error& error) {
      throw EntryError(name, error);
    }
    return std::string(word);
  };
  for (const auto& [name, value] : request.head.at("keywords").items()) {
    if (op->has(name)) {
      if (!value.is_string()) throw Error("{} is a parameter, so it takes a number or a word, not a tensor", name);
      arguments.append_range(
          std::array<std::string, 2>{"--set", name + "=" + replaced(replaced(value, "[", "("), "]", ")")});
    } else if (op->takes(name) || name == seedName || value.is_number()) {
      arguments.append_range(std::array<std::string, 2>{"--in", name + "=" + sourceOf(name, value)});
    } else {
      const std::string option = pytorchWords.contains(name) ? pytorchWords.at(name) : replaced(name, "_", "-");
      for (const Json& word : value.is_array() ? value : Json::array({value}))
        arguments.push_back(fmt::format("--{}={}", option, word.get<std::string>()));
    }
  }
  for (const auto& [name, value] : request.head.at("got").items())
    arguments.append_range(std::array<std::string, 2>{"--got", name + "=" + sourceOf(name, value)});
  return parseCommand(arguments, handed);
}

}  // namespace ulp
