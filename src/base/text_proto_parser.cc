#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "base/input_limits.h"
#include "base/text.h"
#include "base/text_proto.h"

namespace stretto {
namespace {

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }
bool is_name_character(char c) { return is_letter(c) || (c >= '0' && c <= '9'); }
bool is_word_character(char c) { return is_name_character(c) || c == '.' || c == '-' || c == '+'; }
bool is_type_character(char c) { return is_word_character(c) || c == '/'; }

void append_utf8(uint32_t code, std::string& text) {
  const int more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  text += static_cast<char>((more == 0 ? 0 : 0xff80 >> more) | code >> (6 * more));
  for (int i = more; i-- > 0;) text += static_cast<char>(0x80 | (code >> (6 * i) & 0x3f));
}

class Parser {
 public:
  Parser(std::string_view text, std::string_view source)
      : rest_(without_byte_order_mark(text)), source_(std::make_shared<const std::string>(source)) {}

  TextProto run() {
    TextProto root = here({});
    if (rest_.starts_with("\xff\xfe") || rest_.starts_with("\xfe\xff")) root.reject("it is UTF-16; save it as UTF-8");
    while (skip_blanks(), !rest_.empty()) read_field(root, 0);
    return root;
  }

 private:
  TextProto here(std::string name) const { return {.name = std::move(name), .line = line_, .source = source_}; }

  [[noreturn]] void expected(std::string_view what) const {
    const auto next = static_cast<unsigned char>(rest_.empty() ? 0 : rest_[0]);
    const std::string found = rest_.empty()                  ? "the end of the text"
                              : next == '\n' || next == '\r' ? "the end of the line"
                              : next < ' ' || next > '~'     ? fmt::format("the byte 0x{:02x}", next)
                                                             : fmt::format("'{}'", rest_[0]);
    here({}).reject(fmt::format("expected {}, but found {}", what, found));
  }

  void skip_blanks() {
    for (bool in_comment = false; !rest_.empty(); rest_.remove_prefix(1)) {
      const char c = rest_[0];
      if (c == '\n' || (c == '\r' && !rest_.starts_with("\r\n"))) {
        ++line_;
        in_comment = false;
      } else if (c == '#') {
        in_comment = true;
      } else if (!in_comment && c != ' ' && (c < '\t' || c > '\r')) {
        return;
      }
    }
  }

  bool accept(char character) {
    skip_blanks();
    if (!rest_.starts_with(character)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  std::string take(bool (*belongs)(char), std::string_view what) {
    skip_blanks();
    const size_t length = std::ranges::find_if_not(rest_, belongs) - rest_.begin();
    if (length == 0) expected(what);
    std::string taken(rest_.substr(0, length));
    rest_.remove_prefix(length);
    return taken;
  }

  std::string read_name() {
    if (!accept('[')) return take(is_name_character, "a field's name");
    const std::string type = take(is_type_character, "a type's name");
    if (!accept(']')) expected("']'");
    return "[" + type + "]";
  }

  void read_field(TextProto& message, int depth) {
    const std::string name = read_name();
    const bool has_colon = accept(':');
    if (!accept('[')) {
      message.fields.push_back(read_value(name, has_colon, depth));
    } else if (!accept(']')) {
      do {
        message.fields.push_back(read_value(name, has_colon, depth));
      } while (accept(','));
      if (!accept(']')) expected("',' or ']'");
    }
    if (!accept(',')) accept(';');
  }

  TextProto read_value(const std::string& name, bool has_colon, int depth) {
    skip_blanks();
    TextProto field = here(name);
    // A list repeats its name.
    fields_ += 1 + std::ssize(name) / static_cast<int64_t>(sizeof field);
    if (fields_ > limits::kProtoFields.most) field.reject(limits::kProtoFields.complaint());
    if (const char closer = accept('{') ? '}' : accept('<') ? '>' : 0) {
      if (depth == limits::kValueDepth.most) field.reject(limits::kValueDepth.complaint());
      while (!accept(closer)) {
        if (rest_.empty()) expected(fmt::format("'{}' to close {:.80} of line {}", closer, name, field.line));
        read_field(field, depth + 1);
      }
    } else if (!has_colon) {
      expected(fmt::format("':' or '{{' after {:.80}", name));
    } else if (at_quote()) {
      field.kind = TextProto::Kind::kString;
      for (; at_quote(); skip_blanks()) read_string(field.text);
    } else {
      field.kind = TextProto::Kind::kWord;
      field.text = take(is_word_character, "a value");
    }
    return field;
  }

  bool at_quote() const { return rest_.starts_with('"') || rest_.starts_with('\''); }

  void read_string(std::string& text) {
    const char quote = rest_[0];
    rest_.remove_prefix(1);
    while (!rest_.starts_with(quote)) {
      if (rest_.empty() || rest_[0] == '\n') expected("a closing quote");
      const char character = rest_[0];
      rest_.remove_prefix(1);
      if (character == '\\') {
        read_escape(text);
      } else {
        text += character;
      }
    }
    rest_.remove_prefix(1);
  }

  void read_escape(std::string& text) {
    constexpr std::string_view kLetters = "abfnrtv?\\'\"";
    constexpr std::string_view kMeanings = "\a\b\f\n\r\t\v?\\'\"";
    const char letter = rest_.empty() ? '\0' : rest_[0];
    const size_t simple = kLetters.find(letter);
    if (simple != std::string_view::npos || letter == 'x' || letter == 'u' || letter == 'U') rest_.remove_prefix(1);
    if (simple != std::string_view::npos) {
      text += kMeanings[simple];
    } else if (letter == 'u' || letter == 'U') {
      append_utf8(read_digits(letter == 'u' ? 4 : 8, 16, 0x10ffff), text);
    } else {
      text += static_cast<char>(letter == 'x' ? read_digits(2, 16, 0xff) : read_digits(3, 8, 0xff));
    }
  }

  uint32_t read_digits(size_t most, int base, uint32_t largest) {
    uint32_t value = 0;
    const std::string_view digits = rest_.substr(0, most);
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value, base);
    if (error != std::errc() || value > largest) expected("an escape sequence");
    rest_.remove_prefix(end - rest_.data());
    return value;
  }

  std::string_view rest_;
  std::shared_ptr<const std::string> source_;
  int line_ = 1;
  int64_t fields_ = 0;
};

}  // namespace

TextProto parse_text_proto(std::string_view text, std::string_view source) { return Parser(text, source).run(); }

}  // namespace stretto
