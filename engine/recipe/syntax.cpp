#include "engine/recipe/syntax.hpp"

#include <cctype>
#include <span>

#include "engine/tensor/text.hpp"

namespace ulp {
namespace {

using Kind = Syntax::Kind;

constexpr size_t maxFormulaBytes = size_t{64} * 1024;
constexpr int maxNesting = 200;
constexpr int unaryPrecedence = 9;

/// Python's. Zero for anything that is not a binary operator.
int precedenceOf(std::string_view symbol) {
  static constexpr std::array<std::string_view, 10> levels{
      " or ", " and ", "", " < <= > >= == != ", " | ", " & ", " + - ", " * / // % @ ", "", " ** ^ "};
  const std::string padded = fmt::format(" {} ", symbol);
  for (size_t level = 0; level < levels.size(); ++level) {
    if (levels[level].contains(padded)) return static_cast<int>(level) + 1;
  }
  return 0;
}

bool isWordCharacter(char letter) { return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_'; }
bool isDigit(char letter) { return letter >= '0' && letter <= '9'; }

class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text) {
    if (text.size() > maxFormulaBytes) throw Error("the formula is past the limit of 64 KiB");
    advance();
  }

  std::vector<Statement> statements() {
    std::vector<Statement> all;
    while (!atEnd()) {
      if (accept("\n") || accept(";")) continue;
      const size_t start = tokenStart_;
      const bool isBare = !is("assert") && !assigns();
      all.push_back(isBare ? Statement{{"y"}, {}, expression()} : statement());
      all.back().source = fmt::format("{}{}", isBare ? "y = " : "", text_.substr(start, previousEnd_ - start));
      if (!atEnd() && !is("\n") && !is(";")) fail("the end of the step");
    }
    return all;
  }

  Syntax wholeExpression() {
    Syntax value = expression();
    if (!atEnd()) fail("the end");
    return value;
  }

 private:
  [[nodiscard]] char peek(size_t ahead = 0) const { return at_ + ahead < text_.size() ? text_[at_ + ahead] : '\0'; }
  [[nodiscard]] bool atEnd() const { return tokenStart_ >= text_.size(); }
  [[nodiscard]] bool is(std::string_view word) const { return token_.kind != Kind::Text && token_.text == word; }

  void skipBlanks() {
    for (bool comment = false; at_ < text_.size(); ++at_) {
      comment = peek() != '\n' && (comment || peek() == '#');
      const bool blank = peek() == ' ' || peek() == '\t' || peek() == '\r' || (peek() == '\n' && brackets_ > 0);
      if (!comment && !blank) return;
    }
  }

  Kind scan() {
    const char first = peek();
    if (isDigit(first) || (first == '.' && isDigit(peek(1)))) {
      const auto isExponentSign = [&] { return (peek() == '-' || peek() == '+') && (text_[at_ - 1] | 0x20) == 'e'; };
      while (isWordCharacter(peek()) || peek() == '.' || isExponentSign()) ++at_;
      return Kind::Number;
    }
    if (text_.substr(at_).starts_with("...")) {
      at_ += 3;
      return Kind::Name;
    }
    if (isWordCharacter(first)) {
      while (isWordCharacter(peek())) ++at_;
      return Kind::Name;
    }
    if (const size_t close = text_.find('"', at_ + 1); first == '"' && close != std::string_view::npos) {
      at_ = close + 1;
      return Kind::Text;
    }
    if (first == '(' || first == '[') ++brackets_;
    if (first == ')' || first == ']') --brackets_;
    at_ += peek(1) != '\0' && precedenceOf(text_.substr(at_, 2)) > 0 ? 2 : 1;
    while ((static_cast<unsigned char>(peek()) & 0xC0U) == 0x80U) ++at_;  // the rest of one character
    return Kind::Operator;
  }

  Syntax advance() {
    previousEnd_ = at_;
    skipBlanks();
    for (; tokenStart_ < at_; ++tokenStart_) {
      if (text_[tokenStart_] == '\n') {
        ++line_;
        lineStart_ = tokenStart_ + 1;
      }
    }
    const Kind kind = atEnd() ? Kind::Operator : scan();
    const size_t quote = kind == Kind::Text ? 1 : 0;
    const std::string word(text_.substr(tokenStart_ + quote, at_ - tokenStart_ - 2 * quote));
    return std::exchange(token_, Syntax{kind, word, {}, line_, static_cast<int>(tokenStart_ - lineStart_) + 1});
  }

  bool accept(std::string_view word) {
    const bool found = is(word);
    if (found) advance();
    return found;
  }

