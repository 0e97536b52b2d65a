// What the flags do to messages, as the trace shows it.
#include <gtest/gtest.h>

#include "comm/job.h"
#include "ir/hlo_parser.h"
#include "reference/devices.h"

namespace stretto::pretend {
namespace {

class Traced {
 public:
  // Runs `line` on x and y, and checks the bits.
  Traced(const Dims& processes, const std::string& shape, const std::string& line, const std::string& flag_text = "",
         int64_t arena_bytes = INT64_MAX) {
    const Module module = parse_hlo(fmt::format(
        "HloModule m, num_partitions={0}\nENTRY e {{\nx = {1} parameter(0)\ny = {1} parameter(1)\nz = {2}\n}}",
        processes.size(), shape, line));
    Flags flags;
    parse_flags(flags, flag_text, "the test", UnknownFlags::kReject);
    random::Random random(1);
    const auto arguments = random_arguments(random, module, std::ssize(processes));
    start_tracing();
    const auto results = Job(processes, 2, arena_bytes).run(module, arguments, flags);
    const Trace trace = stop_tracing();
    EXPECT_EQ(first_difference(results, interpret_on_devices(*module.entry, arguments)), "");
    EXPECT_EQ(trace.tracks.at(0).name, "Communication Transport");
    events_ = trace.tracks[0].events;
  }

  // Of all processes' events of that name, in ascending order.
  template <typename T = int64_t>
  std::vector<T> values(const std::string& event_name, const std::string& argument_name = "bytes") const {
    std::vector<T> found;
    for (const Trace::Event& event : events_) {
      for (const Trace::Argument& argument : event.arguments) {
        if (event.name == event_name && argument.name == argument_name) found.push_back(std::get<T>(argument.value));
      }
    }
    std::ranges::sort(found);
    return found;
  }
  Dims sends() const { return values("Megascale: Send"); }
  Dims reads() const { return values("Megascale: Read"); }

 private:
  std::vector<Trace::Event> events_;
};

const Dims kTwoByTwo = {0, 0, 1, 1};

TEST(Shaping, ReadsAreMergedOrSplitToComeNearTheTarget) {
  const auto reads = [](int target) {
    return Traced(kTwoByTwo, "f32[250]", "all-gather(x, y), dimensions={0}",
                  fmt::format("--megascale_target_dma_size={}", target))
        .reads();
  };
  EXPECT_EQ(reads(1 << 20), Dims(2, 4000));
  EXPECT_EQ(reads(2100), Dims(4, 2000));
  EXPECT_EQ(reads(490), Dims(16, 500));
}

TEST(Shaping, SmallReductionsHaveFewReducers) {
  for (const auto& [threshold, reducers] : {std::pair{0, 4}, {999, 4}, {1001, 3}, {2000, 2}, {2001, 1}, {99999, 1}}) {
    const Traced traced({0, 1, 2, 3}, "f32[1000]", "all-reduce(x)",
                        fmt::format("--megascale_sparse_reduction_threshold={}", threshold));
    EXPECT_EQ(traced.values("all-reduce", "reducers"), Dims(4, reducers));
    EXPECT_EQ(traced.sends().size(), 2 * 3 * reducers);
  }
}

TEST(Shaping, ShardsStayWithinTheCapWhichWinsWithAWarning) {
  ::testing::internal::CaptureStderr();
  const Traced traced({0, 1}, "f32[1000]", "all-reduce(x)", "--megascale_max_reduction_shard_size=400");
  EXPECT_NE(::testing::internal::GetCapturedStderr().find("should be far larger"), std::string::npos);
  EXPECT_EQ(traced.values("Megascale: Reduce"), Dims(10, 400));
  EXPECT_EQ(traced.sends(), Dims(20, 400));
  EXPECT_EQ(traced.reads(), Dims{4000});
}

TEST(Shaping, OnlyPermutesTravelInChunks) {
  const std::string permute = "collective-permute(x), source_target_pairs={{0,1}}";
  EXPECT_EQ(Traced({0, 1}, "f32[250]", permute, "--megascale_chunk_size=300").sends(), Dims({100, 300, 300, 300}));
  EXPECT_EQ(Traced({0, 1}, "f32[250]", permute, "--megascale_chunk_size=0 --megascale_target_dma_size=9").sends(),
            Dims{1000});
  EXPECT_EQ(Traced({0, 1}, "f32[250]", "all-gather(x), dimensions={0}", "--megascale_chunk_size=300").sends(),
            Dims(2, 1000));
}

TEST(Shaping, ALatencyBoundCollectiveIsOneExchange) {
  const Traced traced({0, 1, 2}, "f32[1000]", "all-reduce(x), algorithm=latency_bound",
                      "--megascale_target_dma_size=9");
  EXPECT_EQ(traced.sends(), Dims(6, 4000));
  EXPECT_EQ(traced.values<std::string>("all-reduce", "algorithm"), std::vector<std::string>(3, "latency-bound"));
  EXPECT_EQ(traced.values("all-reduce", "send_gap_ns").size(), 3);
}

TEST(Shaping, EachByteCrossesALinkAsSeldomAsItCan) {
  const auto sent = [](const Dims& processes, const std::string& shape, const std::string& line) {
    return Traced(processes, shape, line, "--megascale_sparse_reduction_threshold=0")
        .values(line.substr(0, line.find('(')), "sent_bytes");
  };
  EXPECT_EQ(sent(kTwoByTwo, "f32[1000]", "all-reduce(x)"), Dims(2, 4000));
  EXPECT_EQ(sent(kTwoByTwo, "f32[1000]", "reduce-scatter(x), dimensions={0}"), Dims(2, 2000));
  // Unrounded sums go out, and rounded ones come back.
  EXPECT_EQ(sent(kTwoByTwo, "bf16[1000]", "all-reduce(x)"), Dims(2, 3000));
  // Ranks 0 and 2 are no subtree.
  EXPECT_EQ(sent({0, 1, 0, 1}, "f32[1000]", "all-reduce(x)"), Dims(2, 6000));
  EXPECT_EQ(sent({0, 1, 1, 2}, "f32[1000]", "collective-broadcast(x)"), Dims({0, 4000, 4000}));
}

TEST(Shaping, CopiesAreTracedOnlyOnceTheArenaRunsOut) {
  EXPECT_EQ(Traced({0, 1}, "f32[1000]", "all-reduce(x)").values("Megascale: Memory Copy"), Dims());
  EXPECT_EQ(Traced({0, 1}, "f32[1000]", "all-reduce(x)", "", 100).values("Megascale: Memory Copy"), Dims(2, 4000));
}

}  // namespace
}  // namespace stretto::pretend
