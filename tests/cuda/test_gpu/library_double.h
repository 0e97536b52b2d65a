// What the doubles of cuBLAS, cuDNN and cuSOLVER share. Each function is written as one that throws on a misuse.
#pragma once

#include <bit>
#include <cstdio>
#include <cstring>
#include <type_traits>

#include "base/error.h"
#include "cuda/test_gpu/work.h"
#include "ir/float_format.h"

#define STRETTO_DEMAND(condition) \
  ((condition) ? void() : ::stretto::fail(::stretto::ErrorCode::kInvalidArgument, "{} needs {}", __func__, #condition))

// Exports `function` as `symbol`, with a signature from one of the product's tables.
#define STRETTO_EXPORT_AS(symbol, function, ...)                                                                  \
  extern "C" auto* resolve_##symbol() { return &::stretto::test_gpu::Entry<function, __VA_ARGS__>::call; }        \
  extern "C" STRETTO_TEST_GPU_EXPORT __attribute__((ifunc("resolve_" #symbol))) std::type_identity_t<__VA_ARGS__> \
      symbol;
// The X of a table whose functions are in the namespace `played`.
#define STRETTO_EXPORT_PLAYED(symbol, ...) STRETTO_EXPORT_AS(symbol, played::symbol, __VA_ARGS__)

namespace stretto::test_gpu {

template <auto function, typename Signature>
struct Entry;

// UNIMPLEMENTED stands for what the library does not support, which is no misuse.
template <auto function, typename Result, typename... Parameters>
struct Entry<function, Result(Parameters...)> {
  static Result call(Parameters... values) {
    if constexpr (std::is_enum_v<Result>) {
      try {
        function(values...);
        return Result::kSuccess;
      } catch (const std::exception& error) {
        const auto* coded = dynamic_cast<const Error*>(&error);
        if (coded != nullptr && coded->code() == ErrorCode::kUnimplemented) return Result::kNotSupported;
        std::fprintf(stderr, "misuse of a library: %s\n", error.what());
        return Result::kInvalidValue;
      }
    } else {
      return function(values...);
    }
  }
};

// It belongs to the GPU that was current when it was made.
struct LibraryHandle {
  LibraryHandle() { STRETTO_DEMAND(gpu >= 0); }

  void use() const { STRETTO_DEMAND(current_gpu() == gpu); }
  void set_stream(CUstream_st* next) {
    use();
    STRETTO_DEMAND(next != nullptr && gpu_of_stream(next) == gpu);
    stream = next;
  }

  int gpu = current_gpu();
  CUstream_st* stream = nullptr;
};

inline bool is_aligned(const void* address, int64_t bytes) { return reinterpret_cast<uintptr_t>(address) % bytes == 0; }

inline double load_float(const std::byte* array, int64_t index, ElementType type) {
  uint64_t bits = 0;
  std::memcpy(&bits, array + index * byte_width(type), byte_width(type));
  return decode_float(bits, type);
}

inline void store_float(double value, std::byte* array, int64_t index, ElementType type) {
  const uint64_t bits = encode_float(value, type);
  std::memcpy(array + index * byte_width(type), &bits, byte_width(type));
}

// As a tensor core reads an f32.
inline double cut_to_tf32(double value) { return std::bit_cast<double>(std::bit_cast<uint64_t>(value) >> 42 << 42); }

}  // namespace stretto::test_gpu
