#include "cuda/libraries/cudnn_descriptor.h"

#include "base/error.h"
#include "cuda/libraries/loading.h"

namespace stretto::cuda::cudnn {

const Functions& functions() {
  static const Functions table = [library = load_cudnn(), release = "cuDNN 9"] {
    return Functions{STRETTO_CUDNN_FUNCTIONS(STRETTO_TABLE_VALUE)};
  }();
  return table;
}

void check(Status status, const char* action) {
  if (status == Status::kSuccess) return;
  char reason[512] = {};
  functions().cudnnGetLastErrorString(reason, sizeof reason - 1);
  fail(status == Status::kDeviceAllocationFailed ? ErrorCode::kResourceExhausted : ErrorCode::kInternal,
       "cuDNN could not {}: {} {}", action, functions().cudnnGetErrorString(status), std::string_view(reason));
}

Descriptor::Descriptor(Kind kind) {
  void* handle = nullptr;
  check(functions().cudnnBackendCreateDescriptor(kind, &handle), "make a descriptor");
  handle_.reset(handle, functions().cudnnBackendDestroyDescriptor);
}

Descriptor& Descriptor::set(Attribute attribute, ValueType type, int64_t count, const void* values) {
  check(functions().cudnnBackendSetAttribute(get(), attribute, type, count, values), "set an attribute");
  return *this;
}

Descriptor& Descriptor::set(Attribute attribute, const std::vector<int64_t>& numbers) {
  return set(attribute, ValueType::kInt64, std::ssize(numbers), numbers.data());
}

Descriptor& Descriptor::set(Attribute attribute, const Descriptor& other) {
  kept_.push_back(other);
  return set(attribute, ValueType::kDescriptor, other.get());
}

Descriptor Descriptor::finalized() const {
  check(try_to_finalize(), "finalise a descriptor");
  return *this;
}

int64_t Descriptor::query(Attribute attribute, ValueType type, int64_t most, void* values) const {
  int64_t count = 0;
  check(functions().cudnnBackendGetAttribute(get(), attribute, type, most, &count, values), "give an attribute");
  return count;
}

std::vector<Descriptor> Descriptor::parts(Attribute attribute, Kind kind, int64_t most) const {
  std::vector<Descriptor> found;
  std::vector<void*> handles;
  for (int64_t i = 0; i < most; ++i) {
    found.emplace_back(kind).kept_ = {*this};
    handles.push_back(found.back().get());
  }
  const int64_t count = most > 0 ? query(attribute, ValueType::kDescriptor, most, handles.data()) : 0;
  found.erase(found.begin() + std::min(count, most), found.end());
  return found;
}

}  // namespace stretto::cuda::cudnn
