#include "engine/io/plain_text.hpp"

#include "engine/tensor/text.hpp"

namespace ulp {

std::string plainText(std::string_view text) {
  std::string plain(text.substr(text.starts_with("\uFEFF") ? 3 : 0));
  for (const auto& [old, with] : {std::pair("\r\n", "\n"), {"\r", "\n"}, {"\u00A0", " "}, {"\x1A", ""}})
    plain = replaced(std::move(plain), old, with);
  if (trimmed(plain).ends_with("\n```")) plain.erase(plain.rfind("```"));
  if (trimmed(plain).starts_with("```")) {
    const size_t fence = plain.find("```");
    plain.erase(fence, plain.find_first_of(" \n", fence) - fence);
  }
  return plain;
}

bool startsComment(std::string_view text) {
  if (!text.starts_with('#')) return text.starts_with("//") || text.starts_with("% ");
  // A spreadsheet's #N/A and #DIV/0! are bad values, and a lone # before a separator names a column.
  const std::string_view word = text.substr(0, text.find_first_of(" \t\n,;[]"));
  return word != "#N/A" && !word.ends_with('!') && !word.ends_with('?') && !text.starts_with("#,") &&
         !text.starts_with("#;");
}

std::string withoutComments(std::string_view text) {
  std::string code;
  code.reserve(text.size());
  while (!text.empty()) {
    // A # within a word starts no comment, which also keeps any word from being looked through twice.
    const bool inWord =
        text[0] == '#' && !code.empty() && std::string_view(" \t\n,;[]").find(code.back()) == std::string_view::npos;
    const bool block = text.starts_with("/*");
    if (block || (!inWord && startsComment(text))) {
      const size_t end = text.find(block ? "*/" : "\n", 1);
      text = end == std::string_view::npos ? "" : text.substr(end + (block ? 2 : 0));
      code += ' ';
    } else {
      const auto mayStartOne = [](char letter) { return letter == '#' || letter == '/' || letter == '%'; };
      const size_t length = std::find_if(text.begin() + 1, text.end(), mayStartOne) - text.begin();
      code += text.substr(0, length);
      text.remove_prefix(length);
    }
  }
  return code;
}

}  // namespace ulp
