#include "comm/memory_network.h"

#include <atomic>
#include <condition_variable>
#include <deque>
#include <map>
#include <set>
#include <thread>

#include "base/error.h"
#include "random/random.h"

namespace stretto::pretend {
namespace {

using Completion = Transport::Completion;

struct Message {
  uint64_t tag;
  std::span<const std::byte> data;
  Completion completion;
};

struct Receive {
  std::span<std::byte> data;
  Completion completion;
};

struct Link {
  std::deque<Message> sent;
  std::multimap<uint64_t, std::vector<std::byte>> arrived;
  std::multimap<uint64_t, Receive> waiting;
};

// Completions, which run once the lock is released.
struct Endings : std::vector<std::pair<Completion, std::exception_ptr>> {
  ~Endings() {
    for (const auto& [completion, failure] : *this) completion(failure);
  }
};

std::exception_ptr failure_of(ErrorCode code, const std::string& text) {
  return std::make_exception_ptr(Error(code, text));
}

void match(Link& link, uint64_t tag, Endings& endings) {
  const auto message = link.arrived.lower_bound(tag);
  const auto receive = link.waiting.lower_bound(tag);
  if (!link.arrived.contains(tag) || !link.waiting.contains(tag)) return;
  const bool fits = message->second.size() == receive->second.data.size();
  if (fits) std::ranges::copy(message->second, receive->second.data.begin());
  endings.emplace_back(std::move(receive->second.completion),
                       fits ? nullptr : failure_of(ErrorCode::kInternal, "the lengths differ"));
  link.arrived.erase(message);
  link.waiting.erase(receive);
}

}  // namespace

struct MemoryNetwork::State {
  int processes;
  int64_t arena_bytes;
  std::atomic<int64_t> allocated = 0;
  std::mutex mutex;
  std::condition_variable changed;
  std::map<std::pair<int, int>, Link> links;  // by sender and receiver
  std::set<int> lost;
  bool is_closing = false;
  std::thread thread;

  // Fails the waiting sends of a link, its waiting receives, or both.
  static void drop(Link& link, bool sends, bool receives, const std::function<bool(uint64_t)>& test, ErrorCode code,
                   const std::string& text, Endings& endings) {
    const auto ends = [&](uint64_t tag, const Completion& completion) {
      if (test(tag)) endings.emplace_back(completion, failure_of(code, text));
      return test(tag);
    };
    if (sends) std::erase_if(link.sent, [&](const Message& message) { return ends(message.tag, message.completion); });
    if (receives)
      std::erase_if(link.waiting, [&](const auto& entry) { return ends(entry.first, entry.second.completion); });
  }

  void drop_lost(Endings& endings) {
    for (int process : lost) {
      for (auto& [ends, link] : links) {
        if (ends.first != process && ends.second != process) continue;
        drop(
            link, true, true, [](uint64_t) { return true; }, ErrorCode::kUnavailable,
            fmt::format("lost process {}", process), endings);
      }
    }
  }

  void deliver() {
    for (random::Random random(1);;) {
      Endings endings;
      std::vector<Link*> busy;
      std::unique_lock lock(mutex);
      changed.wait(lock, [&] {
        for (auto& [ends, link] : links) {
          if (!link.sent.empty()) busy.push_back(&link);
        }
        return is_closing || !busy.empty();
      });
      if (busy.empty()) return;
      Link& link = *random.one_of(busy);
      const Message message = std::move(link.sent.front());
      link.sent.pop_front();
      link.arrived.emplace(message.tag, std::vector(message.data.begin(), message.data.end()));
      endings.emplace_back(message.completion, nullptr);
      match(link, message.tag, endings);
    }
  }
};

namespace {

class Buffer final : public NetworkBuffer {
 public:
  Buffer(MemoryNetwork::State& network, int64_t bytes)
      : network_(network),
        data_(bytes, std::byte{0xee}),
        is_in_arena_((network.allocated += bytes) <= network.arena_bytes) {}
  ~Buffer() override { network_.allocated -= std::ssize(data_); }

  std::span<std::byte> bytes() const override { return data_; }
  bool is_in_arena() const override { return is_in_arena_; }

 private:
  MemoryNetwork::State& network_;
  mutable std::vector<std::byte> data_;
  bool is_in_arena_;
};

class End final : public Transport {
 public:
  End(MemoryNetwork::State& network, int process) : network_(network), process_(process) {}

  int process() const override { return process_; }
  int process_count() const override { return network_.processes; }
  std::unique_ptr<NetworkBuffer> allocate(int64_t bytes) override { return std::make_unique<Buffer>(network_, bytes); }

  void send(int peer, uint64_t tag, std::span<const std::byte> data, Completion completion) override {
    Endings endings;
    const std::lock_guard lock(network_.mutex);
    network_.links[{process_, peer}].sent.push_back({tag, data, std::move(completion)});
    network_.drop_lost(endings);
    network_.changed.notify_one();
  }

  void receive(int peer, uint64_t tag, std::span<std::byte> data, Completion completion) override {
    Endings endings;
    const std::lock_guard lock(network_.mutex);
    Link& link = network_.links[{peer, process_}];
    link.waiting.emplace(tag, Receive{data, std::move(completion)});
    match(link, tag, endings);
    network_.drop_lost(endings);
  }

  void cancel(const std::function<bool(uint64_t)>& test) override {
    Endings endings;
    const std::lock_guard lock(network_.mutex);
    for (auto& [ends, link] : network_.links) {
      MemoryNetwork::State::drop(link, ends.first == process_, ends.second == process_, test, ErrorCode::kCancelled,
                                 "cancelled", endings);
    }
  }

 private:
  MemoryNetwork::State& network_;
  int process_;
};

}  // namespace

MemoryNetwork::MemoryNetwork(int processes, int64_t arena_bytes) : state_(new State{processes, arena_bytes}) {
  for (int process = 0; process < processes; ++process) transports_.push_back(std::make_shared<End>(*state_, process));
  state_->thread = std::thread([this] { state_->deliver(); });
}

MemoryNetwork::~MemoryNetwork() {
  std::unique_lock lock(state_->mutex);
  state_->is_closing = true;
  state_->changed.notify_one();
  lock.unlock();
  state_->thread.join();
}

void MemoryNetwork::lose(int process) {
  Endings endings;
  const std::lock_guard lock(state_->mutex);
  state_->lost.insert(process);
  state_->drop_lost(endings);
}

int64_t MemoryNetwork::bytes_allocated() const { return state_->allocated; }

}  // namespace stretto::pretend
