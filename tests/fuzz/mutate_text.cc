#include "fuzz/mutate_text.h"

#include <cctype>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "ir/element_type.h"
#include "random/random.h"

namespace stretto::fuzz {
namespace {

using Tokens = std::vector<std::string_view>;

const Tokens kNumbers = split(
    "0 0 1 1 2 3 4 7 8 16 17 64 255 257 -1 -2 65536 1000003 2147483647 2147483648 -2147483649 4294967296 1099511627776 "
    "72057594037927936 4611686018427387904 9223372036854775807 -9223372036854775807 -9223372036854775808 "
    "1e18 1e308 1e-308 inf nan",
    ' ');
const Tokens kTypes =
    split("pred s2 s4 u4 s8 u8 s16 s32 u32 s64 u64 f4e2m1fn f8e5m2 f8e8m0fnu f16 bf16 f32 f64 c64 c128 token", ' ');

bool is_in_word(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '.' || c == '-'; }
bool is_number(std::string_view word) { return word.find_first_not_of("-.0123456789") == std::string_view::npos; }

Tokens words_of(std::string_view text) {
  Tokens words;
  for (size_t start = 0, end = 0; start < text.size(); start = end + 1) {
    for (end = start; end < text.size() && is_in_word(text[end]);) ++end;
    if (end > start) words.push_back(text.substr(start, end - start));
  }
  return words;
}

// `parts` lie in `text`, in order.
std::string replaced(std::string_view text, const Tokens& parts, std::string_view replacement) {
  std::string result;
  const char* rest = text.begin();
  for (const std::string_view part : parts) {
    result.append(rest, part.begin()).append(replacement);
    rest = part.end();
  }
  return result.append(rest, text.end());
}

}  // namespace

std::string mutate_text(std::string text, uint64_t seed) {
  random::Random random(seed);
  Tokens words = words_of(text);
  if (words.empty()) return text;
  if (random.percent(15)) {
    const Tokens lines = split(text, '\n');
    const std::string_view line = random.one_of(lines);
    return replaced(text, {line}, random.percent(50) ? "" : std::string(random.one_of(lines)) + "\n" += line);
  }
  const std::string_view word = random.one_of(words);
  std::string_view replacement = random.one_of(is_number(word) ? kNumbers : element_type_named(word) ? kTypes : words);
  if (random.percent(50)) return replaced(text, {word}, replacement);
  std::erase_if(words, [&](std::string_view other) { return other != word; });
  return replaced(text, words, replacement);
}

}  // namespace stretto::fuzz
