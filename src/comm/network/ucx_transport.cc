#include "comm/network/ucx_transport.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstring>
#include <thread>

#include <dlfcn.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/log.h"
#include "comm/network/arena.h"
#include "comm/network/outbox.h"
#include "comm/network/ucx_library.h"
#include "runtime/event.h"
#include "runtime/process_generation.h"

namespace stretto::network {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

// Writing this much to a socket takes the caller about as long as waking the thread does.
constexpr int64_t kDirectBytes = 64 << 10;

std::exception_ptr failure_of(ErrorCode code, const std::string& message) {
  return std::make_exception_ptr(Error(code, message));
}

void run_all(Deferred& deferred) {
  for (const auto& call : std::exchange(deferred, {})) {
    try {
      call();
    } catch (const std::exception& error) {
      warn("a transfer's completion failed: {}", error.what());
    }
  }
}

struct Peer {
  Peer(int number, const TransportSettings& settings)
      : number(number), inbox(number), outbox(settings.job, settings.process) {}

  int number;
  Inbox inbox;
  Outbox outbox;
  // The rest is guarded by the worker's mutex.
  Clock::time_point last_heard;
  bool has_left = false;
  std::string fault;  // why it is about to be, or has been, given up
  bool is_lost = false;
};

class Engine final : public UcxTransport, UcxWorker::Observer {
 public:
  explicit Engine(TransportSettings settings)
      : settings_(std::move(settings)), beat_(std::min(1.0, settings_.timeout_seconds / 8)) {
    wait_until_running(settings_.interface);
    const UcxContext context = make_ucx_context(settings_.interface);
    arena_ = std::make_shared<Arena>(context, settings_.arena_bytes, settings_.arena);
    worker_ = std::make_unique<UcxWorker>(context, process_count(), static_cast<Observer&>(*this));
    for (int number = 0; number < process_count(); ++number) {
      if (number != process()) peers_.emplace_back(number, settings_);
    }
    wake_ = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (wake_ < 0) fail(ErrorCode::kResourceExhausted, "cannot make an eventfd: {}", std::strerror(errno));
  }
  ~Engine() override { close(wake_); }

  int process() const override { return settings_.process; }
  int process_count() const override { return static_cast<int>(settings_.hosts.size()); }
  std::string address() const override { return worker_->address(); }
  std::unique_ptr<NetworkBuffer> allocate(int64_t bytes) override { return arena_->allocate(bytes); }
  bool is_forked() const { return generation_ != process_generation(); }

  void connect(const std::vector<std::string>& addresses) override {
    for (Peer& peer : peers_) worker_->connect(peer.number, addresses.at(peer.number));
    last_beat_ = Clock::now();
    for (Peer& peer : peers_) peer.last_heard = last_beat_;
    thread_ = std::thread([this] { serve(); });
    is_connected_ = true;
  }

  void send(int peer, uint64_t tag, std::span<const std::byte> data, Completion completion) override {
    if (is_forked()) return completion(fork_failure());
    Deferred deferred;
    peer_numbered(peer).outbox.send(tag, data, std::move(completion), deferred);
    if (std::ssize(data) > kDirectBytes || !send_directly(peer_numbered(peer), deferred)) wake();
    run_all(deferred);
  }

  void receive(int peer, uint64_t tag, std::span<std::byte> data, Completion completion) override {
    if (is_forked()) return completion(fork_failure());
    Deferred deferred;
    peer_numbered(peer).inbox.receive(tag, data, std::move(completion), deferred);
    run_all(deferred);
  }

  void cancel(const std::function<bool(uint64_t)>& test) override {
    if (is_forked()) return;
    const std::exception_ptr failure = failure_of(ErrorCode::kCancelled, "the transfer was cancelled");
    Deferred deferred;
    for (Peer& peer : peers_) {
      peer.inbox.cancel(test, failure, deferred);
      peer.outbox.cancel(test, failure, deferred);
    }
    wake();
    run_all(deferred);
  }

  void leave(const std::string& reason) override {
    if (is_forked()) return;
    std::call_once(left_, [&] {
      const std::exception_ptr failure = failure_of(ErrorCode::kUnavailable, "this process has left its job");
      for (Peer& peer : peers_) peer.outbox.say_goodbye(reason, failure);
      wake();
      if (thread_.joinable()) thread_.join();
      Deferred deferred;
      {
        const std::lock_guard lock(worker_mutex_);
        worker_.reset();
        deferred.swap(deferred_);
        for (Peer& peer : peers_) close_boxes(peer, failure, deferred);
      }
      run_all(deferred);
    });
  }

