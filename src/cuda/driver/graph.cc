#include "cuda/driver/driver.h"
#include "cuda/driver/recovery.h"

namespace stretto::cuda {
namespace {

struct DestroyRecording {
  void operator()(CUgraph_st* graph) const { driver().cuGraphDestroy(graph); }
};
using Recording = std::unique_ptr<CUgraph_st, DestroyRecording>;

// On a stream of its own, since other threads may be using the one that it will run on. The relaxed mode leaves all
// threads free to allocate meanwhile.
Recording record(Gpu& gpu, const Graph::Work& work) {
  const Gpu::SpareStream stream(gpu);
  STRETTO_CALL_DRIVER(cuStreamBeginCapture_v2, stream->handle(), api::CaptureMode::kRelaxed);
  std::exception_ptr failure;
  try {
    work(*stream);
  } catch (...) {
    failure = std::current_exception();
  }
  CUgraph_st* graph = nullptr;
  const api::Status status = driver().cuStreamEndCapture(stream->handle(), &graph);
  Recording recording(graph);
  if (failure) std::rethrow_exception(failure);
  check_status(status, "cuStreamEndCapture");
  return recording;
}

CUgraphExec_st* instantiate(Gpu& gpu, const Recording& recording) {
  CUgraphExec_st* handle = nullptr;
  check_status(retry_with_room(gpu, [&] { return driver().cuGraphInstantiateWithFlags(&handle, recording.get(), 0); }),
               "cuGraphInstantiateWithFlags");
  return handle;
}

}  // namespace

Graph::Graph(Gpu& gpu, const Work& work) : gpu_(gpu) {
  const Gpu::Scope scope(gpu);
  handle_ = instantiate(gpu, record(gpu, work));
}

Graph::~Graph() {
  quietly(gpu_, [&] { driver().cuGraphExecDestroy(handle_); });
}

void Graph::update(const Work& work) {
  const Gpu::Scope scope(gpu_);
  const Recording recording = record(gpu_, work);
  api::GraphUpdateResult result = {};
  const api::Status status = driver().cuGraphExecUpdate_v2(handle_, recording.get(), &result);
  if (status != api::Status::kGraphExecUpdateFailure) return check_status(status, "cuGraphExecUpdate");
  // A library may choose other kernels for other addresses, and an empty copy is left out.
  driver().cuGraphExecDestroy(std::exchange(handle_, instantiate(gpu_, recording)));
}

}  // namespace stretto::cuda
