// How the processes of a job tell each other things before they are connected.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/text_proto.h"

namespace stretto::network {

// What the job's launcher provides. A key is written once.
class KeyValueStore {
 public:
  virtual ~KeyValueStore() = default;
  virtual void put(const std::string& key, const std::string& value) = 0;
  // Waits for the key, and throws if it does not come.
  virtual std::string get(const std::string& key) = 0;
};

class Rendezvous {
 public:
  // `name` sets this meeting apart from earlier ones in the same store.
  Rendezvous(KeyValueStore& store, std::string name, int process, int process_count)
      : store_(store), name_(std::move(name)), process_(process), process_count_(process_count) {}

  // Each process's record. If `write` throws in any process, this throws in all, so that none is left waiting.
  std::vector<TextProto> exchange(const std::function<void(TextProto& record)>& write);

 private:
  std::string gather(const std::string& prefix, const std::string& own);

  KeyValueStore& store_;
  std::string name_;
  int process_, process_count_;
  int round_ = 0;
};

}  // namespace stretto::network
