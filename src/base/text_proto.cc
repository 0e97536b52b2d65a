#include "base/text_proto.h"

#include "base/error.h"
#include "base/integers.h"
#include "base/parse_number.h"
#include "base/text.h"

namespace stretto {
namespace {

using Kind = TextProto::Kind;

constexpr size_t kLineWidth = 120;

void require(const TextProto& field, Kind kind, std::string_view what) {
  if (field.kind != kind) field.reject(fmt::format("{} must be {}", field.name, what));
}

void append_quoted(std::string_view value, std::string& text) {
  text += '"';
  for (const char character : value) {
    const auto byte = static_cast<unsigned char>(character);
    if (character == '"' || character == '\\') {
      text.append({'\\', character});
    } else if (character == '\n') {
      text += "\\n";
    } else if (byte < ' ' || byte > '~') {
      text += fmt::format("\\{:03o}", byte);
    } else {
      text += character;
    }
  }
  text += '"';
}

// False, with the text unfinished, once it is longer than `limit`.
bool append_on_one_line(const TextProto& field, size_t limit, std::string& text) {
  text += field.name;
  if (field.kind == Kind::kMessage) {
    text += " { ";
    for (const TextProto& inner : field.fields) {
      if (!append_on_one_line(inner, limit, text)) return false;
      text += ' ';
    }
    text += '}';
  } else if (field.kind == Kind::kString) {
    append_quoted(field.text, text += ": ");
  } else {
    text.append(": ").append(field.text);
  }
  return text.size() <= limit;
}

void append_fields(const TextProto& message, size_t indent, bool compact, std::string& text) {
  for (const TextProto& field : message.fields) {
    const size_t start = text.size();
    text.append(indent, ' ');
    const size_t limit = field.kind != Kind::kMessage ? std::string::npos : compact ? start + kLineWidth : 0;
    if (!append_on_one_line(field, limit, text)) {
      text.resize(start + indent);
      append_fields(field, indent + 2, compact, text.append(field.name).append(" {\n"));
      text.append(indent, ' ') += '}';
    }
    text += '\n';
  }
}

}  // namespace

const std::string& TextProto::string() const {
  require(*this, Kind::kString, "a string in quotes");
  return text;
}

const std::string& TextProto::word() const {
  require(*this, Kind::kWord, "a word without quotes");
  return text;
}

int64_t TextProto::integer() const {
  require(*this, Kind::kWord, "an integer");
  const bool negative = text.starts_with('-');
  std::string_view digits = std::string_view(text).substr(negative ? 1 : 0);
  const int base = digits.starts_with("0x") || digits.starts_with("0X") ? 16 : digits.starts_with('0') ? 8 : 10;
  if (base == 16) digits.remove_prefix(2);
  const std::optional<uint64_t> magnitude = parse_number<uint64_t>(digits, base);
  if (!magnitude || *magnitude > (1ULL << 63) - (negative ? 0 : 1)) {
    reject(fmt::format("{} must be an integer of 64 bits, not {:.40}", name, text));
  }
  return static_cast<int64_t>(negative ? -*magnitude : *magnitude);
}

double TextProto::number() const {
  require(*this, Kind::kWord, "a number");
  std::optional<double> value = parse_number<double>(text);
  const bool has_suffix = text.ends_with('f') || text.ends_with('F');
  if (!value && has_suffix) value = parse_number<double>(text.substr(0, text.size() - 1));
  if (!value) reject(fmt::format("{} must be a number, not {:.40}", name, text));
  return *value;
}

bool TextProto::boolean() const {
  if (word() == "true" || text == "True" || text == "t" || text == "1") return true;
  if (text == "false" || text == "False" || text == "f" || text == "0") return false;
  reject(fmt::format("{} must be true or false, not {:.40}", name, text));
}

const TextProto* TextProto::find(std::string_view field) const {
  require(*this, Kind::kMessage, "a message in braces");
  for (size_t i = fields.size(); i-- > 0;) {
    if (fields[i].name == field) return &fields[i];
  }
  return nullptr;
}

const TextProto& TextProto::at(std::string_view field) const {
  const TextProto* found = find(field);
  if (found == nullptr) reject(fmt::format("{} has no {}", name.empty() ? "the text" : name, field));
  return *found;
}

std::vector<const TextProto*> TextProto::all(std::string_view field) const {
  require(*this, Kind::kMessage, "a message in braces");
  std::vector<const TextProto*> found;
  for (const TextProto& inner : fields) {
    if (inner.name == field) found.push_back(&inner);
  }
  return found;
}

int64_t TextProto::integer_of(std::string_view field) const {
  const TextProto* found = find(field);
  return found != nullptr ? found->integer() : 0;
}

double TextProto::number_of(std::string_view field) const {
  const TextProto* found = find(field);
  return found != nullptr ? found->number() : 0;
}

std::string TextProto::string_of(std::string_view field) const {
  const TextProto* found = find(field);
  return found != nullptr ? found->string() : std::string();
}

void TextProto::allow_only(const std::vector<std::string_view>& known) const {
  require(*this, Kind::kMessage, "a message in braces");
  for (const TextProto& field : fields) {
    if (contains(known, field.name)) continue;
    field.reject(fmt::format("unknown field {:.80}; did you mean {}?", field.name, nearest_word(field.name, known)));
  }
}

void TextProto::reject(std::string_view message) const {
  fail(ErrorCode::kInvalidArgument, "{}, line {}: {}", source ? *source : "text", line, message);
}

TextProto& TextProto::add_message(std::string_view field) { return fields.emplace_back(TextProto{std::string(field)}); }

void TextProto::add_string(std::string_view field, std::string_view value) {
  fields.push_back({std::string(field), Kind::kString, std::string(value)});
}

void TextProto::add_word(std::string_view field, std::string_view value) {
  fields.push_back({std::string(field), Kind::kWord, std::string(value)});
}

void TextProto::add_integer(std::string_view field, int64_t value) { add_word(field, std::to_string(value)); }
void TextProto::add_number(std::string_view field, double value) { add_word(field, fmt::format("{}", value)); }

std::string to_string(const TextProto& message, bool compact) {
  std::string text;
  append_fields(message, 0, compact, text);
  return text;
}

}  // namespace stretto
