// The library's one exported symbol.
#include <utility>

#include "base/cancellation.h"
#include "base/flags.h"
#include "cli/calibrate_command.h"
#include "cli/command_line.h"
#include "cli/doctor_command.h"
#include "comm/network/ucx_transport.h"
#include "comm/obligation.h"
#include "pjrt/api_table.h"
#include "pjrt/client.h"
#include "pjrt/custom_partitioning.h"
#include "pjrt/gpu_views.h"
#include "runtime/foreign_call.h"
#include "runtime/interrupts.h"

namespace stretto::pjrt {
namespace {

constexpr std::string_view kSlotNames[] = {
#define STRETTO_NAME(name) #name,
    STRETTO_PJRT_SLOTS(STRETTO_NAME)
#undef STRETTO_NAME
};

[[gnu::noinline]] Failure* refuse(size_t slot) {
  return new Failure({ErrorCode::kUnimplemented, fmt::format("Stretto does not implement PJRT_{}", kSlotNames[slot])});
}

// The caller checks few entries for null, and UNIMPLEMENTED often selects its fallback.
template <size_t... kSlots>
void refuse_all(ApiTable& api, std::index_sequence<kSlots...> /*slots*/) {
  const Entry refusals[] = {[](void*) { return refuse(kSlots); }...};
  std::copy(std::begin(refusals), std::end(refusals), api.entries);
}

void initialize(Header& /*args*/) {}

struct AttributesArgs : Header {
  List<NamedValue> attributes;
};

void plugin_attributes(AttributesArgs& args) {
  // Every JAX writes its programs in this version, so the reader has one form of each operation to know.
  static constexpr int64_t kVersion[] = {1, 15, 0};
  static const NamedValue version = {
      .name = text_of("stablehlo_current_version"), .kind = NamedValue::kIntegers, .value = {kVersion}, .count = 3};
  args.attributes = {&version, 1};
}

// Without a failure, programs that are still queued run first: the other processes count on them.
void leave_job(const char* failure) {
  if (*failure == '\0') Obligation::wait_for_all();
  network::leave_all_jobs(failure);
}

bool is_asked_for_gpus() {
  try {
    return flags_from_environment().uses_gpus();
  } catch (const std::exception&) {
    return false;  // Making the client reports the bad flag.
  }
}

// What the Python package calls, through ctypes.
struct StrettoExtension {
  Extension base = {sizeof(StrettoExtension), Extension::kStretto};
  decltype(&set_foreign_resolver) set_resolver = set_foreign_resolver;
  decltype(&pjrt::set_partitioner) set_partitioner = pjrt::set_partitioner;
  decltype(&ffi::register_state_type) register_type = ffi::register_state_type;
  decltype(&cli::run_command_line) run_command_line = cli::run_command_line;
  bool (*must_hide_from_jaxlib)(const char*) = [](const char* word) { return would_end_jaxlib(word); };
  void (*leave_job)(const char*) = pjrt::leave_job;
  decltype(&cli::set_job_starter) set_job_starter = cli::set_job_starter;
  decltype(&cli::set_jax_check) set_jax_check = cli::set_jax_check;
  bool (*is_asked_for_gpus)() = pjrt::is_asked_for_gpus;
  decltype(&pjrt::hold_addressed) hold_addressed = pjrt::hold_addressed;
  decltype(&pjrt::let_go) let_go = pjrt::let_go;
  decltype(&stretto::watch_interrupts) watch_interrupts = stretto::watch_interrupts;
  void (*cancel_compiles)() = Cancellable::cancel_all;
  void (*cancel_compiles_for_exit)() = Cancellable::cancel_for_exit;
};

ApiTable make_table() {
  ApiTable api;
  refuse_all(api, std::make_index_sequence<std::size(kSlotNames)>());
  api[Slot::Plugin_Initialize] = entry<initialize>;
  api[Slot::Plugin_Attributes] = entry<plugin_attributes>;
  for (auto add : {add_errors_and_events, add_client, add_buffer, add_program, add_program_queries, add_execution,
                   add_transfers, add_cross_host_transfers, add_gpu_views, add_layouts, add_profiler}) {
    add(api);
  }
  static StrettoExtension own;
  api.add(own.base);
  return api;
}

}  // namespace
}  // namespace stretto::pjrt

extern "C" [[gnu::visibility("default")]] const void* GetPjrtApi() {
  static const stretto::pjrt::ApiTable api = stretto::pjrt::make_table();
  return &api;
}
