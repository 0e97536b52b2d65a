// The emulator is the judge of every kernel, so it is tested on PTX whose results the manual gives.
#include "cuda/emulator/emulator.h"

#include <bit>

#include <gmock/gmock.h>

#include "base/error.h"

namespace stretto::ptx {
namespace {

using testing::ThrowsMessage;

constexpr uint64_t kAddress = 1 << 20;

// In `body`, %t is the thread and %own the address of its word in `words`; its word of `tile` is at %mine. The thread's
// word starts in %r0, and is stored from there.
std::vector<uint32_t> run(const std::string& body, std::vector<uint32_t> words, uint32_t blocks = 1) {
  const Module module(R"(
    .version 8.0
    .target sm_80
    .address_size 64
    .global .align 4 .b8 table[8] = {1, 0, 0, 0, 2, 1};
    .extern .shared .align 16 .b8 tile[];
    .func (.param .b32 out) twice(.param .b32 in) {
      .reg .b32 %r<2>;
      ld.param.u32 %r0, [in]; add.s32 %r1, %r0, %r0; st.param.b32 [out+0], %r1; ret;
    }
    .visible .entry kernel(.param .u64 words) {
      .reg .b32 %t, %mine, %r<9>; .reg .b64 %own, %d<3>; .reg .pred %p<2>; .reg .b16 %h<2>;
      mov.u32 %t, %tid.x; ld.param.u64 %d0, [words]; mad.wide.u32 %own, %t, 4, %d0;
      mov.u32 %r1, tile; mad.lo.s32 %mine, %t, 4, %r1; ld.global.u32 %r0, [%own];
  )" + body + "st.global.u32 [%own], %r0; }");
  uint64_t address = kAddress;
  void* const parameters[] = {&address};
  const auto count = static_cast<uint32_t>(words.size());
  const Region region{kAddress, 4 * count, reinterpret_cast<std::byte*>(words.data()), true};
  module.run("kernel", {.grid = {blocks, 1, 1},
                        .block = {count, 1, 1},
                        .dynamic_shared_bytes = 4 * count,
                        .parameters = pack_parameters(*module.signature("kernel"), parameters),
                        .memory = [&](uint64_t) { return region; }});
  return words;
}

std::vector<uint32_t> words_of(int count, const std::function<uint32_t(uint32_t)>& word) {
  std::vector<uint32_t> words;
  for (int i = 0; i < count; ++i) words.push_back(word(i));
  return words;
}

TEST(Emulator, Instructions) {
  const std::pair<const char*, uint32_t> cases[] = {
      {"mul.hi.s32 %r0, -2, 3;", 0xffffffff},
      {"mul.hi.u32 %r0, -2, 3;", 2},
      {"shr.s32 %r0, -8, 40;", 0xffffffff},
      {"shr.u32 %r0, -8, 28;", 15},
      {"rem.s32 %r0, -7, 3;", 0xffffffff},
      {"bfe.s32 %r0, 0xf80, 4, 4;", 0xfffffff8},
      {"bfi.b32 %r0, 5, -1, 4, 4;", 0xffffff5f},
      {"prmt.b32 %r0, 0x83020100, 0x07060504, 0xb147;", 0xff010407},
      {"shf.l.wrap.b32 %r0, 0x80000001, 0x80000001, 33;", 3},
      {"clz.b32 %r0, 256;", 23},
      {"cvt.s32.s8 %r0, 0x180;", 0xffffff80},
      {"cvt.rzi.s32.f32 %r0, 0fCF800000;", 0x80000000},
      {"cvt.rni.f32.f32 %r0, 0f40200000;", 0x40000000},
      {"cvt.rn.f16.f32 %h0, 0f3F800000; mov.b32 %r0, {%h0, 1};", 0x13c00},
      {"cvt.rn.bf16x2.f32 %r0, 0f3F800000, 0f40000000;", 0x3f804000},
      {"add.rn.f32 %r0, 0f00000001, 0f00000001;", 2},
      {"add.rn.ftz.f32 %r0, 0f00000001, 0f00000001;", 0},
      {"fma.rn.f32 %r0, 0f3F800001, 0f3F800001, 0fBF800002;", 0x28800000},
      {"max.f32 %r0, 0f7FC00000, 0f3F800000;", 0x3f800000},
      {"neg.f32 %r0, 0f7FC00000;", 0x7fffffff},
      {"abs.f64 %d1, 0dFFF8000000000000; mov.b64 {%r1, %r0}, %d1;", 0xfff80000},
      {"cvt.rn.bf16x2.f32 %r0, 0fFFC00000, 0f40000000;", 0x7fff4000},
      {"cvt.rni.f32.f32 %r0, 0fFFC00000;", 0x7fffffff},
      {"cvt.rzi.s32.f32 %r0, 0f7FC00000;", 0},
      {"cvt.rzi.s32.f64 %r0, 0d7FF8000000000000;", 0x80000000},
      {"setp.ne.f32 %p0, 0f7FC00000, 0f00000000; selp.u32 %r0, 1, 0, %p0;", 0},
      {"setp.neu.f32 %p0, 0f7FC00000, 0f00000000; selp.u32 %r0, 1, 0, %p0;", 1},
      {"ld.global.nc.u32 %r0, [table+4];", 0x102},
      {"{ .param .b32 x; .param .b32 y; st.param.b32 [x], 21; call.uni (y), twice, (x); ld.param.b32 %r0, [y]; }", 42},
  };
  for (const auto& [body, expected] : cases) EXPECT_EQ(run(body, {7})[0], expected) << body;
}

TEST(Emulator, LanesPartAndMeet) {
  const auto identity = words_of(40, std::identity());
  const char* loop =
      "mov.u32 %r1, %t; L: setp.eq.u32 %p0, %r1, 0; @%p0 bra E; add.s32 %r0, %r0, 2; sub.s32 %r1, %r1, 1; bra.uni L; "
      "E:";
  EXPECT_EQ(run(loop, identity), words_of(40, [](uint32_t i) { return 3 * i; }));
  // The odd lanes come to the shuffle from behind it.
  const char* shuffle =
      "and.b32 %r1, %t, 1; setp.eq.u32 %p0, %r1, 1; @%p0 bra O; S: shfl.sync.bfly.b32 %r0, %r0, 1, 31, -1; bra.uni E;"
      "O: add.s32 %r0, %r0, 100; bra.uni S; E:";
  EXPECT_EQ(run(shuffle, identity), words_of(40, [](uint32_t i) { return i % 2 == 0 ? i + 101 : i - 1; }));
}

TEST(Emulator, MatrixFragments) {
  // The left is the identity and then zeros, and the right is loaded transposed from rows of 8 that hold 8k + n.
  const auto bf16 = [](uint32_t value) { return std::bit_cast<uint32_t>(static_cast<float>(value)) >> 16; };
  const auto rows = words_of(32, [&](uint32_t i) { return bf16(2 * i) | bf16(2 * i + 1) << 16; });
  const char* product = R"(
    st.shared.u32 [%mine], %r0; bar.sync 0;
    and.b32 %r2, %t, 7; mad.lo.s32 %r2, %r2, 16, %r1; ldmatrix.sync.aligned.m8n8.x1.trans.shared.b16 {%r3}, [%r2];
    shr.u32 %r4, %t, 2; and.b32 %r5, %t, 3; mad.lo.s32 %r4, %r5, -2, %r4; shl.b32 %r4, %r4, 4; shl.b32 %r4, 0x3f80, %r4;
    mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%r5, %r6, %r7, %r8}, {%r4, 0, 0, 0}, {%r3, 0}, {0, 0, 0, 0};
    cvt.rzi.u32.f32 %r0, %r6;)";
  EXPECT_EQ(run(product, rows), words_of(32, [](uint32_t i) { return 2 * i + 1; }));
}

