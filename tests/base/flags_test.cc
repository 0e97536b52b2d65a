#include "base/flags.h"

#include <gmock/gmock.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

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

TEST(Flags, Types) {
  const std::pair<const char*, Flags> cases[] = {
      {"--xla_tpu_rwb_fusion=FALSE --xla_dump_hlo_as_text", {.dump_as_text = true, .reduce_broadcast_fusion = false}},
      {"--xla_tpu_enable_async_all_to_all=0", {.async_all_to_all = false}},
      {"--xla_enable_async_all_gather=disabled", {.async_all_gather = TriState::kDisabled}},
      {"--xla_enable_async_all_gather=true --xla_enable_async_all_gather=kAuto", {}},
      {"--megascale_chunk_size=9223372036854775807", {.chunk_bytes = INT64_MAX}},
      {"--xla_gpu_enable_latency_hiding_scheduler --xla_tpu_enable_latency_hiding_scheduler=false",
       {.latency_hiding = false}},
      {"--xla_gpu_enable_command_buffer=", {.command_buffer = WordList()}},
      {"--xla_gpu_enable_command_buffer=fusion,CUBLAS --xla_gpu_enable_command_buffer=-FUSION,+while",
       {.command_buffer = WordList{"CUBLAS", "WHILE"}}},
      {"--xla_gpu_analytical_latency_estimator_options=a=1,b=2 --xla_gpu_analytical_latency_estimator_options=b=x=y",
       {.estimator_options = {{"a", "1"}, {"b", "x=y"}}}},
  };
  for (const auto& [text, expected] : cases) {
    EXPECT_TRUE(parsed(text) == expected) << text;
    EXPECT_TRUE(parsed(join(changed_flags(expected, 0), " ")) == expected) << text;
  }
  EXPECT_EQ(parsed(flag_text("xla_dump_to", R"(a "b\ 'c)")).dump_to, R"(a "b\ 'c)");
}

TEST(Flags, RecordedSteps) {
  using testing::Contains;
  EXPECT_EQ(parsed("--xla_gpu_graph_level=1").recorded_step_kinds(), WordList{"FUSION"});
  EXPECT_EQ(parsed("--xla_gpu_enable_command_buffer= --xla_gpu_graph_level=3").recorded_step_kinds(), WordList());
  EXPECT_THAT(parsed("--xla_gpu_enable_command_buffer=+WHILE").recorded_step_kinds(),
              testing::AllOf(Contains("WHILE"), Contains("FUSION")));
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
      {"--xla_tpu_rwb_fusion=yes", "--xla_tpu_rwb_fusion takes true or false"},
      {"--megascale_chunk_size=8MB", "--megascale_chunk_size takes a whole number from 0"},
      {"--xla_enable_async_all_gather=on", "one of kEnabled|kDisabled|kAuto"},
      {"--xla_gpu_enable_command_buffer=FUSION,+WHILE", "either plain items or"},
      {"--xla_gpu_enable_command_buffer=FUSIONS", "a list of FUSION|"},
      {"--xla_gpu_analytical_latency_estimator_options=fast", "a list of key=value"},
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
