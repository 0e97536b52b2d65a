#include "pjrt/key_value_store.h"

#include "pjrt/abi.h"

namespace stretto::pjrt {
namespace {

// A process joins when it first uses JAX, which can be long after another does. JAX ends the job if one dies meanwhile.
constexpr int kPatienceMilliseconds = 30 * 60 * 1000;

using MakeFailure = Failure* (*)(ErrorCode code, const char* text, size_t size);

const MakeFailure kMakeFailure = [](ErrorCode code, const char* text, size_t size) {
  return new Failure(Error(code, "JAX's coordinator: " + std::string(text, size)));
};

struct GetArgs : Header {
  Text key;
  int timeout_milliseconds = kPatienceMilliseconds;
  const MakeFailure* make_failure = &kMakeFailure;
  void* data;
  char* value = nullptr;
  size_t size = 0;
  void (*free_value)(char*) = nullptr;
};

struct PutArgs : Header {
  Text key, value;
  const MakeFailure* make_failure = &kMakeFailure;
  void* data;
};

void throw_if_any(Failure* failure) {
  if (const std::unique_ptr<Failure> owner{failure}) throw Error(owner->error);
}

}  // namespace

void CoordinatorStore::put(const std::string& key, const std::string& value) {
  PutArgs args = {{sizeof args}, text_of(key), text_of(value)};
  args.data = callbacks_.put_data;
  throw_if_any(callbacks_.put(&args));
}

std::string CoordinatorStore::get(const std::string& key) {
  GetArgs args = {{sizeof args}, text_of(key)};
  args.data = callbacks_.get_data;
  throw_if_any(callbacks_.get(&args));
  const std::unique_ptr<char, void (*)(char*)> owner(args.value, args.free_value);
  return {args.value, args.size};
}

}  // namespace stretto::pjrt
