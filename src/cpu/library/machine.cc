#include "cpu/library/machine.h"

#include <unistd.h>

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
  return {best_isa(max_isa), threads > 0 ? threads : available_cores(), l1_bytes, l2_bytes};
}

}  // namespace stretto::cpu
