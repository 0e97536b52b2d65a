#include "comm/network/ucx_worker.h"

#include <chrono>
#include <cstdlib>
#include <cstring>

#include "comm/network/ucx_library.h"

namespace stretto::network {
namespace {

constexpr unsigned kFrameId = 0;
constexpr auto kClosingTime = std::chrono::seconds(1);

ucs_status_t on_frame(void* observer, const void* header_bytes, size_t header_size, void* data, size_t size,
                      const ucp_am_recv_param_t* details) {
  if (header_size != sizeof(FrameHeader) || (details->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV) != 0) return UCS_OK;
  FrameHeader header;
  std::memcpy(&header, header_bytes, sizeof header);
  static_cast<UcxWorker::Observer*>(observer)->frame_arrived(header, {static_cast<const std::byte*>(data), size});
  return UCS_OK;
}

}  // namespace

UcxContext make_ucx_context(const Interface& interface) {
  ucp_config_t* config = nullptr;
  check_ucx(ucx().ucp_config_read(nullptr, nullptr, &config), "read its settings");
  const std::unique_ptr<ucp_config_t, void (*)(ucp_config_t*)> owner(config, ucx().ucp_config_release);
  const auto set = [&](const char* name, const std::string& value) {
    check_ucx(ucx().ucp_config_modify(config, name, value.c_str()), "change its settings");
  };
  const std::string rdma_port = rdma_port_of(interface);
  set("NET_DEVICES", rdma_port.empty() ? interface.name : rdma_port + "," + interface.name);
  if (rdma_port.empty() || std::getenv("UCX_TLS") == nullptr) set("TLS", rdma_port.empty() ? "tcp" : "rc,tcp");
  // A rendezvous halves the rate when the two sides are out of step, and one rail keeps frames in order.
  set("RNDV_THRESH", "inf");
  set("MAX_EAGER_RAILS", "1");
  // UCX 1.13 aborts if a peer dies during a zero-copy send over TCP.
  if (rdma_port.empty()) set("ZCOPY_THRESH", "inf");

  const ucp_params_t parameters = {.field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_MT_WORKERS_SHARED,
                                   .features = UCP_FEATURE_AM | UCP_FEATURE_WAKEUP,
                                   .mt_workers_shared = 1};
  ucp_context* context = nullptr;
  check_ucx(ucx().ucp_init_version(UCP_API_MAJOR, UCP_API_MINOR, &parameters, config, &context),
            ("use the interface " + interface.name).c_str());
  return {context, ucx().ucp_cleanup};
}

Registration register_memory(const UcxContext& context, std::span<std::byte> memory) {
  if (memory.empty()) return nullptr;
  const ucp_mem_map_params_t parameters = {
      .field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH,
      .address = memory.data(),
      .length = memory.size()};
  ucp_mem* handle = nullptr;
  check_ucx(ucx().ucp_mem_map(context.get(), &parameters, &handle), "register memory (see ulimit -l)");
  return {handle, [context](ucp_mem* registered) { ucx().ucp_mem_unmap(context.get(), registered); }};
}

UcxWorker::UcxWorker(UcxContext context, int process_count, Observer& observer)
    : context_(std::move(context)), observer_(observer) {
  for (int peer = 0; peer < process_count; ++peer) connections_.push_back({this, peer});
  // Versions of UCX name these differently in `ucp_config_modify`, and alike here.
  ScopedEnvironment environment;
  environment.set("UCX_TCP_TX_SEG_SIZE", std::to_string(kSegmentBytes));
  environment.set("UCX_TCP_RX_SEG_SIZE", std::to_string(kSegmentBytes));
  environment.set("UCX_TCP_CONN_NB", "yes");  // A host that does not answer must not hold up the others.
  const ucp_worker_params_t parameters = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                          .thread_mode = UCS_THREAD_MODE_SERIALIZED};
  ucp_worker* worker = nullptr;
  check_ucx(ucx().ucp_worker_create(context_.get(), &parameters, &worker), "listen");
  worker_ = {worker, ucx().ucp_worker_destroy};
  check_ucx(ucx().ucp_worker_get_efd(worker, &descriptor_), "wait for events");
  const ucp_am_handler_param_t handler = {.field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID |
                                                        UCP_AM_HANDLER_PARAM_FIELD_FLAGS |
                                                        UCP_AM_HANDLER_PARAM_FIELD_CB | UCP_AM_HANDLER_PARAM_FIELD_ARG,
                                          .id = kFrameId,
                                          .flags = UCP_AM_FLAG_WHOLE_MSG,
                                          .cb = on_frame,
                                          .arg = &observer};
  check_ucx(ucx().ucp_worker_set_am_recv_handler(worker, &handler), "receive");
}