  bool is_own_thread() const { return thread_id_ == std::this_thread::get_id(); }

 private:
  static std::exception_ptr fork_failure() {
    return failure_of(ErrorCode::kFailedPrecondition, "a forked process is no member of its parent's job");
  }

  static void close_boxes(Peer& peer, const std::exception_ptr& failure, Deferred& deferred) {
    peer.inbox.close(failure, deferred);
    peer.outbox.close(failure, deferred);
  }

  Peer& peer_numbered(int number) {
    STRETTO_CHECK(number >= 0 && number < process_count() && number != process());
    return peers_[number - (number > process() ? 1 : 0)];
  }

  std::string name_of(const Peer& peer) const {
    return fmt::format("process {} ({})", peer.number, settings_.hosts[peer.number]);
  }

  void wake() const { eventfd_write(wake_, 1); }

  bool send_frame(Peer& peer) {
    const Frame* frame = peer.fault.empty() ? peer.outbox.take_frame() : nullptr;
    if (frame == nullptr) return false;
    worker_->send(peer.number, frame->header, frame->payload, arena_->registration_of(frame->payload));
    return true;
  }

  // True if that leaves nothing for the thread to do.
  bool send_directly(Peer& peer, Deferred& deferred) {
    if (!is_connected_) return false;
    const std::unique_lock lock(worker_mutex_, std::try_to_lock);
    if (!lock || worker_ == nullptr || !peer.outbox.holds_one_message()) return false;
    send_frame(peer);
    std::ranges::move(std::exchange(deferred_, {}), std::back_inserter(deferred));
    return peer.outbox.is_idle();
  }

  void frame_sent(int peer) noexcept override { peer_numbered(peer).outbox.frame_sent(deferred_); }

  void connection_failed(int number, std::string_view cause) noexcept override {
    Peer& peer = peer_numbered(number);
    if (peer.fault.empty()) peer.fault = fmt::format("its connection failed (UCX: {})", cause);
  }

  void frame_arrived(const FrameHeader& header, std::span<const std::byte> payload) noexcept override {
    if (header.job != settings_.job || header.sender >= settings_.hosts.size() || header.sender == process()) return;
    Peer& peer = peer_numbered(static_cast<int>(header.sender));
    if (peer.is_lost) return;
    peer.last_heard = Clock::now();
    try {
      take_in(peer, header, payload);
    } catch (const std::exception& error) {
      if (peer.fault.empty()) peer.fault = error.what();
      peer.inbox.close(loss_of(peer), deferred_);
    }
  }

  void take_in(Peer& peer, const FrameHeader& header, std::span<const std::byte> payload) {
    const std::string_view text(reinterpret_cast<const char*>(payload.data()), payload.size());
    switch (header.kind) {
      case FrameKind::kData:
        return peer.inbox.deliver(header, payload, deferred_);
      case FrameKind::kAbandon:
        return peer.inbox.abandon();
      case FrameKind::kHeartbeat:
        return;
      case FrameKind::kGoodbye:
        return take_goodbye(peer, text);
    }
    fail(ErrorCode::kInternal, "it sent a frame of the unknown kind {}", static_cast<uint32_t>(header.kind));
  }

  // The answer tells the peer that it may close its socket: closing sooner could discard what it has sent.
  void take_goodbye(Peer& peer, std::string_view reason) {
    const std::exception_ptr failure =
        failure_of(ErrorCode::kUnavailable,
                   fmt::format("{} has left the job{}{}", name_of(peer), reason.empty() ? "" : ": ", reason));
    peer.has_left = true;
    peer.inbox.close(failure, deferred_);
    peer.outbox.say_goodbye({}, failure);
    peer.outbox.cancel([](uint64_t) { return true; }, failure, deferred_);
  }

  std::exception_ptr loss_of(const Peer& peer) const {
    return failure_of(ErrorCode::kUnavailable, fmt::format("lost {}: {}", name_of(peer), peer.fault));
  }

  static bool is_gone(Peer& peer) { return peer.is_lost || (peer.has_left && peer.outbox.is_finished()); }

