// The part of `check.h` for programs on several devices.
#include "base/error.h"
#include "compiler/pipeline.h"
#include "ir/verifier.h"
#include "numerics/float_mode.h"
#include "random/check.h"
#include "random/sharding.h"
#include "reference/devices.h"
#include "spmd/partition.h"

namespace stretto::random {
namespace {

using ByDevice = std::vector<std::vector<Literal>>;

ByDevice shards_of(const std::vector<Literal>& arrays, const std::vector<std::optional<Sharding>>& shardings,
                   int64_t devices) {
  ByDevice shards(devices);
  for (int64_t device = 0; device < devices; ++device) {
    for (size_t i = 0; i < arrays.size(); ++i) shards[device].push_back(shard_of(arrays[i], *shardings[i], device));
  }
  return shards;
}

std::string first_difference(const ByDevice& expected, const ByDevice& actual, std::string_view how) {
  for (size_t device = 0; device < expected.size(); ++device) {
    for (size_t i = 0; i < expected[device].size(); ++i) {
      const bool is_alike = expected[device][i].shape() == actual[device][i].shape();
      const std::string wrong = is_alike ? difference(expected[device][i], actual[device][i]) : "it has another shape";
      if (!wrong.empty()) return fmt::format("{}, result {} on device {}: {}", how, i, device, wrong);
    }
  }
  return "";
}

}  // namespace

std::string fault_on_devices(const Program& program, const Flags& flags) {
  Program exact = program.clone();
  make_sums_exact(exact.module);
  const std::vector<Literal> expected = expected_results(exact);
  Module& module = exact.module;
  distribute(module, *program.mesh);
  partition(module, flags);
  verify(module);
  const Distribution& distribution = module.distribution;
  const ByDevice arguments = shards_of(program.arguments, distribution.parameters, distribution.device_count);
  const FloatModeScope mode(Subnormals::kKeep);
  const ByDevice interpreted = interpret_on_devices(*module.entry, arguments);
  return first_difference(shards_of(expected, distribution.results, distribution.device_count), interpreted,
                          "partitioned");
}

}  // namespace stretto::random
