// cuDNN's one kind of object: it is given attributes, is finalised, and can then be asked for others.
#pragma once

#include <memory>
#include <vector>

#include "cuda/libraries/cudnn_api.h"

namespace stretto::cuda::cudnn {

// Loads the library.
const Functions& functions();
// Throws unless it is success.
void check(Status status, const char* action);

class Descriptor {
 public:
  explicit Descriptor(Kind kind);

  void* get() const { return handle_.get(); }

  template <typename T>
  Descriptor& set(Attribute attribute, ValueType type, const T& value) {
    return set(attribute, type, 1, &value);
  }
  Descriptor& set(Attribute attribute, ValueType type, int64_t count, const void* values);
  Descriptor& set(Attribute attribute, const std::vector<int64_t>& numbers);
  // It keeps the other alive.
  Descriptor& set(Attribute attribute, const Descriptor& other);

  Status try_to_finalize() const { return functions().cudnnBackendFinalize(get()); }
  Descriptor finalized() const;

  // Returns how many values the attribute has. Where they are descriptors, they fill in ones that the caller has made.
  int64_t query(Attribute attribute, ValueType type, int64_t most, void* values) const;
  // The descriptors that are its values. They keep this one alive.
  std::vector<Descriptor> parts(Attribute attribute, Kind kind, int64_t most) const;

 private:
  std::vector<Descriptor> kept_;
  std::shared_ptr<void> handle_;
};

}  // namespace stretto::cuda::cudnn