  [[noreturn]] void fail(std::string_view wanted) const {
    const std::string found = atEnd() || is("\n") ? "the end of the line" : "'" + excerpt(token_.text) + "'";
    const bool adjoins =
        !wanted.starts_with("a ") && (token_.kind == Kind::Name || token_.kind == Kind::Number || is("("));
    throw FormulaError(token_, fmt::format("expected {}, found {}{}", wanted, found,
                                           adjoins ? "; write a product as a * b, and a call as cos(x)" : ""));
  }

  void expect(std::string_view word) {
    if (!accept(word)) fail(fmt::format("'{}'", word));
  }

  Syntax name() {
    if (token_.kind != Kind::Name) fail("a name");
    return advance();
  }

  static void checkNesting(const Syntax& at, int depth) {
    if (depth > maxNesting) throw FormulaError(at, "the formula is past the limit of 200 levels of nesting");
  }

  static Syntax join(Syntax head, Kind kind, std::vector<Syntax> children) {
    for (const Syntax& child : children) head.depth = std::max(head.depth, child.depth + 1);
    checkNesting(head, head.depth);
    head.kind = kind;
    head.children = std::move(children);
    return head;
  }

  template <class Item>
  std::vector<Syntax> listUntil(std::string_view closer, Item item) {
    std::vector<Syntax> items;
    while (!accept(closer)) {
      items.push_back((this->*item)());
      endsInComma_ = accept(",");
      if (!endsInComma_ && !is(closer)) fail(fmt::format("',' or '{}'", closer));
    }
    return items;
  }

  Syntax function(const Syntax& head, std::vector<Syntax> parameters) {
    parameters.push_back(expression());
    return join(head, Kind::Lambda, std::move(parameters));
  }

  /// Whether the step ahead has an `=` outside brackets.
  [[nodiscard]] bool assigns() const {
    for (Parser ahead = *this; !ahead.atEnd() && !ahead.is("\n") && !ahead.is(";"); ahead.advance()) {
      if (ahead.is("=") && ahead.brackets_ <= 0) return true;
    }
    return false;
  }

  Statement statement() {
    const Syntax first = name();
    if (first.text == "assert") {
      Syntax condition = expression();
      expect(",");
      if (token_.kind != Kind::Text) fail("a message in quotes");
      return {{}, {}, join(first, Kind::Tuple, {std::move(condition), advance()})};
    }
    Statement result{{first.text}};
    if (accept("(")) {
      auto parameters = listUntil(")", &Parser::name);
      expect("=");
      result.value = function(first, std::move(parameters));
      return result;
    }
    while (accept(",")) result.targets.push_back(name().text);
    if (accept(":")) result.dtype = name().text;
    expect("=");
    result.value = expression();
    return result;
  }

  Syntax expression() {
    checkNesting(token_, ++nesting_);
    Syntax value;
    if (is("lambda")) {
      const Syntax head = advance();
      value = function(head, listUntil(":", &Parser::name));
    } else if (value = binary(1); is("if")) {
      const Syntax head = advance();
      Syntax condition = binary(1);
      expect("else");
      value = join(head, Kind::Conditional, {std::move(value), std::move(condition), expression()});
    }
    --nesting_;
    return value;
  }

  Syntax operand(int weakest) {
    checkNesting(token_, ++nesting_);
    Syntax value = binary(weakest);
    --nesting_;
    return value;
  }

  Syntax binary(int weakest) {
    Syntax left;
    if (is("-") || is("+") || is("~") || is("not")) {
      const Syntax sign = advance();
      left = join(sign, Kind::Operator, {operand(sign.text == "not" ? 3 : unaryPrecedence)});
    } else {
      left = primary();
    }
    while (token_.kind != Kind::Text && precedenceOf(token_.text) >= weakest) {
      Syntax symbol = advance();
      if (symbol.text == "^") symbol.text = "**";
      Syntax right = operand(symbol.text == "**" ? unaryPrecedence : precedenceOf(symbol.text) + 1);
      if (precedenceOf(symbol.text) == precedenceOf("<") && precedenceOf(token_.text) == precedenceOf("<")) {
        throw FormulaError(token_, "comparisons do not chain; write (a < b) & (b < c)");
      }
      left = join(symbol, Kind::Operator, {std::move(left), std::move(right)});
    }
    return left;
  }

  Syntax argument() {
    Syntax value = expression();
    return value.kind == Kind::Name && accept("=") ? join(value, Kind::Keyword, {expression()}) : value;
  }

