// UCX, loaded when a job of several processes first needs it. A single process never loads it.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include <ucp/api/ucp.h>

namespace stretto::network {

// clang-format off
#define STRETTO_UCX_FUNCTIONS(X) \
  X(ucp_am_send_nbx) X(ucp_cleanup) X(ucp_config_modify) X(ucp_config_read) X(ucp_config_release) \
  X(ucp_ep_close_nbx) X(ucp_ep_create) X(ucp_get_version_string) X(ucp_init_version) X(ucp_mem_map) \
  X(ucp_mem_unmap) X(ucp_request_check_status) X(ucp_request_free) X(ucp_worker_arm) X(ucp_worker_create) \
  X(ucp_worker_destroy) X(ucp_worker_get_address) X(ucp_worker_get_efd) X(ucp_worker_progress) \
  X(ucp_worker_release_address) X(ucp_worker_set_am_recv_handler) X(ucs_status_string)
// clang-format on

struct UcxLibrary {
#define STRETTO_POINTER(name) decltype(&::name) name;
  STRETTO_UCX_FUNCTIONS(STRETTO_POINTER)
#undef STRETTO_POINTER
};

// The copy that the process already has, or else the one in the folder ucx beside this code, or else the system's.
// Throws FAILED_PRECONDITION if there is none.
const UcxLibrary& ucx();

// Throws UNAVAILABLE unless `status` is success.
void check_ucx(ucs_status_t status, const char* action);

// Some of UCX's settings can be given only as environment variables. They are put back afterwards, since child
// processes may use UCX in their own way.
class ScopedEnvironment {
 public:
  ScopedEnvironment() = default;
  ScopedEnvironment(const ScopedEnvironment&) = delete;
  ScopedEnvironment& operator=(const ScopedEnvironment&) = delete;
  ~ScopedEnvironment();

  void set(const char* name, const std::string& value);
  void set_unless_given(const char* name, const std::string& value);

 private:
  std::vector<const char*> added_;
  std::vector<std::pair<const char*, std::string>> replaced_;
};

}  // namespace stretto::network
