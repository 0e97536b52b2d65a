// A position in HLO text. Every method first passes over white space and comments.
#pragma once

#include <string>
#include <string_view>

#include "base/error.h"
#include "base/input_limits.h"
#include "base/integers.h"

namespace stretto::hlo {

// An error whose message already says where in the text it is.
class LocatedError : public Error {
 public:
  using Error::Error;
};

class Scanner {
 public:
  Scanner(std::string_view text, std::string_view file_name);

  bool at_end() { return skip_space() == text_.size(); }
  size_t remaining() const { return text_.size() - offset_; }
  // The next character, or 0 at the end.
  char peek() { return at_end() ? '\0' : text_[offset_]; }
  bool accept(std::string_view punctuation);
  void expect(std::string_view punctuation);
  // Only as a whole word.
  bool accept_word(std::string_view word);

  // `what` names the thing for the error if it is not there.
  std::string_view word(std::string_view what);
  // A word, with or without % before it.
  std::string_view name(std::string_view what);
  // A run of what a number can be written with, such as -1.5e+3, 0xff or inf. May be empty.
  std::string_view numeral();
  int64_t integer();
  // {1,2,3}
  Dims integers();
  // What is between double quotes, with C's escapes undone, or as it stands.
  std::string quoted();
  std::string_view raw_quoted();
  void skip_past(char c);
  // Passes over an attribute's value of any form.
  void skip_value();
  // A scanner that ends where that value does.
  Scanner value() const;
  // The text of that value.
  std::string_view value_text() const { return value().text_.substr(offset_); }

  // Calls `item` for each of the comma-separated things between two brackets.
  template <typename Item>
  void list(std::string_view open, std::string_view close, const Item& item) {
    expect(open);
    if (accept(close)) return;
    do {
      item();
    } while (accept(","));
    if (!accept(close)) expected(fmt::format("',' or '{}'", close));
  }
  void check(const Limit& limit, int64_t count);

  // file:line:column
  std::string place();
  [[noreturn]] void expected(std::string_view what);
  [[noreturn]] void reject(std::string_view message, ErrorCode code = ErrorCode::kInvalidArgument);

 private:
  size_t skip_space();
  std::string_view run_of(bool (*belongs)(char));
  size_t line_start() const;

  std::string_view text_;   // as far as it may read
  std::string_view whole_;  // for showing a line
  std::string_view file_name_;
  size_t offset_ = 0;
};

inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
inline bool is_word_start(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }
inline bool is_word_character(char c) { return is_word_start(c) || is_digit(c) || c == '.' || c == '-'; }

// What `c` stands for after a backslash.
char unescaped(char c);
// What Scanner::quoted and Scanner::integers read.
std::string quote(std::string_view text);
std::string braced(const Dims& values);

}  // namespace stretto::hlo
