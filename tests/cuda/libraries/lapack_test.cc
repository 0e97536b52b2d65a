// Which calls of LAPACK go to cuSOLVER. tests/python/test_cuda_libraries.py checks their results.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include "cuda/libraries/library_calls.h"
#include "ir/hlo_parser.h"

namespace stretto::cuda {
namespace {

// The routine, or nothing for the host.
std::string routine_for(const std::string& target, const std::string& operand, const std::string& results,
                        const std::string& settings = "") {
  const Module module = parse_hlo(fmt::format(
      R"(ENTRY main {{ a = {} parameter(0)
         call = ({}) custom-call(a), custom_call_target="lapack_{}_ffi", api_version=API_VERSION_TYPED_FFI,
             backend_config={{{}}} }})",
      operand, results, target, settings));
  for (const auto& instruction : module.entry->instructions()) {
    if (!instruction->is(Opcode::kCustomCall)) continue;
    const std::optional<FusionPlan> plan = plan_library_call(*instruction, {}, {});
    if (plan) return plan->library_call->text.substr(0, plan->library_call->text.find(" of "));
  }
  return "";
}

TEST(Lapack, AMatrixsSizeAloneDecidesTheRoutine) {
  for (const int batch : {1, 100000}) {
    const auto lu = [&](int n) {
      return routine_for("sgetrf", fmt::format("f32[{0},{1},{1}]", batch, n),
                         fmt::format("f32[{0},{1},{1}], s32[{0},{1}], s32[{0}]", batch, n));
    };
    EXPECT_EQ(lu(128), "cuBLAS getrfBatched");
    EXPECT_EQ(lu(129), "cuSOLVER getrf");
    const auto eigh = [&](int n) {
      return routine_for("zheevd", fmt::format("c128[{0},{1},{1}]", batch, n),
                         fmt::format("c128[{0},{1},{1}], f64[{0},{1}], s32[{0}]", batch, n),
                         "mode = 86 : ui8, uplo = 76 : ui8");
    };
    EXPECT_EQ(eigh(32), "cuSOLVER syevjBatched");
    EXPECT_EQ(eigh(33), "cuSOLVER syevd");
  }
}

TEST(Lapack, WhatIsMalformedOrTooLargeIsLeftToTheHost) {
  EXPECT_EQ(routine_for("sgetrf", "f32[4,5]", "f32[4,5], s32[4], s32[]"), "cuSOLVER getrf");
  EXPECT_EQ(routine_for("dgetrf", "f32[4,5]", "f32[4,5], s32[4], s32[]"), "");
  EXPECT_EQ(routine_for("sgetrf", "f32[4,5]", "f32[4,5], s32[3], s32[]"), "");
  EXPECT_EQ(routine_for("sgetrf", "f32[4,5]", "f32[4,5], s32[4]"), "");
  EXPECT_EQ(routine_for("sgetrf", "f32[4]", "f32[4], s32[4], s32[]"), "");
  EXPECT_EQ(routine_for("sgetrf", "f32[0,4,4]", "f32[0,4,4], s32[0,4], s32[0]"), "");
  EXPECT_EQ(routine_for("sgetrf", "f32[50000,50000]", "f32[50000,50000], s32[50000], s32[]"), "");
  EXPECT_EQ(routine_for("ssyevd", "f32[4,4]", "f32[4,4], f32[4], s32[]", "mode = 86 : ui8"), "");
  EXPECT_EQ(routine_for("ssyevd", "f32[4,4]", "f32[4,4], f32[4], s32[]", "mode = 86 : ui8, uplo = 1 : ui8"), "");
}

}  // namespace
}  // namespace stretto::cuda
