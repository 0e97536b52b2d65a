#include "cpu/library/bf16_probe.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "cpu/library/dot_blocks.h"
#include "cpu/library/dot_pairs.h"
#include "numerics/sum_order.h"
#include "runtime/memory.h"

namespace stretto::cpu {
namespace {

// Two leaves, each with a partial block.
constexpr int64_t kTerms = 301;
constexpr int64_t kLines = kPairTileLines;

// [line][term]. Magnitudes vary so that the order of sums shows. The first line is subnormal, and the second so small
// that its products with the other operand's underflow.
std::vector<uint16_t> probe_operand(uint64_t seed) {
  std::vector<uint16_t> values(kLines * kTerms);
  for (int64_t i = 0; i < kLines * kTerms; ++i) {
    seed = seed * 6364136223846793005U + 1442695040888963407U;
    const uint64_t exponent = i < kTerms ? 0 : (i < 2 * kTerms ? 44 : 120) + (seed >> 60);
    values[i] = static_cast<uint16_t>((seed >> 32 & 0x807f) | exponent << 7);
  }
  return values;
}

std::vector<uint32_t> probe_result(const Routine& routine) {
  std::vector<uint16_t> left = probe_operand(1);
  std::vector<uint16_t> right = probe_operand(2);
  std::vector<uint32_t> result(kLines * kLines);
  void* const arrays[] = {left.data(), right.data(), result.data()};
  routine.run(arrays, Block(routine.scratch_bytes()).data(), ThreadPool::shared(1));
  return result;
}

#if defined(__x86_64__)
// Linux ends a process that touches a tile without having asked. Its answer holds for all threads.
bool is_amx_permitted() {
  constexpr int kRequestPermission = 0x1023;  // ARCH_REQ_XCOMP_PERM
  constexpr int64_t kTileData = 18;           // XFEATURE_XTILEDATA
  return syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
}
#endif

}  // namespace

bool agrees_with_fma(const PairTiles& tiles) {
  const Machine machine = detect_machine("", 1);
  const Contraction dot = {
      {{kLines, kTerms, 0, kLines}, {kLines, 0, kTerms, 1}}, {{kTerms, 1, 1}}, leaf_bounds(kTerms)};
  return probe_result(*make_pair_dot(choose_pair_blocking(dot, tiles, machine), tiles, machine)) ==
         probe_result(*make_contraction(dot, choose_dot(dot, ElementType::kBF16, machine), machine));
}

const PairTiles* trusted_tiles([[maybe_unused]] Bf16Unit unit) {
#if defined(__x86_64__)
  if (unit >= Bf16Unit::kAmx) {
    static const bool is_trusted = is_amx_permitted() && agrees_with_fma(hardware_tiles(Bf16Unit::kAmx));
    if (is_trusted) return &hardware_tiles(Bf16Unit::kAmx);
  }
  if (unit >= Bf16Unit::kAvx512) {
    static const bool is_trusted = agrees_with_fma(hardware_tiles(Bf16Unit::kAvx512));
    if (is_trusted) return &hardware_tiles(Bf16Unit::kAvx512);
  }
#endif
  return nullptr;
}

}  // namespace stretto::cpu
