#!/bin/sh
# Usage: check_kernel_symbols.sh NM OBJECT...
# Fails if an object that was compiled for one instruction set holds a copy of a shared inline function, since the
# linker might give that copy to callers on any CPU.
nm=$1
shift
if "$nm" --demangle --print-file-name "$@" | grep ' W ' | grep -Ev 'avx2::|avx512::|neon::|Isa\)|__clang_call_terminate'; then
  echo "The functions above must be inlined, or kept out of kernels: see src/cpu/library/kernels/target.h." >&2
  exit 1
fi
