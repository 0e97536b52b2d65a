#include "base/text_proto.h"

#include <gtest/gtest.h>

#include "base/error.h"

namespace stretto {
namespace {

TEST(TextProto, EverySpellingReadsAlike) {
  const std::string expected = "a: 1\na: -2\nb { c: \"x\\n\\303\\251\\\"\" }\n[type.googleapis.com/s.T] { }\n";
  for (const std::string& text :
       {expected, std::string("\xef\xbb\xbf# note\r\na: [1, -2];\r\nb: < c: 'x\\012' \"\\u00e9\\x22\" >,\r\n") +
                      "[ type.googleapis.com/s.T ]{} d: []"}) {
    EXPECT_EQ(to_string(parse_text_proto(text, "t"), true), expected);
  }
  const TextProto numbers = parse_text_proto("a: 0x1f b: 010 c: -9223372036854775808 d: 1.5e3f e: -inf f: True", "t");
  EXPECT_EQ(numbers.integer_of("a"), 31);
  EXPECT_EQ(numbers.integer_of("b"), 8);
  EXPECT_EQ(numbers.integer_of("c"), INT64_MIN);
  EXPECT_EQ(numbers.number_of("d"), 1500);
  EXPECT_LT(numbers.number_of("e"), -1e308);
  EXPECT_TRUE(numbers.at("f").boolean());
  EXPECT_EQ(numbers.integer_of("absent"), 0);
}

TEST(TextProto, ErrorsNameTheLine) {
  std::string deep;
  for (int i = 0; i < 100'000; ++i) deep += "a {";
  const std::pair<std::string, std::string> cases[] = {
      {"a: 1\r\nb {\r\n c: 2", "t, line 3: expected '}' to close b of line 2, but found the end of the text"},
      {"\n\na 1", "t, line 3: expected ':' or '{' after a, but found '1'"},
      {"a: \"open\nb: 2", "t, line 1: expected a closing quote, but found the end of the line"},
      {"a: '\\q'", "t, line 1: expected an escape sequence, but found 'q'"},
      {"\x08\x03", "t, line 1: expected a field's name, but found the byte 0x08"},
      {"\na: 9223372036854775808", "t, line 2: a must be an integer of 64 bits, not 9223372036854775808"},
      {"a { }", "t, line 1: a must be an integer"},
      {deep, "t, line 1: expected no more than 100 levels of nesting in a value, which is Stretto's limit"},
  };
  for (const auto& [text, message] : cases) {
    try {
      parse_text_proto(text, "t").integer_of("a");
      ADD_FAILURE() << message;
    } catch (const Error& error) {
      EXPECT_EQ(error.what(), message);
    }
  }
}

}  // namespace
}  // namespace stretto
