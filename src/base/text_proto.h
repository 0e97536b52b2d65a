// The text format of protocol buffers, read and written without a schema.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace stretto {

// A field and its value. A whole text is a message with no name. A list in brackets is read as a repeated field, and
// the name of an extension or of an Any's type keeps its brackets: [type.googleapis.com/stretto.Tiles].
struct TextProto {
  enum class Kind : uint8_t { kMessage, kString, kWord };  // a word is a number, a bool or an enumerator

  std::string name;
  Kind kind = Kind::kMessage;
  std::string text;  // a string's is unescaped
  std::vector<TextProto> fields;
  int line = 0;
  std::shared_ptr<const std::string> source;

  // What reads a value throws INVALID_ARGUMENT, with the source and line, if it is of another kind.
  const std::string& string() const;
  const std::string& word() const;
  int64_t integer() const;
  double number() const;  // may be infinite or NaN
  bool boolean() const;

  // The last field of that name, or null.
  const TextProto* find(std::string_view field) const;
  // The same, but a missing one is an error.
  const TextProto& at(std::string_view field) const;
  std::vector<const TextProto*> all(std::string_view field) const;
  // Of a field that is left out when it is zero or empty.
  int64_t integer_of(std::string_view field) const;
  double number_of(std::string_view field) const;
  std::string string_of(std::string_view field) const;

  // Throws at the first field that is not listed, and names the nearest that is.
  void allow_only(const std::vector<std::string_view>& known) const;
  // Throws INVALID_ARGUMENT, with the source and line before the message.
  [[noreturn]] void reject(std::string_view message) const;

  // The reference lasts until the next field is added to this message.
  TextProto& add_message(std::string_view field);
  void add_string(std::string_view field, std::string_view value);
  void add_word(std::string_view field, std::string_view value);
  void add_integer(std::string_view field, int64_t value);
  void add_number(std::string_view field, double value);
};

// Errors start with `source` and the line.
TextProto parse_text_proto(std::string_view text, std::string_view source);

// The message's fields. With `compact`, an inner message that fits on one line takes one.
std::string to_string(const TextProto& message, bool compact = false);

}  // namespace stretto
