// The instruction set that this file is being compiled for. Only files in this folder include it.
//
// The linker keeps one copy of each inline function, and might keep the AVX-512 one. So everything here lives in
// stretto::cpu::STRETTO_ISA or an anonymous namespace, and uses only such outside code as is surely inlined: no
// containers, strings or exceptions. The build checks that. A file's way in is a specialisation,
//
//   template <Isa> SortKernels sort_kernels();                    in a header
//   template <> SortKernels sort_kernels<kIsa>() { ... }          here
//   STRETTO_FOR_ISA(machine.isa, sort_kernels)()                  in the caller
#pragma once

#include "cpu/library/machine.h"

#if defined(__AVX512F__)
#define STRETTO_ISA avx512
#elif defined(__AVX2__)
#define STRETTO_ISA avx2
#else
#define STRETTO_ISA neon
#endif

namespace stretto::cpu {

#if defined(__AVX512F__)
constexpr Isa kIsa = Isa::kAvx512;
#elif defined(__AVX2__)
constexpr Isa kIsa = Isa::kAvx2;
#else
constexpr Isa kIsa = Isa::kNeon;
#endif

constexpr int kVectorBytes = Machine{kIsa}.vector_bytes();

}  // namespace stretto::cpu
