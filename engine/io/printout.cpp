#include "engine/io/printout.hpp"

#include "engine/io/value_list.hpp"

namespace ulp {
namespace {

constexpr size_t none = std::string_view::npos;

/// The place of the bracket that closes the one at `open`.
size_t closerOf(std::string_view text, size_t open) {
  int64_t depth = 0;
  for (size_t at = open; at != none; at = text.find_first_of("([{}])", at + 1)) {
    depth += std::string_view("([{").find(text[at]) != none ? 1 : -1;
    if (depth == 0) return at;
  }
  throw Error("a '{}' is missing", text[open] == '(' ? ')' : (text[open] == '[' ? ']' : '}'));
}

/// The parenthesis of `tensor(`, `np.array(` and the like.
size_t findCall(std::string_view text) {
  for (size_t open = text.find('('); open != none; open = text.find('(', open + 1)) {
    const size_t length = std::min<size_t>(open, 8);
    const std::string callee = lowerCase(text.substr(open - length, length));
    if (callee.ends_with("tensor") || callee.ends_with("array") || callee.ends_with("constant")) return open;
  }
  return none;
}

/// A title, a declaration and a function's name may come before the values, but no other values and no arithmetic.
void checkLead(std::string_view lead) {
  const size_t equals = lead.find('=');
  const std::string_view name = trimmed(lead.substr((equals != none ? equals : lead.find_last_of(":\n")) + 1));
  const auto holdsValues = [](std::string_view line) {
    return startsAsNumber(line) || trimmed(line).find_first_of("[{") == 0;
  };
  if (std::ranges::any_of(split(lead, '\n'), holdsValues) || startsAsNumber(name) ||
      name.find_first_of("=+-*/([{") != none)
    throw Error("'{}' comes before the tensor, and may hold or change values", excerpt(trimmed(lead)));
}

/// Nothing unless every extent is spelt out.
std::optional<Shape> shapeSpelt(std::string_view text) {
  return text.find_first_not_of("0123456789, ()[]") == none && text.find("[]") == none ? std::optional(parseShape(text))
                                                                                       : std::nullopt;
}

Unwrapped unwrapCall(std::string_view arguments) {
  const size_t end = arguments.starts_with('[') ? closerOf(arguments, 0) + 1 : arguments.find(',');
  Unwrapped call{arguments.substr(0, end), {}, true};
  const std::string_view options = trimmed(arguments.substr(call.values.size()));
  if (!options.empty() && (options[0] != ',' || startsAsNumber(options) || trimmed(options.substr(1)).starts_with('[')))
    throw Error("'{}' follows the end of the tensor", excerpt(options));
  for (const std::string_view key : {"shape=", "size="}) {
    const std::string_view rest = options.find(key) == none ? "" : options.substr(options.find(key) + key.size());
    if (rest.find_first_of("([") == 0) call.shape = shapeSpelt(rest.substr(0, closerOf(rest, 0)));
  }
  return call;
}

}  // namespace

std::optional<Unwrapped> unwrap(std::string_view text) {
  text = trimmed(text);
  if (const size_t key = text.find("numpy="); text.starts_with("<tf.") && text.ends_with('>') && key != none) {
    text = text.substr(0, text.size() - 1).substr(key + 6);
    if (findCall(text) == none) return Unwrapped{text, {}, true};
  }
  if (text.ends_with(';')) text = trimmed(text.substr(0, text.size() - 1));
  size_t open = findCall(text);
  if (open == none) {
    if (text.find_first_of("[{") != 0 && !text.ends_with(']') && !text.ends_with('}')) return std::nullopt;
    open = text.find(text.ends_with('}') || text.starts_with('{') ? '{' : '[');
    if (open == none) return std::nullopt;
  }
  const std::string_view lead = text.substr(0, open);
  checkLead(lead);
  const size_t close = closerOf(text, open);
  if (close + 1 < text.size())
    throw Error("'{}' follows the end of the tensor", excerpt(trimmed(text.substr(close + 1))));
  if (text[open] == '(') return unwrapCall(trimmed(text.substr(open + 1, close - open - 1)));
  const std::string_view declared = lead.substr(0, lead.find('='));
  const bool hasExtents = text[open] == '{' && declared.find('[') != none;
  return Unwrapped{text.substr(open), hasExtents ? shapeSpelt(declared.substr(declared.find('['))) : std::nullopt};
}

}  // namespace ulp
