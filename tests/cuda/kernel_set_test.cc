#include "cuda/kernel_set.h"

#include <gmock/gmock.h>

#include "base/cancellation.h"
#include "base/error.h"
#include "cuda/kernel_harness.h"
#include "ir/hlo_parser.h"

namespace stretto::cuda {
namespace {

TEST(KernelSet, GeneratesTheSameTextUntilItsCompileIsCancelled) {
  Module module = parse_hlo("ENTRY main { x = f32[100] parameter(0)  y = sine(x) }");
  fuse_for_gpu(module);
  KernelSet set;
  set.add(plan_fusion(*module.entry->results[0], {}, kExactTarget).value(), "sine");
  const std::vector<std::string> plain = set.generate(kExactTarget, 2);

  const Cancellable compile;
  EXPECT_TRUE(set.generate(kExactTarget, 2) == plain);
  Cancellable::cancel_all();
  EXPECT_THAT([&] { set.generate(kExactTarget, 2); }, testing::ThrowsMessage<Error>(testing::HasSubstr("interrupted")));
}

}  // namespace
}  // namespace stretto::cuda
