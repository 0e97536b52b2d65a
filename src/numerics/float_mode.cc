#include "numerics/float_mode.h"

namespace stretto {
namespace {

#if defined(__x86_64__)

constexpr uint64_t kIeeeBits = 0x1f80;   // every exception masked
constexpr uint64_t kFlushBits = 0x8040;  // flush to zero, denormals are zero
constexpr uint64_t kStatusBits = 0x3f;

uint64_t read_register() { return __builtin_ia32_stmxcsr(); }
void write_register(uint64_t bits) { __builtin_ia32_ldmxcsr(static_cast<uint32_t>(bits)); }

#elif defined(__aarch64__)

constexpr uint64_t kIeeeBits = 0;
constexpr uint64_t kFlushBits = 1 << 24;
constexpr uint64_t kStatusBits = 0;

uint64_t read_register() {
  uint64_t bits = 0;
  asm volatile("mrs %0, fpcr" : "=r"(bits));
  return bits;
}
void write_register(uint64_t bits) { asm volatile("msr fpcr, %0" : : "r"(bits) : "memory"); }

#else
#error "Stretto runs on x86-64 and aarch64"
#endif

}  // namespace

FloatMode float_mode(Subnormals subnormals) {
  return {subnormals == Subnormals::kFlush ? kIeeeBits | kFlushBits : kIeeeBits};
}

FloatMode current_float_mode() { return {read_register() & ~kStatusBits}; }

void set_float_mode(FloatMode mode) {
  // Writing the register stalls the pipeline.
  const uint64_t old = read_register();
  if ((old & ~kStatusBits) != mode.bits) write_register(mode.bits | (old & kStatusBits));
}

}  // namespace stretto
