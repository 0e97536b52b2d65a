#include "ir/hlo/scanner.h"

#include <charconv>
#include <utility>

namespace stretto::hlo {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr std::string_view kLineEnds = "\r\n";
// Lines can hold whole arrays, so an error shows only this much on each side.
constexpr size_t kShownColumns = 120;

bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
bool is_control(char c) { return static_cast<unsigned char>(c) < ' ' || c == '\x7f'; }
bool is_ascii(char c) { return static_cast<unsigned char>(c) < 0x80; }

// One column for each byte, and nothing that a terminal would act on.
std::string printable(std::string_view text) {
  std::string result(text);
  for (char& c : result) {
    if (is_control(c) || !is_ascii(c)) c = is_space(c) ? ' ' : '?';
  }
  return result;
}

}  // namespace

Scanner::Scanner(std::string_view text, std::string_view file_name)
    : text_(text), file_name_(file_name.empty() ? "<text>" : file_name) {
  if (text_.starts_with(kByteOrderMark)) text_.remove_prefix(kByteOrderMark.size());
  whole_ = text_;
  if (text_.starts_with("\xFF\xFE") || text_.starts_with("\xFE\xFF")) reject("expected UTF-8 text, not UTF-16");
}

size_t Scanner::skip_space() {
  while (offset_ < text_.size()) {
    const std::string_view rest = text_.substr(offset_);
    if (is_space(rest[0])) {
      ++offset_;
    } else if (rest.starts_with("//")) {
      offset_ += std::min(rest.find_first_of(kLineEnds), rest.size());
    } else if (rest.starts_with("/*") && rest.find("*/", 2) != std::string_view::npos) {
      offset_ += rest.find("*/", 2) + 2;
    } else {
      break;
    }
  }
  return offset_;
}

bool Scanner::accept(std::string_view punctuation) {
  if (!text_.substr(skip_space()).starts_with(punctuation)) return false;
  offset_ += punctuation.size();
  return true;
}

void Scanner::expect(std::string_view punctuation) {
  if (!accept(punctuation)) expected(fmt::format("'{}'", punctuation));
}

std::string_view Scanner::run_of(bool (*belongs)(char)) {
  const size_t start = skip_space();
  while (offset_ < text_.size() && belongs(text_[offset_])) ++offset_;
  return text_.substr(start, offset_ - start);
}

bool Scanner::accept_word(std::string_view word) {
  const size_t start = skip_space();
  if (run_of(is_word_character) == word) return true;
  offset_ = start;
  return false;
}

std::string_view Scanner::word(std::string_view what) {
  const std::string_view found = run_of(is_word_character);
  if (found.empty()) expected(what);
  return found;
}

std::string_view Scanner::name(std::string_view what) {
  accept("%");
  return word(what);
}

std::string_view Scanner::numeral() {
  return run_of([](char c) { return is_word_character(c) || c == '+'; });
}

int64_t Scanner::integer() {
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text_.data() + skip_space(), text_.data() + text_.size(), value);
  if (error != std::errc()) expected(error == std::errc::result_out_of_range ? "an integer of 64 bits" : "an integer");
  offset_ = end - text_.data();
  return value;
}

Dims Scanner::integers() {
  Dims values;
  list("{", "}", [&] { values.push_back(integer()); });
  return values;
}

std::string_view Scanner::raw_quoted() {
  if (peek() != '"') expected("a string in double quotes");
  size_t end = offset_ + 1;
  while (end < text_.size() && text_[end] != '"') end += text_[end] == '\\' ? 2 : 1;
  if (end >= text_.size()) reject("expected a '\"' to close this string");
  const size_t start = std::exchange(offset_, end + 1) + 1;
  return text_.substr(start, end - start);
}