  void beat(Clock::time_point now) {
    // After a stop of this process or machine, the silence is not the peers'.
    const bool was_stopped = now - last_beat_ > Seconds(settings_.timeout_seconds / 2);
    last_beat_ = now;
    for (Peer& peer : peers_) {
      if (is_gone(peer)) continue;
      if (was_stopped) peer.last_heard = now;
      if (peer.outbox.is_idle()) peer.outbox.send_heartbeat();
      if (peer.fault.empty() && now - peer.last_heard > Seconds(settings_.timeout_seconds)) {
        peer.fault = fmt::format("nothing has come from it for {} s (--stretto_peer_timeout_seconds)",
                                 settings_.timeout_seconds);
      }
    }
  }

  // Sends at most one frame to each peer, so that they share the link and receiving keeps up. True if there may be
  // more.
  bool advance() {
    if (const Clock::time_point now = Clock::now(); now - last_beat_ >= beat_) beat(now);
    bool busy = false;
    for (Peer& peer : peers_) busy |= send_frame(peer);
    busy |= worker_->progress();
    for (Peer& peer : peers_) {
      if (peer.fault.empty() || peer.is_lost) continue;
      peer.is_lost = busy = true;
      worker_->disconnect(peer.number);
      close_boxes(peer, loss_of(peer), deferred_);
    }
    return busy;
  }

  void serve() {
    thread_id_ = std::this_thread::get_id();
    pthread_setname_np(pthread_self(), "stretto-network");
    for (bool alone = false; !alone;) {
      Deferred deferred;
      bool idle = false;
      {
        const std::lock_guard lock(worker_mutex_);
        idle = !advance() && deferred_.empty() && worker_->arm();
        deferred.swap(deferred_);
        alone = std::ranges::all_of(peers_, is_gone);
      }
      run_all(deferred);
      if (idle && !alone) sleep();
    }
  }

  void sleep() const {
    pollfd descriptors[] = {{wake_, POLLIN}, {worker_->descriptor(), POLLIN}};
    const Seconds until_beat = std::max<Seconds>(Seconds(0), last_beat_ + beat_ - Clock::now());
    poll(descriptors, 2, static_cast<int>(until_beat.count() * 1e3) + 1);
    eventfd_t count = 0;
    if (descriptors[0].revents != 0) eventfd_read(wake_, &count);
  }

  const TransportSettings settings_;
  const Seconds beat_;
  const uint32_t generation_ = process_generation();
  std::shared_ptr<Arena> arena_;
  std::deque<Peer> peers_;
  int wake_ = -1;
  std::thread thread_;
  std::atomic<std::thread::id> thread_id_;
  std::atomic<bool> is_connected_ = false;
  std::once_flag left_;

  std::mutex worker_mutex_;
  Deferred deferred_;
  Clock::time_point last_beat_;
  std::unique_ptr<UcxWorker> worker_;
};

struct Registry {
  std::mutex mutex;
  std::vector<std::weak_ptr<UcxTransport>> transports;
};

Registry& registry() {
  static auto& only = *new Registry;
  return only;
}

void destroy(Engine* engine) {
  if (engine->is_forked()) return;  // Its thread and its connections are the parent's.
  if (engine->is_own_thread()) return std::thread(destroy, engine).detach();
  engine->leave({});
  delete engine;
}

}  // namespace

std::shared_ptr<UcxTransport> make_ucx_transport(TransportSettings settings) {
  std::shared_ptr<UcxTransport> transport(new Engine(std::move(settings)), destroy);
  // Python need not destroy a client, and the thread must stop before UCX's own exit handlers run.
  [[maybe_unused]] static const int registered = std::atexit([] { leave_all_jobs({}); });
  const std::lock_guard lock(registry().mutex);
  registry().transports.push_back(transport);
  return transport;
}

std::string describe_ucx() {
  Dl_info place;
  const bool is_found = dladdr(reinterpret_cast<void*>(ucx().ucp_get_version_string), &place) != 0;
  return fmt::format("UCX {}, from {}", ucx().ucp_get_version_string(), is_found ? place.dli_fname : "this process");
}

void leave_all_jobs(const std::string& reason) {
  std::unique_lock lock(registry().mutex);
  const auto transports = registry().transports;
  lock.unlock();
  for (const auto& weak : transports) {
    if (const auto transport = weak.lock()) transport->leave(reason);
  }
}

}  // namespace stretto::network
