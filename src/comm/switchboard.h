// Tells other processes which programs this one launches, and how they end. The nth launch on a set of devices is
// the same run in every process. Nothing waits for these notices: a message's tag holds the run and the program, so
// processes that disagree cannot receive each other's data, and the notices only turn their wait into an error.
#pragma once

#include <map>

#include "comm/path_log.h"

namespace stretto::comm {

struct RunId {
  uint64_t device_set = 0;
  uint64_t number = 0;

  // A message's tag is the run's prefix plus 42 bits of its own.
  uint64_t tag(uint64_t own) const { return prefix() << kOwnBits | (own & ((uint64_t{1} << kOwnBits) - 1)); }
  bool owns(uint64_t tag) const { return tag >> kOwnBits == prefix(); }
  auto operator<=>(const RunId&) const = default;

 private:
  static constexpr int kOwnBits = 42;
  uint64_t prefix() const { return (device_set + number) % (1 << 20); }
};

class RunListener {
 public:
  virtual ~RunListener() = default;
  // Unless the message names the process at fault, other processes are told that it was this one.
  virtual void fail(const Error& error, bool names_process) = 0;
  // The peer has been waiting there for some time.
  virtual void peer_waits(int peer, const Milestone& milestone) = 0;
  // The peer's run is over, after this many collectives with this process.
  virtual void peer_ended(int peer, int64_t collectives) = 0;
};

class Switchboard : public std::enable_shared_from_this<Switchboard> {
 public:
  explicit Switchboard(Transport& transport) : transport_(transport), peers_(transport.process_count()) {}

  void open();
  // Before the transport is destroyed.
  void close();

  RunId number_run(const Wiring& wiring);
  // Tells the neighbours. The listener may be called before this returns.
  void announce(RunId id, const Wiring& wiring, const std::shared_ptr<RunListener>& listener);
  void report_failure(RunId id, int peer, const Error& error, bool names_process);
  void report_wait(RunId id, int peer, const Milestone& milestone);
  void report_end(RunId id, int peer, int64_t collectives);
  // Why the peer can no longer be reached, if so.
  Outcome loss_of(int peer);

 private:
  struct Notice {
    enum class Kind : uint32_t { kLaunch, kFailure, kWait, kEnd };
    Kind kind = Kind::kLaunch;
    int32_t code = 0;
    RunId id;
    uint64_t value = 0;  // the mask of the receiver's devices, or a count of collectives
    Identity identity;
    Milestone milestone;
    char text[912] = {};  // a program's title, or an error's message

    void set_text(std::string_view source);
    std::string get_text() const;
  };
  // All that is kept of a launch, since a peer that lags may yet disagree with it.
  struct Launch {
    Identity identity;
    std::string title;
    std::weak_ptr<RunListener> listener;
  };
  struct Peer {
    Notice inbox;
    std::atomic<int> listens_wanted = 0;
    std::multimap<RunId, Notice> early;  // of runs not yet launched here
    std::map<RunId, uint64_t> unheard;   // runs launched here that it has not mentioned, with their device masks
    Outcome loss;
  };
  // What is to be done once the lock is released.
  using Actions = std::vector<std::function<void()>>;

  void listen(int peer);
  void note_loss(int peer, const std::exception_ptr& failure);
  void take_in(int peer, const Notice& notice);
  void act_on(int peer, const Notice& notice, const Launch& launch, Actions& actions);
  void check_order(int peer, RunId own, const Notice& theirs, Actions& actions);
  void post(int peer, const Notice& notice);

  Transport& transport_;
  std::atomic<bool> is_closed_ = false;
  std::mutex mutex_;
  std::deque<Peer> peers_;
  std::map<uint64_t, uint64_t> counts_;  // of launches, by device set
  std::map<RunId, Launch> launches_;
  // Once processes have launched in different orders, their counts no longer agree.
  Outcome disorder_;
};

}  // namespace stretto::comm