UcxWorker::~UcxWorker() {
  for (const Connection& connection : connections_) disconnect(connection.peer);
  while (progress()) {
  }
}

std::string UcxWorker::address() const {
  ucp_address_t* bytes = nullptr;
  size_t size = 0;
  check_ucx(ucx().ucp_worker_get_address(worker_.get(), &bytes, &size), "give its address");
  std::string copy(reinterpret_cast<const char*>(bytes), size);
  ucx().ucp_worker_release_address(worker_.get(), bytes);
  return copy;
}

void UcxWorker::connect(int peer, const std::string& address) {
  const auto on_failure = [](void* data, ucp_ep* /*endpoint*/, ucs_status_t status) {
    const Connection& connection = *static_cast<Connection*>(data);
    if (connection.endpoint == nullptr) return;
    connection.worker->observer_.connection_failed(connection.peer, ucx().ucs_status_string(status));
  };
  const ucp_ep_params_t parameters = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS |
                                                    UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                                                    UCP_EP_PARAM_FIELD_ERR_HANDLER,
                                      .address = reinterpret_cast<const ucp_address_t*>(address.data()),
                                      .err_mode = UCP_ERR_HANDLING_MODE_PEER,
                                      .err_handler = {on_failure, &connections_[peer]}};
  const ucs_status_t status = ucx().ucp_ep_create(worker_.get(), &parameters, &connections_[peer].endpoint);
  if (status != UCS_OK) observer_.connection_failed(peer, ucx().ucs_status_string(status));
}

void UcxWorker::disconnect(int peer) {
  ucp_ep* endpoint = std::exchange(connections_[peer].endpoint, nullptr);
  if (endpoint == nullptr) return;
  const ucp_request_param_t parameters = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS, .flags = UCP_EP_CLOSE_FLAG_FORCE};
  void* request = ucx().ucp_ep_close_nbx(endpoint, &parameters);
  if (!UCS_PTR_IS_PTR(request)) return;
  // Until it is closed, an adapter may still read the frame that is out.
  const auto deadline = std::chrono::steady_clock::now() + kClosingTime;
  while (ucx().ucp_request_check_status(request) == UCS_INPROGRESS && std::chrono::steady_clock::now() < deadline)
    progress();
  ucx().ucp_request_free(request);
}

void UcxWorker::send(int peer, const FrameHeader& header, std::span<const std::byte> payload, ucp_mem* registration) {
  const auto on_sent = [](void* request, ucs_status_t status, void* data) {
    if (request != nullptr) ucx().ucp_request_free(request);
    const Connection& connection = *static_cast<Connection*>(data);
    if (connection.endpoint == nullptr) return;
    Observer& observer = connection.worker->observer_;
    if (status == UCS_OK) return observer.frame_sent(connection.peer);
    observer.connection_failed(connection.peer, ucx().ucs_status_string(status));
  };
  Connection& connection = connections_[peer];
  if (connection.endpoint == nullptr) return;
  ucp_request_param_t parameters = {
      .op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA | UCP_OP_ATTR_FIELD_FLAGS,
      .flags = UCP_AM_SEND_FLAG_EAGER,
      .cb = {.send = on_sent},
      .user_data = &connection,
      .memh = registration};
  if (registration != nullptr) parameters.op_attr_mask |= UCP_OP_ATTR_FIELD_MEMH;
  void* request = ucx().ucp_am_send_nbx(connection.endpoint, kFrameId, &header, sizeof header, payload.data(),
                                        payload.size(), &parameters);
  if (!UCS_PTR_IS_PTR(request)) on_sent(nullptr, UCS_PTR_STATUS(request), &connection);
}

bool UcxWorker::progress() { return ucx().ucp_worker_progress(worker_.get()) != 0; }

bool UcxWorker::arm() {
  const ucs_status_t status = ucx().ucp_worker_arm(worker_.get());
  if (status == UCS_OK || status == UCS_ERR_BUSY) return status == UCS_OK;
  // No arrival would wake the thread again.
  for (const Connection& connection : connections_) {
    if (connection.endpoint != nullptr) observer_.connection_failed(connection.peer, ucx().ucs_status_string(status));
  }
  return false;
}

}  // namespace stretto::network
