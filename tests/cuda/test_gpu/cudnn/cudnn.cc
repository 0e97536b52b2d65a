// A double of cuDNN. Its heuristics lead with engines that a caller must pass over, and each shows if it is used.
#include <atomic>
#include <mutex>
#include <set>

#include "cuda/test_gpu/cudnn/descriptor.h"

struct cudnnContext : stretto::test_gpu::LibraryHandle {};

using namespace stretto;
using namespace stretto::test_gpu;

namespace {

struct Engine {
  std::vector<Note> notes;
  double seconds = 3e-4;
  int64_t workspace_bytes = 4096;
  bool is_supported = true;
};

// The last is the fallback's.
const Engine kEngines[] = {{.notes = {Note::kNarrowsInputs}},      {.is_supported = false},
                           {.workspace_bytes = int64_t{1} << 40},  {.notes = {Note::kTensorCore}},
                           {.notes = {Note::kNondeterministic}},   {},
                           {.seconds = 1e-4, .workspace_bytes = 0}};
constexpr int kFallbackEngine = std::size(kEngines) - 1;

std::mutex live_mutex;
auto& live_descriptors = *new std::set<const void*>();

Descriptor& live(const void* handle) {
  const std::lock_guard lock(live_mutex);
  STRETTO_DEMAND(live_descriptors.contains(handle));
  return *const_cast<Descriptor*>(static_cast<const Descriptor*>(handle));
}

Correlation correlation_in(const void* handle) {
  const Descriptor& graph = Descriptor::finalized(handle, Kind::kGraph);
  const Descriptor& operation =
      live(std::bit_cast<void*>(graph.one(Attribute::kGraphOperations, ValueType::kDescriptor)));
  STRETTO_DEMAND(operation.is_finalized);
  return Correlation(operation);
}

const cudnnContext* handle_in(const Descriptor& descriptor, Attribute attribute) {
  return std::bit_cast<const cudnnContext*>(descriptor.one(attribute, ValueType::kHandle));
}

void fill_in(void* handle, Kind kind, int engine, const void* graph) {
  Descriptor& descriptor = live(handle);
  STRETTO_DEMAND(descriptor.kind == kind && !descriptor.is_finalized);
  descriptor = {kind, {}, true, engine, graph};
}

namespace played {

void cudnnCreate(cudnnContext** handle) { *handle = new cudnnContext(); }
void cudnnSetStream(cudnnContext* handle, CUstream_st* stream) { handle->set_stream(stream); }
const char* cudnnGetErrorString(Status /*status*/) { return "CUDNN_STATUS_BAD_PARAM"; }
void cudnnGetLastErrorString(char* text, size_t /*bytes*/) { *text = '\0'; }

void cudnnBackendCreateDescriptor(Kind kind, void** descriptor) {
  const std::lock_guard lock(live_mutex);
  live_descriptors.insert(*descriptor = new Descriptor{kind});
}

void cudnnBackendDestroyDescriptor(void* descriptor) {
  const Descriptor* dead = &live(descriptor);
  const std::lock_guard lock(live_mutex);
  live_descriptors.erase(dead);
  delete dead;
}

void cudnnBackendSetAttribute(void* descriptor, Attribute attribute, ValueType type, int64_t count,
                              const void* values) {
  using enum ValueType;
  STRETTO_DEMAND(!live(descriptor).is_finalized && count > 0);
  const int bytes = type == kDataType || type == kFloat || type == kConvolutionMode || type == kHeuristicMode ? 4 : 8;
  Dims bits(count);
  for (int64_t i = 0; i < count; ++i) std::memcpy(&bits[i], static_cast<const std::byte*>(values) + i * bytes, bytes);
  live(descriptor).attributes[attribute] = {type, bits};
}

void cudnnBackendFinalize(void* handle) {
  Descriptor& descriptor = live(handle);
  const Kind kind = descriptor.kind;
  STRETTO_DEMAND(!descriptor.is_finalized && kind != Kind::kEngine && kind != Kind::kConfiguration);
  if (kind == Kind::kForward || kind == Kind::kBackwardData || kind == Kind::kBackwardFilter)
    (void)Correlation(descriptor);
  if (kind == Kind::kGraph) handle_in(descriptor, Attribute::kGraphHandle)->use();
  if (kind == Kind::kPlan) {
    const cudnnContext* context = handle_in(descriptor, Attribute::kPlanHandle);
    context->use();
    STRETTO_DEMAND(context->stream == nullptr || !is_capturing(context->stream));
    if (!kEngines[descriptor.part(Attribute::kPlanConfiguration, Kind::kConfiguration).engine].is_supported)
      fail(ErrorCode::kUnimplemented, "not supported");
  }
  descriptor.is_finalized = true;
}

void cudnnBackendGetAttribute(void* handle, Attribute attribute, ValueType type, int64_t most, int64_t* count,
                              void* values) {
  *count = 1;
  if (attribute == Attribute::kHeuristicResults) {
    const Descriptor& heuristic = Descriptor::finalized(handle, Kind::kHeuristic);
    const bool is_fallback = static_cast<HeuristicMode>(heuristic.one(
                                 Attribute::kHeuristicMode, ValueType::kHeuristicMode)) == HeuristicMode::kFallback;
    STRETTO_DEMAND(type == ValueType::kDescriptor);
    *count = is_fallback ? 1 : kFallbackEngine;
    for (int i = 0; i < std::min(most, *count); ++i) {
      fill_in(static_cast<void**>(values)[i], Kind::kConfiguration, is_fallback ? kFallbackEngine : i,
              &heuristic.part(Attribute::kHeuristicGraph, Kind::kGraph));
    }
  } else if (attribute == Attribute::kConfigurationEngine) {
    const Descriptor& configuration = Descriptor::finalized(handle, Kind::kConfiguration);
    STRETTO_DEMAND(type == ValueType::kDescriptor && most == 1);
    fill_in(*static_cast<void**>(values), Kind::kEngine, configuration.engine, configuration.graph);
  } else if (attribute == Attribute::kEngineNotes) {
    const std::vector<Note>& notes = kEngines[Descriptor::finalized(handle, Kind::kEngine).engine].notes;
    STRETTO_DEMAND(type == ValueType::kNote && most >= std::ssize(notes));
    *count = std::ranges::copy(notes, static_cast<Note*>(values)).out - static_cast<Note*>(values);
  } else {
    const Descriptor& plan = Descriptor::finalized(handle, Kind::kPlan);
    STRETTO_DEMAND(attribute == Attribute::kPlanWorkspaceBytes && type == ValueType::kInt64 && most == 1);
    *static_cast<int64_t*>(values) =
        kEngines[plan.part(Attribute::kPlanConfiguration, Kind::kConfiguration).engine].workspace_bytes;
  }
}

void cudnnBackendExecute(cudnnContext* handle, void* plan_handle, void* arrays_handle) {
  handle->use();
  const Descriptor& plan = Descriptor::finalized(plan_handle, Kind::kPlan);
  const Descriptor& arrays = Descriptor::finalized(arrays_handle, Kind::kArrays);
  const Descriptor& configuration = plan.part(Attribute::kPlanConfiguration, Kind::kConfiguration);
  const Correlation correlation = correlation_in(configuration.graph);
  const Dims &ids = arrays.all(Attribute::kArraysIds),
             &bits = arrays.all(Attribute::kArraysAddresses, ValueType::kAddress);
  STRETTO_DEMAND(handle_in(plan, Attribute::kPlanHandle)->gpu == handle->gpu && ids.size() == bits.size());
  std::map<int64_t, void*> addresses;
  for (size_t i = 0; i < ids.size(); ++i) addresses[ids[i]] = std::bit_cast<void*>(bits[i]);
  for (const Tensor* tensor : {&correlation.x, &correlation.w, &correlation.y})
    STRETTO_DEMAND(addresses.contains(tensor->id) && is_aligned(addresses[tensor->id], tensor->alignment));
  void* workspace = std::bit_cast<void*>(arrays.one(Attribute::kArraysWorkspace, ValueType::kAddress));
  STRETTO_DEMAND(is_aligned(workspace, 128));
  queue(handle->stream, "cudnnBackendExecute", [=, engine = kEngines[configuration.engine]](Turn& turn) {
    static std::atomic<int> runs = 0;
    if (engine.workspace_bytes > 0) turn.write(workspace, engine.workspace_bytes);
    const double error = contains(engine.notes, Note::kNarrowsInputs)      ? 1.01
                         : contains(engine.notes, Note::kNondeterministic) ? 1 + 0x1p-22 * (runs++ % 3)
                                                                           : 1;
    correlation.run(turn, addresses, contains(engine.notes, Note::kTensorCore), error);
    turn.seconds += engine.seconds;
    return true;
  });
}

}  // namespace played
}  // namespace

const Descriptor& Descriptor::finalized(const void* handle, Kind kind) {
  const Descriptor& descriptor = live(handle);
  STRETTO_DEMAND(descriptor.kind == kind && descriptor.is_finalized);
  return descriptor;
}

const Dims& Descriptor::all(Attribute attribute, ValueType type) const {
  const auto found = attributes.find(attribute);
  STRETTO_DEMAND(found != attributes.end() && found->second.first == type);
  return found->second.second;
}

int64_t Descriptor::one(Attribute attribute, ValueType type) const {
  STRETTO_DEMAND(all(attribute, type).size() == 1);
  return all(attribute, type)[0];
}

STRETTO_CUDNN_FUNCTIONS(STRETTO_EXPORT_PLAYED)
