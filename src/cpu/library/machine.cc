#include "cpu/library/machine.h"

#include <unistd.h>
#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include "base/error.h"
#include "runtime/available_cores.h"

namespace stretto::cpu {
namespace {

Isa best_isa([[maybe_unused]] std::string_view max_isa) {
#if defined(__x86_64__)
  // Every CPU with these two has F16C, which not all compilers can ask about.
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) {
    fail(ErrorCode::kFailedPrecondition, "Stretto needs a CPU with AVX2 and FMA, and this one lacks them");
  }
  const bool has_avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                          __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  return has_avx512 && max_isa != name_of(Isa::kAvx2) ? Isa::kAvx512 : Isa::kAvx2;
#else
  return Isa::kNeon;
#endif
}

// For a CPU with AVX-512.
Bf16Unit best_bf16_unit() {
#if defined(__x86_64__)
  if (!__builtin_cpu_supports("avx512bf16")) return Bf16Unit::kNone;
  constexpr uint32_t kAmxFeatures = 1U << 22 | 1U << 24;  // AMX-BF16 and AMX-TILE
  constexpr uint32_t kAmxStates = 1U << 17 | 1U << 18;    // XTILECFG and XTILEDATA
  uint32_t unused[3];
  uint32_t features = 0;
  __get_cpuid_count(7, 0, &unused[0], &unused[1], &unused[2], &features);
  uint32_t saved_states = 0;
  asm volatile("xgetbv" : "=a"(saved_states) : "c"(0) : "edx");
  const bool has_amx = (features & kAmxFeatures) == kAmxFeatures && (saved_states & kAmxStates) == kAmxStates;
  return has_amx ? Bf16Unit::kAmx : Bf16Unit::kAvx512;
#else
  return Bf16Unit::kNone;
#endif
}

Bf16Unit capped_bf16_unit(Isa isa, std::string_view max_isa) {
  if (isa != Isa::kAvx512) return Bf16Unit::kNone;
  static const Bf16Unit best = best_bf16_unit();
  return max_isa == name_of(Isa::kAvx512) && best == Bf16Unit::kAmx ? Bf16Unit::kAvx512 : best;
}

int64_t cache_bytes(int name, int64_t if_unknown) {
  const int64_t bytes = sysconf(name);
  return bytes > 0 ? bytes : if_unknown;
}

}  // namespace

std::string_view name_of(Isa isa) { return isa == Isa::kAvx512 ? "avx512" : isa == Isa::kAvx2 ? "avx2" : "neon"; }

Machine detect_machine(std::string_view max_isa, int threads) {
  // Asking takes cpuid instructions, which are slow in a virtual machine.
  static const int64_t l1_bytes = cache_bytes(_SC_LEVEL1_DCACHE_SIZE, Machine().l1_bytes);
  static const int64_t l2_bytes = cache_bytes(_SC_LEVEL2_CACHE_SIZE, Machine().l2_bytes);
  const Isa isa = best_isa(max_isa);
  return {isa, threads > 0 ? threads : available_cores(), l1_bytes, l2_bytes, capped_bf16_unit(isa, max_isa)};
}

}  // namespace stretto::cpu
