// For code whose speed depends on its values staying in registers.
#pragma once

#define STRETTO_INLINE inline __attribute__((always_inline))
#define STRETTO_UNROLL _Pragma("GCC unroll 32")
