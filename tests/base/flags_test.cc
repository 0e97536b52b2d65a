#include "base/flags.h"

#include <gmock/gmock.h>

#include "base/error.h"
#include "base/files.h"

namespace stretto {
namespace {

Flags parsed(std::string_view text, UnknownFlags unknown = UnknownFlags::kReject) {
  Flags flags;
  parse_flags(flags, text, "SOURCE", unknown);
  flags.sources.clear();
  return flags;
}

TEST(Flags, Syntax) {
  const std::pair<const char*, Flags> cases[] = {
      {" \n", {}},
      {"--stretto_threads=2\t--stretto_max_isa=neon\r\n--stretto_threads=+3", {.threads = 3, .max_isa = "neon"}},
      {"--stretto_max_isa=avx2 --stretto_max_isa=", {}},
      {R"(--xla_dump_to='a \b' --stretto_threads=1)", {.threads = 1, .dump_to = R"(a \b)"}},
      {R"(--xla_dump_to="a \"b")", {.dump_to = R"(a "b)"}},
      {"--xla_dump_to='to the end", {.dump_to = "to the end"}},
      {"--xla_dump_to=a'b", {.dump_to = "a'b"}},
      {"--stretto_threads=1 stop --stretto_threads=2", {.threads = 1}},
  };
  for (const auto& [text, expected] : cases) EXPECT_TRUE(parsed(text) == expected) << text;
  EXPECT_EQ(parsed("--xla_other --xla_more='a b' --stretto_threads=4", UnknownFlags::kSkip).threads, 4);
}

TEST(Flags, ReadsAFile) {
  const std::string path = testing::TempDir() + "stretto_flags";
  write_file(path, "--stretto_subnormals=keep\n--xla_dump_to=x\n");
  EXPECT_EQ(code_flags_text(parsed(path)), "--stretto_subnormals=keep");
  std::remove(path.c_str());
}

TEST(Flags, ErrorsNameTheCause) {
  const std::pair<const char*, const char*> cases[] = {
      {"--stretto_threads=-1", "SOURCE: --stretto_threads takes a whole number"},
      {"--stretto_threads=99999999999", "not '99999999999'"},
      {"--stretto_threads=2x", "not '2x'"},
      {"--stretto_threads 2", "needs a value"},
      {"--stretto_subnormals=", "one of flush|keep"},
      {"--stretto_subnormals=flush|keep", "one of flush|keep"},
      {"--streto_thread=3", "unknown flag --streto_thread; did you mean --stretto_threads?"},
      {"stretto_threads=2", "names a file of flags: cannot read 'stretto_threads=2'"},
  };
  for (const auto& [text, message] : cases) {
    EXPECT_THAT([text = text] { parsed(text); }, testing::ThrowsMessage<Error>(testing::HasSubstr(message)));
  }
}

}  // namespace
}  // namespace stretto