std::string Scanner::quoted() {
  const std::string_view raw = raw_quoted();
  const char* const end = raw.data() + raw.size();
  std::string text;
  for (const char* next = raw.data(); next != end;) {
    if (const char c = *next++; c != '\\') {
      text += c;
      continue;
    }
    const bool is_hex = *next == 'x';
    unsigned code = 0;
    const auto number =
        std::from_chars(next + (is_hex ? 1 : 0), next + std::min<int64_t>(3, end - next), code, is_hex ? 16 : 8);
    const bool is_number = number.ec == std::errc();
    text += is_number ? static_cast<char>(code) : unescaped(*next);
    next = is_number ? number.ptr : next + 1;
  }
  return text;
}

void Scanner::skip_past(char c) {
  const size_t found = text_.find(c, offset_);
  if (found == std::string_view::npos) expected(fmt::format("a '{}' after this", c));
  offset_ = found + 1;
}

void Scanner::skip_value() {
  const size_t start = skip_space();
  std::string closers;
  while (closers.empty() ? remaining() > 0 : !at_end()) {
    const char c = text_[offset_];
    const size_t opening = std::string_view("{([").find(c);
    const bool closes = c == '}' || c == ')' || c == ']';
    if (closers.empty() && (closes || c == ',' || c == '/' || is_space(c))) break;
    if (c == '"') {
      raw_quoted();
      continue;
    }
    if (closes && c != closers.back()) break;
    if (closes) closers.pop_back();
    if (opening != std::string_view::npos) closers += "})]"[opening];
    ++offset_;
  }
  if (!closers.empty()) expected(fmt::format("'{}'", closers.back()));
  if (offset_ == start) expected("a value");
}

Scanner Scanner::value() const {
  Scanner end = *this;
  end.skip_value();
  Scanner bounded = *this;
  bounded.text_ = text_.substr(0, end.offset_);
  return bounded;
}

void Scanner::check(const Limit& limit, int64_t count) {
  if (count > limit.most) reject(limit.complaint(), ErrorCode::kResourceExhausted);
}

size_t Scanner::line_start() const { return text_.substr(0, offset_).find_last_of(kLineEnds) + 1; }

std::string Scanner::place() {
  skip_space();
  size_t line = 1;
  for (size_t i = 0; i < offset_; ++i) {
    if (text_[i] == '\n' || (text_[i] == '\r' && text_.substr(i, 2) != "\r\n")) ++line;
  }
  return fmt::format("{}:{}:{}", file_name_, line, offset_ - line_start() + 1);
}

void Scanner::expected(std::string_view what) {
  if (skip_space() == whole_.size()) reject(fmt::format("expected {}, but the text ends", what));
  if (text_.substr(offset_).starts_with("/*")) reject("expected a '*/' to close this comment");
  reject(fmt::format("expected {}", what));
}

void Scanner::reject(std::string_view message, ErrorCode code) {
  const std::string where = place();
  const size_t before = std::min(offset_ - line_start(), kShownColumns);
  const std::string_view after = whole_.substr(offset_, kShownColumns);
  const size_t length = before + std::min(after.find_first_of(kLineEnds), after.size());
  throw LocatedError(code, fmt::format("{}: {}\n{}\n{}^", where, message,
                                       printable(whole_.substr(offset_ - before, length)), std::string(before, ' ')));
}

char unescaped(char c) {
  const size_t known = std::string_view("abtnvfr").find(c);
  return known == std::string_view::npos ? c : static_cast<char>('\a' + known);
}

std::string quote(std::string_view text) {
  std::string result = "\"";
  for (char c : text) {
    if (c == '"' || c == '\\') result += '\\';
    result +=
        is_control(c) || !is_ascii(c) ? fmt::format("\\{:03o}", static_cast<unsigned char>(c)) : std::string(1, c);
  }
  return result + '"';
}

std::string braced(const Dims& values) {
  std::string text;
  for (int64_t value : values) text += (text.empty() ? "" : ",") + std::to_string(value);
  return "{" + text + "}";
}

}  // namespace stretto::hlo
