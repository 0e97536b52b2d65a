// Streams, events and graphs.
#include <algorithm>
#include <utility>

#include "cuda/test_gpu/driver/machine.h"

namespace stretto::test_gpu {

Status cuStreamCreateWithPriority(CUstream_st** stream, unsigned flags, int) {
  return call(__func__, [&](Machine& machine) {
    require(flags == kStreamNonBlocking, Status::kInvalidValue, "the stream would wait for the default stream");
    *stream = machine.streams.add({machine.gpu(), machine.scheduler.open_queue(machine.gpu())});
  });
}

// Its work still runs.
Status cuStreamDestroy_v2(CUstream_st* stream) {
  return call(__func__, [&](Machine& machine) {
    machine.scheduler.close_queue(machine.streams[stream].queue);
    machine.streams.remove(stream);
  });
}

Status cuStreamSynchronize(CUstream_st* stream) {
  return call(__func__, [&](Machine& machine) { machine.finish(stream); });
}

// An event that was never recorded holds nothing up.
Status cuStreamWaitEvent(CUstream_st* stream, CUevent_st* event, unsigned flags) {
  return call(__func__, [&](Machine& machine) {
    require(flags == 0, Status::kInvalidValue, "the flags must be 0");
    Machine::refuse_in_capture(machine.own_stream(stream));
    if (machine.events[event].moment) machine.scheduler.wait_in(stream->queue, event->moment);
  });
}

Status cuEventCreate(CUevent_st** event, unsigned flags) {
  return call(__func__, [&](Machine& machine) {
    require((flags & ~(kEventBlockingSync | kEventDisableTiming)) == 0, Status::kInvalidValue, "unknown flags");
    *event = machine.events.add({machine.gpu(), (flags & kEventDisableTiming) == 0});
  });
}

Status cuEventDestroy_v2(CUevent_st* event) {
  return call(__func__, [&](Machine& machine) { machine.events.remove(event); });
}

Status cuEventRecord(CUevent_st* event, CUstream_st* stream) {
  return call(__func__, [&](Machine& machine) {
    Machine::refuse_in_capture(machine.own_stream(stream));
    require(machine.events[event].gpu == stream->gpu, kInvalidHandle, "the event belongs to another context");
    event->moment = machine.scheduler.mark(stream->queue);
  });
}

Status cuEventRecordWithFlags(CUevent_st* event, CUstream_st* stream, unsigned flags) {
  if (flags == 0) return cuEventRecord(event, stream);
  return call(__func__, [&](Machine& machine) {
    require(flags == kEventRecordExternal, Status::kInvalidValue, "unknown flags");
    require(machine.own_stream(stream).capture.has_value(), kIllegalState, "the stream is not being captured");
    require(machine.events[event].gpu == stream->gpu, kInvalidHandle, "the event belongs to another context");
    machine.submit(stream, {.kind = "event", .event = event});
  });
}

Status cuEventQuery(CUevent_st* event) {
  return call(__func__, [&](Machine& machine) {
    machine.refuse_in_own_capture();
    const bool is_reached = !machine.events[event].moment || machine.scheduler.poll(*event->moment);
    require(is_reached || !machine.scheduler.fault().empty(), Status::kNotReady, "device not ready");
  });
}

Status cuEventSynchronize(CUevent_st* event) {
  return call(__func__, [&](Machine& machine) {
    machine.refuse_in_own_capture();
    if (const auto moment = machine.events[event].moment) machine.scheduler.wait_for(*moment);
  });
}

Status cuEventElapsedTime(float* milliseconds, CUevent_st* start, CUevent_st* end) {
  return call(__func__, [&](Machine& machine) {
    for (CUevent_st* event : {start, end}) {
      require(machine.events[event].is_timed && event->moment, kInvalidHandle, "the event is untimed or unrecorded");
      require(machine.scheduler.is_known(*event->moment), Status::kNotReady, "the event has not been waited for");
    }
    require(start->gpu == end->gpu, kInvalidHandle, "the events belong to different contexts");
    *milliseconds = static_cast<float>(1e3 * (end->moment->seconds - start->moment->seconds));
  });
}

Status cuStreamBeginCapture_v2(CUstream_st* stream, CaptureMode mode) {
  return call(__func__, [&](Machine& machine) {
    require(!machine.own_stream(stream).capture, kIllegalState, "the stream is being captured already");
    require(mode == CaptureMode::kThreadLocal || mode == CaptureMode::kRelaxed, Status::kInvalidValue,
            "other threads' calls would spoil the capture");
    stream->capture = {std::this_thread::get_id(), mode == CaptureMode::kRelaxed, false, {}};
  });
}

Status cuStreamEndCapture(CUstream_st* stream, CUgraph_st** graph) {
  return call(__func__, [&](Machine& machine) {
    *graph = nullptr;
    require(machine.own_stream(stream).capture.has_value(), kIllegalState, "the stream is not being captured");
    require(stream->capture->is_relaxed || stream->capture->thread == std::this_thread::get_id(), kCaptureWrongThread,
            "another thread began the capture");
    CUstream_st::Capture capture = *std::exchange(stream->capture, std::nullopt);
    require(!capture.is_spoilt, kCaptureInvalidated, "an earlier call has spoilt the capture");
    *graph = machine.graphs.add({stream->gpu, std::move(capture.nodes)});
  });
}

Status cuGraphInstantiateWithFlags(CUgraphExec_st** executable, CUgraph_st* graph, unsigned long long flags) {
  return call(__func__, [&](Machine& machine) {
    require(flags == 0, Status::kInvalidValue, "unknown flags");
    require(machine.graphs[graph].gpu == machine.gpu(), kInvalidContext, "the graph belongs to another context");
    *executable = machine.executables.add({*graph});
  });
}

Status cuGraphExecUpdate_v2(CUgraphExec_st* executable, CUgraph_st* graph, GraphUpdateResult* result) {
  constexpr unsigned kTopologyChanged = 2;
  return call(__func__, [&](Machine& machine) {
    const bool fits = machine.executables[executable].gpu == machine.graphs[graph].gpu &&
                      std::ranges::equal(executable->nodes, graph->nodes, {}, &Node::kind, &Node::kind);
    *result = {fits ? 0 : kTopologyChanged};
    require(fits, Status::kGraphExecUpdateFailure, "the graph has other nodes");
    executable->nodes = graph->nodes;
  });
}

// Each launch of an executable comes after the one before, on any stream.
Status cuGraphLaunch(CUgraphExec_st* executable, CUstream_st* stream) {
  return call(__func__, [&](Machine& machine) {
    Machine::refuse_in_capture(machine.own_stream(stream));
    require(machine.executables[executable].gpu == stream->gpu, kInvalidContext, "the graph is of another context");
    if (executable->last_launch) machine.scheduler.wait_in(stream->queue, executable->last_launch);
    for (const Node& node : executable->nodes) {
      if (node.event == nullptr) {
        machine.submit(stream, node);
      } else {
        machine.events[node.event].moment = machine.scheduler.mark(stream->queue);
      }
    }
    executable->last_launch = machine.scheduler.mark(stream->queue);
  });
}

Status cuGraphExecDestroy(CUgraphExec_st* executable) {
  return call(__func__, [&](Machine& machine) { machine.executables.remove(executable); });
}

Status cuGraphDestroy(CUgraph_st* graph) {
  return call(__func__, [&](Machine& machine) { machine.graphs.remove(graph); });
}

}  // namespace stretto::test_gpu
