// Turns C++ functions that throw into the entries of PJRT's table.
#pragma once

#include <new>

#include "pjrt/abi.h"
#include "pjrt/slots.h"

namespace stretto::pjrt {

using Entry = Failure* (*)(void* args);

namespace detail {

template <typename Args>
Args& arguments_for(void (*)(Args&));
template <typename Result, typename Lambda, typename Object>
Object& object_for(Result (Lambda::*)(Object&) const);

template <typename Object, typename Result>
struct Query : Header {
  Object* object;
  Result result;
};

template <typename Lambda>
using ObjectOf = std::remove_reference_t<decltype(object_for(&Lambda::operator()))>;

template <typename Lambda>
void answer(Query<ObjectOf<Lambda>, std::invoke_result_t<Lambda, ObjectOf<Lambda>&>>& args) {
  new (&args.result) auto(Lambda()(*args.object));
}

template <typename Lambda>
void act(Query<ObjectOf<Lambda>, char>& args) {
  if (args.object != nullptr) Lambda()(*args.object);
}

}  // namespace detail

// For `void function(Args&)`.
template <auto kFunction>
Failure* entry(void* args) noexcept {
  try {
    kFunction(*static_cast<std::remove_reference_t<decltype(detail::arguments_for(kFunction))>*>(args));
    return nullptr;
  } catch (const std::exception&) {
    return new Failure(current_error());
  }
}

// For the many functions whose arguments are one object and then, perhaps, their answer. `Lambda` takes the object
// and returns the answer.
template <typename Lambda>
Entry entry_on(Lambda /*lambda*/) {
  if constexpr (std::is_void_v<std::invoke_result_t<Lambda, detail::ObjectOf<Lambda>&>>) {
    return entry<detail::act<Lambda>>;
  } else {
    return entry<detail::answer<Lambda>>;
  }
}

template <typename Object>
Entry destroyer() {
  return entry_on([](Object& object) { delete &object; });
}

struct ApiTable {
  Entry& operator[](Slot slot) { return entries[static_cast<int>(slot)]; }
  void add(Extension& extension) {
    extension.next = static_cast<Extension*>(header.extensions);
    header.extensions = &extension;
  }

  Header header = {sizeof(ApiTable)};
  Header version_header = {sizeof(Header) + 2 * sizeof(int)};
  int major_version = 0, minor_version = 112;
  Entry entries[static_cast<int>(Slot::kCount)] = {};
};

// Each is defined in the file of its name.
void add_errors_and_events(ApiTable& api);
void add_client(ApiTable& api);
void add_buffer(ApiTable& api);
void add_program(ApiTable& api);
void add_program_queries(ApiTable& api);
void add_execution(ApiTable& api);
void add_transfers(ApiTable& api);
void add_cross_host_transfers(ApiTable& api);
void add_gpu_views(ApiTable& api);
void add_layouts(ApiTable& api);
void add_profiler(ApiTable& api);

}  // namespace stretto::pjrt