  Syntax subscript() {
    const Syntax head = token_;
    const auto part = [&] { return is(":") || is(",") || is("]") ? Syntax{Kind::Name, "None"} : expression(); };
    if (is(",")) fail("an index");
    std::vector<Syntax> parts{part()};
    while (parts.size() < 3 && accept(":")) parts.push_back(part());
    if (parts.size() == 1) return parts[0];
    parts.resize(3, Syntax{Kind::Name, "None"});
    return join(head, Kind::Span, std::move(parts));
  }

  Syntax primary() {
    if (token_.kind == Kind::Operator && !is("(") && !is("[")) fail("a value");
    Syntax value = advance();
    if (value.kind == Kind::Operator) {
      auto items = listUntil(value.text == "(" ? ")" : "]", &Parser::expression);
      value = items.size() == 1 && !endsInComma_ ? std::move(items[0]) : join(value, Kind::Tuple, std::move(items));
    } else if (value.kind == Kind::Name && accept("(")) {
      value = join(value, Kind::Call, listUntil(")", &Parser::argument));
    }
    while (is("[")) {
      const Syntax head = advance();
      auto parts = listUntil("]", &Parser::subscript);
      parts.insert(parts.begin(), std::move(value));
      value = join(head, Kind::Subscript, std::move(parts));
    }
    return value;
  }

  std::string_view text_;
  Syntax token_;
  size_t at_ = 0;
  size_t tokenStart_ = 0;
  size_t previousEnd_ = 0;
  size_t lineStart_ = 0;
  int line_ = 1;
  int brackets_ = 0;
  int nesting_ = 0;
  bool endsInComma_ = false;  ///< of the last list
};

int tightnessOf(const Syntax& syntax) {
  if (syntax.kind == Kind::Conditional || syntax.kind == Kind::Lambda) return 0;
  if (syntax.kind != Kind::Operator) return precedenceOf("**") + 1;
  if (syntax.children.size() == 2) return precedenceOf(syntax.text);
  return syntax.text == "not" ? 3 : unaryPrecedence;
}

std::string bracketed(const Syntax& syntax, int tightness) {
  return tightnessOf(syntax) < tightness ? "(" + textOf(syntax) + ")" : textOf(syntax);
}

std::string operationText(const Syntax& syntax) {
  const int own = tightnessOf(syntax);
  if (syntax.children.size() == 1)
    return syntax.text + (syntax.text == "not" ? " " : "") + bracketed(syntax.children[0], own);
  if (syntax.text == "**") return bracketed(syntax.children[0], own + 1) + "^" + bracketed(syntax.children[1], own);
  return fmt::format("{} {} {}", bracketed(syntax.children[0], own + (own == precedenceOf("<") ? 1 : 0)), syntax.text,
                     bracketed(syntax.children[1], own + 1));
}

}  // namespace

std::string textOf(const Syntax& syntax) {
  const std::span parts(syntax.children);
  switch (syntax.kind) {
    case Kind::Number:
    case Kind::Name: break;
    case Kind::Text: return '"' + syntax.text + '"';
    case Kind::Operator: return operationText(syntax);
    case Kind::Call: return fmt::format("{}({})", syntax.text, joined(parts, ", ", textOf));
    case Kind::Keyword: return syntax.text + "=" + textOf(parts[0]);
    case Kind::Tuple: return fmt::format("({}{})", joined(parts, ", ", textOf), parts.size() == 1 ? "," : "");
    case Kind::Subscript:
      return fmt::format("{}[{}]", bracketed(parts[0], tightnessOf(syntax)), joined(parts.subspan(1), ", ", textOf));
    case Kind::Span: return joined(parts, ":", textOf);
    case Kind::Conditional:
      return fmt::format("{} if {} else {}", bracketed(parts[0], 1), bracketed(parts[1], 1), textOf(parts[2]));
    case Kind::Lambda:
      return fmt::format("lambda {}: {}", joined(parts.first(parts.size() - 1), ", ", textOf), textOf(parts.back()));
  }
  return syntax.text;
}

bool isName(std::string_view word) {
  constexpr std::array<std::string_view, 8> keywords{"and", "or", "not", "if", "else", "lambda", "assert", "None"};
  return !word.empty() && !isDigit(word[0]) && std::ranges::all_of(word, isWordCharacter) &&
         !std::ranges::contains(keywords, word);
}

std::vector<Statement> parseRecipe(std::string_view text) { return Parser(text).statements(); }
Syntax parseExpression(std::string_view text) { return Parser(trimmed(text)).wholeExpression(); }

}  // namespace ulp
