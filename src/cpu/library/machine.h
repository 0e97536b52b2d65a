#pragma once

#include <cstdint>
#include <string_view>

namespace stretto::cpu {

// AVX2 includes FMA and F16C; AVX-512 is F, BW, DQ and VL.
enum class Isa : uint8_t { kAvx2, kAvx512, kNeon };

std::string_view name_of(Isa isa);

// Instructions that multiply bf16, which only dots use. Each implies those before it.
enum class Bf16Unit : uint8_t { kNone, kAvx512, kAmx };

// What code is planned and generated for. None of it changes a result.
struct Machine {
  Isa isa = Isa::kAvx2;
  int threads = 1;
  int64_t l1_bytes = 32 << 10;
  int64_t l2_bytes = 512 << 10;
  Bf16Unit bf16_unit = Bf16Unit::kNone;

  constexpr int vector_bytes() const { return isa == Isa::kAvx512 ? 64 : isa == Isa::kAvx2 ? 32 : 16; }
};

// This machine. `max_isa` is a cap by name; an empty one, or one of another architecture, caps nothing.
// `threads` of 0 means every available core. Throws FAILED_PRECONDITION on a CPU that has none of the sets.
Machine detect_machine(std::string_view max_isa, int threads);

}  // namespace stretto::cpu

// Picks a function template's specialisation for `isa`, from those that kernels/ defines.
// NOLINTBEGIN(bugprone-macro-parentheses): a template's name cannot be in parentheses
#if defined(__x86_64__)
#define STRETTO_FOR_ISA(isa, function)                                             \
  ((isa) == ::stretto::cpu::Isa::kAvx512 ? &function<::stretto::cpu::Isa::kAvx512> \
                                         : &function<::stretto::cpu::Isa::kAvx2>)
#else
#define STRETTO_FOR_ISA(isa, function) (static_cast<void>(isa), &function<::stretto::cpu::Isa::kNeon>)
#endif
// NOLINTEND(bugprone-macro-parentheses)
