#include "cuda/abi/same_abi.h"
#include "cuda/collectives/nccl_api.h"

#if __has_include(<nccl.h>) && __has_include(<cuda_runtime.h>)
#include <nccl.h>

using namespace stretto::cuda::nccl;

STRETTO_SAME_TYPE(Status, ncclResult_t);
STRETTO_SAME_TYPE(DataType, ncclDataType_t);
STRETTO_SAME_TYPE(UniqueId, ncclUniqueId);
STRETTO_SAME_FIELD(UniqueId, bytes, ncclUniqueId, internal);

// Ours is the start of NCCL's, which grows with its releases.
template <>
inline constexpr bool stretto::cuda::abi::kStandsFor<Config, ncclConfig_t> = true;
STRETTO_SAME_FIELD(Config, size, ncclConfig_t, size);
STRETTO_SAME_FIELD(Config, magic, ncclConfig_t, magic);
STRETTO_SAME_FIELD(Config, version, ncclConfig_t, version);
STRETTO_SAME_FIELD(Config, blocking, ncclConfig_t, blocking);
STRETTO_SAME_FIELD(Config, cluster_size, ncclConfig_t, cgaClusterSize);
STRETTO_SAME_FIELD(Config, least_blocks, ncclConfig_t, minCTAs);
STRETTO_SAME_FIELD(Config, most_blocks, ncclConfig_t, maxCTAs);
STRETTO_SAME_FIELD(Config, network, ncclConfig_t, netName);
static_assert(sizeof(Config) == offsetof(ncclConfig_t, splitShare));

STRETTO_SAME_VALUE(Status::kSuccess, ncclSuccess);
STRETTO_SAME_VALUE(Status::kInvalidArgument, ncclInvalidArgument);
STRETTO_SAME_VALUE(Status::kInvalidUsage, ncclInvalidUsage);
STRETTO_SAME_VALUE(Status::kRemoteError, ncclRemoteError);
STRETTO_SAME_VALUE(Status::kInProgress, ncclInProgress);
STRETTO_SAME_VALUE(DataType::kUint8, ncclUint8);
STRETTO_SAME_VALUE(kOldestVersion, NCCL_VERSION(2, 18, 0));

STRETTO_NCCL_FUNCTIONS(STRETTO_SAME_FUNCTION)

TEST(Nccl, ConfigurationStartsAsTheHeadersDoes) {
  const Config ours;
  const ncclConfig_t theirs = NCCL_CONFIG_INITIALIZER;
  EXPECT_EQ(ours.magic, theirs.magic);
  EXPECT_EQ(ours.blocking, theirs.blocking);
  EXPECT_EQ(ours.cluster_size, theirs.cgaClusterSize);
  EXPECT_EQ(ours.least_blocks, theirs.minCTAs);
  EXPECT_EQ(ours.most_blocks, theirs.maxCTAs);
  EXPECT_EQ(ours.network, theirs.netName);
}
#else
TEST(Nccl, MatchesItsHeader) { GTEST_SKIP() << "nccl.h is not installed"; }
#endif
