// The memory layouts of XLA's foreign function interface, version 0.3, which later handlers also accept.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/error.h"

namespace stretto::ffi {

struct Header {
  size_t struct_size = 0;
  void* extensions = nullptr;
};

enum class Stage : int { kInstantiate, kPrepare, kInitialize, kExecute };
constexpr int kStageCount = 4;

struct Buffer {
  Header header = {sizeof(Buffer)};
  int type = 0;  // XLA's number
  void* data = nullptr;
  int64_t rank = 0;
  const int64_t* dims = nullptr;
};

// A call's arguments, or its results.
struct Buffers {
  static constexpr int kBufferKind = 1;

  Header header = {sizeof(Buffers)};
  int64_t size = 0;
  const int* kinds = nullptr;
  Buffer* const* buffers = nullptr;
};

struct Bytes {
  const char* data;
  size_t size;
};

struct Scalar {
  int type;
  const void* value;
};

struct Array {
  int type;
  size_t size;
  const void* data;
};

enum class AttributeKind : int { kArray = 1, kDictionary, kScalar, kString };

// Sorted by name. Each value is an Array, a Dictionary, a Scalar or Bytes.
struct Dictionary {
  Header header = {sizeof(Dictionary)};
  int64_t size = 0;
  const AttributeKind* kinds = nullptr;
  const Bytes* const* names = nullptr;
  const void* const* values = nullptr;
};

// Opaque to handlers, as an Error is.
struct Context;
struct Future;

struct CallFrame {
  // Some handlers demand exactly the size that leaves `future` out.
  Header header = {offsetof(CallFrame, future)};
  const void* api = nullptr;
  Context* context = nullptr;
  Stage stage = Stage::kExecute;
  Buffers arguments, results;
  Dictionary attributes;
  Future* future = nullptr;  // set by a handler that finishes later
};

using Handler = Error* (*)(CallFrame* frame);

}  // namespace stretto::ffi
