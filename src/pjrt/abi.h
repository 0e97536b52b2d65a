// The memory layouts that all of PJRT's C interface shares, version 0.112. Each function's own arguments are declared
// beside it, as far as the last field that it uses. Objects that the interface keeps opaque are Stretto's own types.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "ir/element_type.h"
#include "runtime/event.h"

namespace stretto::pjrt {

struct Header {
  size_t struct_size = 0;
  void* extensions = nullptr;
};

template <typename T>
struct List {
  const T* data = nullptr;
  size_t size = 0;

  const T* begin() const { return data; }
  const T* end() const { return data + size; }
};

template <typename Range>
auto list_of(const Range& range) {
  return List<std::remove_cvref_t<decltype(*std::data(range))>>{std::data(range), std::size(range)};
}

using Text = List<char>;
inline Text text_of(std::string_view text) { return {text.data(), text.size()}; }
inline std::string_view view_of(Text text) { return {text.data, text.size}; }

// Bytes that the caller frees.
struct OwnedText {
  explicit OwnedText(std::string bytes) : owner(new std::string(std::move(bytes))) { text = text_of(*owner); }

  Text text;
  std::string* owner;
  void (*deleter)(std::string*) = [](std::string* owned) { delete owned; };
};

// Texts, as parallel arrays.
struct Texts {
  size_t count;
  const char* const* starts;
  const size_t* sizes;
};

struct NamedValue {
  enum Kind : int { kString, kInteger, kIntegers, kFloat, kBool };

  Header header = {sizeof(NamedValue)};
  Text name;
  Kind kind = kString;
  union {
    const int64_t* integers;
    const char* text;
    int64_t integer;
    float number;
  } value = {};
  size_t count = 1;
};

struct Extension {
  enum Kind : int {
    kProfiler = 1,
    kStreams = 3,
    kLayouts = 4,
    kCrossHostTransfers = 12,
    kShardings = 19,
    kStretto = 0x53545254
  };

  size_t struct_size;
  Kind kind;
  Extension* next = nullptr;
};

// PJRT numbers types in its own way.
ElementType element_type_of(int pjrt_number);
int pjrt_number_of(ElementType type);

// What functions return: null for success. The caller frees it.
struct Failure {
  explicit Failure(Error cause);

  const void* functions;
  Error error;
};

inline Failure* failure_of(const Outcome& outcome) { return outcome ? new Failure(*outcome) : nullptr; }

// The caller frees it. A null `event` stands for one that succeeded.
struct EventHandle;
EventHandle* handle_of(std::shared_ptr<Event> event);

}  // namespace stretto::pjrt
