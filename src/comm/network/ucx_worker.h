// The few calls of UCX that the transport makes, with its settings.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "comm/network/frame.h"
#include "comm/network/interface.h"

struct ucp_context;
struct ucp_ep;
struct ucp_mem;
struct ucp_worker;

namespace stretto::network {

// UCX on one interface. Any thread may use it.
using UcxContext = std::shared_ptr<ucp_context>;
UcxContext make_ucx_context(const Interface& interface);

// Memory that an adapter may use as it is, for as long as this lives.
using Registration = std::shared_ptr<ucp_mem>;
Registration register_memory(const UcxContext& context, std::span<std::byte> memory);

// Listens from its construction on. One thread at a time may use it.
class UcxWorker {
 public:
  // Called inside the worker's functions, which it must not call in turn.
  class Observer {
   public:
    virtual ~Observer() = default;
    virtual void frame_arrived(const FrameHeader& header, std::span<const std::byte> payload) noexcept = 0;
    virtual void frame_sent(int peer) noexcept = 0;
    virtual void connection_failed(int peer, std::string_view cause) noexcept = 0;
  };

  UcxWorker(UcxContext context, int process_count, Observer& observer);
  UcxWorker(const UcxWorker&) = delete;
  UcxWorker& operator=(const UcxWorker&) = delete;
  ~UcxWorker();

  std::string address() const;
  void connect(int peer, const std::string& address);
  // Drops the frame that is out, if any, and reports nothing more of the connection.
  void disconnect(int peer);

  // Both stay valid until `frame_sent`. `registration` is null, or covers the payload.
  void send(int peer, const FrameHeader& header, std::span<const std::byte> payload, ucp_mem* registration);

  // Whether anything happened.
  bool progress();
  // True if `descriptor` will become readable when there is more to do, and false if there already is.
  bool arm();
  int descriptor() const { return descriptor_; }

 private:
  struct Connection {
    UcxWorker* worker;
    int peer;
    ucp_ep* endpoint = nullptr;
  };

  UcxContext context_;
  Observer& observer_;
  std::vector<Connection> connections_;
  std::shared_ptr<ucp_worker> worker_;
  int descriptor_ = -1;
};

}  // namespace stretto::network
