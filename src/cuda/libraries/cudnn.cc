#include "cuda/libraries/cudnn.h"

#include "base/error.h"

namespace stretto::cuda {
namespace {

using namespace cudnn;

// No two threads may use it at once.
struct Handle {
  explicit Handle(Gpu& gpu) : own_stream(gpu) {
    check(create_handle(gpu, functions().cudnnCreate, &value), "start");
    check(functions().cudnnSetStream(value, own_stream.handle()), "take a stream");
  }

  Stream own_stream;
  cudnnContext* value = nullptr;
  std::mutex mutex;
};

DataType cudnn_type(ElementType type) {
  if (is_narrow_float(type)) return type == ElementType::kF16 ? DataType::kF16 : DataType::kBF16;
  return type == ElementType::kF64 ? DataType::kF64 : DataType::kF32;
}

Descriptor tensor_of(const CudnnConvolution& convolution, const CudnnTensor& tensor, int64_t id) {
  const Dims order = memory_order(std::ssize(tensor.dims), convolution.has_features_last);
  return Descriptor(Kind::kTensor)
      .set(Attribute::kTensorType, ValueType::kDataType, cudnn_type(convolution.type))
      .set(Attribute::kTensorDims, tensor.dims)
      .set(Attribute::kTensorStrides, pick(row_major_strides(pick(tensor.dims, order)), inverse_permutation(order)))
      .set(Attribute::kTensorId, ValueType::kInt64, id)
      .set(Attribute::kTensorAlignment, ValueType::kInt64, kArrayAlignment)
      .finalized();
}

Descriptor window_of(const CudnnConvolution& convolution) {
  const DataType sum = convolution.type == ElementType::kF64 ? DataType::kF64 : DataType::kF32;
  return Descriptor(Kind::kConvolution)
      .set(Attribute::kConvolutionComputeType, ValueType::kDataType, sum)
      .set(Attribute::kConvolutionMode, ValueType::kConvolutionMode, ConvolutionMode::kCrossCorrelation)
      .set(Attribute::kConvolutionRank, ValueType::kInt64, int64_t{std::ssize(convolution.strides)})
      .set(Attribute::kConvolutionLowPaddings, convolution.paddings)
      .set(Attribute::kConvolutionHighPaddings, convolution.paddings)
      .set(Attribute::kConvolutionDilations, convolution.dilations)
      .set(Attribute::kConvolutionStrides, convolution.strides)
      .finalized();
}

std::string text_of(const CudnnConvolution& convolution) {
  const auto list = [&](const Dims& numbers) {
    return to_string(Shape{convolution.type, numbers}).substr(name_of(convolution.type).size());
  };
  const char* kind = convolution.kind == Kind::kForward        ? "forward"
                     : convolution.kind == Kind::kBackwardData ? "backward-data"
                                                               : "backward-filter";
  return fmt::format("cuDNN {} {} x{} w{} y{} stride{} dilation{} pad{}{}{}, algorithm {}", kind,
                     name_of(convolution.type), list(convolution.x.dims), list(convolution.w.dims),
                     list(convolution.y.dims), list(convolution.strides), list(convolution.dilations),
                     list(convolution.paddings), convolution.has_features_last ? " features-last" : "",
                     convolution.allows_tensor_cores ? "" : " without tensor cores", convolution.algorithm);
}

struct Candidate {
  Descriptor configuration;
  bool repeats = true;
};

// Those that keep the operands' precision, the likeliest first. Their places are the same whether or not results must
// repeat, so one stored pick serves both.
std::vector<Candidate> candidates_for(const CudnnConvolution& convolution, cudnnContext* handle) {
  const Descriptor graph = Descriptor(Kind::kGraph)
                               .set(Attribute::kGraphOperations, cudnn_operation(convolution))
                               .set(Attribute::kGraphHandle, ValueType::kHandle, handle)
                               .finalized();
  std::vector<Candidate> candidates;
  for (const HeuristicMode mode : {HeuristicMode::kQuick, HeuristicMode::kFallback}) {
    Descriptor heuristic(Kind::kHeuristic);
    heuristic.set(Attribute::kHeuristicGraph, graph).set(Attribute::kHeuristicMode, ValueType::kHeuristicMode, mode);
    if (heuristic.try_to_finalize() != Status::kSuccess) continue;
    const int64_t count = heuristic.query(Attribute::kHeuristicResults, ValueType::kDescriptor, 0, nullptr);
    for (const Descriptor& configuration : heuristic.parts(Attribute::kHeuristicResults, Kind::kConfiguration, count)) {
      const Descriptor engine = configuration.parts(Attribute::kConfigurationEngine, Kind::kEngine, 1).at(0);
      std::vector<Note> notes(kMostNotes);
      notes.resize(
          std::min(kMostNotes, engine.query(Attribute::kEngineNotes, ValueType::kNote, kMostNotes, notes.data())));
      if (contains(notes, Note::kNarrowsInputs)) continue;
      if (contains(notes, Note::kTensorCore) && !convolution.allows_tensor_cores) continue;
      candidates.push_back({configuration, !contains(notes, Note::kNondeterministic)});
    }
  }
  return candidates;
}

Descriptor plan_for(const CudnnConvolution& convolution, Handle& handle) {
  const std::lock_guard lock(handle.mutex);
  std::vector<Candidate> candidates = candidates_for(convolution, handle.value);
  if (convolution.algorithm < std::ssize(candidates)) {
    const auto picked = candidates.begin() + convolution.algorithm;
    std::rotate(candidates.begin(), picked, picked + 1);
  }
  for (const auto& [configuration, repeats] : candidates) {
    if (convolution.must_repeat && !repeats) continue;
    Descriptor plan(Kind::kPlan);
    plan.set(Attribute::kPlanHandle, ValueType::kHandle, handle.value)
        .set(Attribute::kPlanConfiguration, configuration);
    // A suggestion need not be supported.
    if (plan.try_to_finalize() != Status::kSuccess) continue;
    int64_t workspace_bytes = 0;
    plan.query(Attribute::kPlanWorkspaceBytes, ValueType::kInt64, 1, &workspace_bytes);
    if (workspace_bytes <= convolution.workspace.bytes) return plan;
  }
  fail(ErrorCode::kUnimplemented,
       "no {}algorithm can run {}. Stretto's own kernels can: leave xla_gpu_enable_triton_gemm true",
       convolution.must_repeat ? "deterministic " : "", text_of(convolution));
}

void execute(const CudnnConvolution& convolution, Handle& handle, const Descriptor& plan, Stream& stream,
             std::span<std::byte* const> arrays) {
  const auto at = [&](const CudnnTensor& tensor) { return arrays[tensor.start.array] + tensor.start.first_byte; };
  void* const addresses[] = {at(convolution.x), at(convolution.w), at(convolution.y)};
  const Gpu::Scope scope(stream.gpu());
  const Descriptor pack = Descriptor(Kind::kArrays)
                              .set(Attribute::kArraysIds, Dims{kX, kW, kY})
                              .set(Attribute::kArraysAddresses, ValueType::kAddress, std::ssize(addresses), addresses)
                              .set(Attribute::kArraysWorkspace, ValueType::kAddress, convolution.workspace.in(arrays))
                              .finalized();
  const std::lock_guard lock(handle.mutex);
  check(functions().cudnnSetStream(handle.value, stream.handle()), "take a stream");
  const Status status = functions().cudnnBackendExecute(handle.value, plan.get(), pack.get());
  // Planning also uses the handle, when this stream may be gone or be recording a graph.
  const Status released = functions().cudnnSetStream(handle.value, handle.own_stream.handle());
  check(status != Status::kSuccess ? status : released, "convolve");
}

}  // namespace

Dims memory_order(int64_t rank, bool has_features_last) {
  return has_features_last ? joined(other_dims(rank, {1}), {1}) : count_to(rank);
}

Descriptor cudnn_operation(const CudnnConvolution& convolution) {
  const Kind kind = convolution.kind;
  Descriptor operation(kind);
  operation.set(attribute_of(kind, kX), tensor_of(convolution, convolution.x, kX))
      .set(attribute_of(kind, kW), tensor_of(convolution, convolution.w, kW))
      .set(attribute_of(kind, kY), tensor_of(convolution, convolution.y, kY))
      .set(attribute_of(kind, kConvolution), window_of(convolution));
  for (const auto& [which, scale] : {std::pair(kAlpha, 1.0), {kBeta, 0.0}}) {
    convolution.type == ElementType::kF64
        ? operation.set(attribute_of(kind, which), ValueType::kDouble, scale)
        : operation.set(attribute_of(kind, which), ValueType::kFloat, static_cast<float>(scale));
  }
  return operation.finalized();
}

LibraryCall cudnn_call(const CudnnConvolution& convolution) {
  const auto bind = [convolution](Gpu& gpu) -> LibraryCall::Queue {
    const Gpu::Scope scope(gpu);
    auto& handle = one_for<Handle>(gpu);
    return std::bind_front(execute, convolution, std::ref(handle), plan_for(convolution, handle));
  };
  return {text_of(convolution), {"CONVOLUTION"}, bind};
}

}  // namespace stretto::cuda
