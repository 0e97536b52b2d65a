// The key-value store of jax.distributed, which PJRT lends a client while it is created.
#pragma once

#include "comm/network/rendezvous.h"

namespace stretto::pjrt {

struct Failure;

struct StoreCallbacks {
  Failure* (*get)(void* args);
  void* get_data;
  Failure* (*put)(void* args);
  void* put_data;
};

class CoordinatorStore final : public network::KeyValueStore {
 public:
  explicit CoordinatorStore(const StoreCallbacks& callbacks) : callbacks_(callbacks) {}

  void put(const std::string& key, const std::string& value) override;
  std::string get(const std::string& key) override;

 private:
  StoreCallbacks callbacks_;
};

}  // namespace stretto::pjrt