TEST(Emulator, FindsFaults) {
  const std::string write = "st.shared.u32 [%mine], %r0;", read = "ld.shared.u32 %r0, [tile+4];",
                    barrier = "bar.sync 0;";
  const std::string copy = "cp.async.ca.shared.global [%mine], [%own], 4; cp.async.commit_group;";
  const auto identity = words_of(64, std::identity());
  EXPECT_THAT(run(write + barrier + read, identity), testing::Each(1));
  EXPECT_THAT(run(copy + "cp.async.wait_group 0;" + barrier + read, identity), testing::Each(1));
  const std::pair<std::string, const char*> cases[] = {
      {write + read, "a barrier is missing"},
      {write + "bar.warp.sync -1;" + read, "a barrier is missing"},
      {write + barrier + read + write, "a barrier is missing"},
      {copy + "cp.async.wait_group 1;" + barrier + read, "has not been waited for"},
      {copy + barrier + "cp.async.wait_group 0;" + read, "cp.async|a barrier is missing"},
      {"ld.global.u32 %r0, [%d0];", "a barrier is missing.*global"},
      {barrier + "st.global.u32 [%d0], %t;", "a barrier is missing.*global"},
      {"ld.global.u32 %r0, [%own+4];", "out of bounds"},
      {"st.shared.u32 [%mine+-4], %r0;", "out of bounds"},
      {"ld.global.v2.u32 {%r0, %r1}, [%own];", "misaligned"},
      {"setp.lt.u32 %p0, %t, 3; @%p0 bra A; bar.sync 0; bra.uni E; A: bar.sync 0; E:", "never reach"},
      {"setp.lt.u32 %p0, %t, 32; @%p0 bra A; bar.sync 0; bra.uni E; A: bar.sync 0; E:", "different barriers"},
      {"mul.f32 %r0, %r0, %r0;", "may be contracted"},
      {"neg.s32 %r0, %r0;", "assembler may get"},
      {"div.full.f32 %r0, %r0, %r0;", "approximate"},
      {"atom.global.add.f32 %r0, [%own], %r0;", "any order"},
  };
  for (const auto& [body, message] : cases) {
    const auto attempt = [&, &body = body] { run(body, identity); };
    EXPECT_THAT(attempt, ThrowsMessage<Error>(testing::ContainsRegex(message))) << body;
  }
  EXPECT_THAT(run("ld.global.u32 %r0, [%d0+8];" + barrier, identity), testing::Each(2));
  EXPECT_THAT([&] { run(barrier, identity, 2); }, ThrowsMessage<Error>(testing::HasSubstr("blocks race")));
}

}  // namespace
}  // namespace stretto::ptx
