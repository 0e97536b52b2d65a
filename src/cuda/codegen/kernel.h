// A fusion as launches of generated kernels. Nothing here needs LLVM's headers or a GPU.
#pragma once

#include <array>
#include <functional>
#include <optional>
#include <span>
#include <string>

#include "base/cancellation.h"
#include "base/knobs.h"
#include "ir/graph.h"
#include "numerics/float_mode.h"

namespace stretto::cuda {

constexpr int kWarpThreads = 32;
// Of every array that a fusion is given.
constexpr int64_t kArrayAlignment = 16;

struct Target {
  int architecture = 80;  // as in sm_80
  Subnormals subnormals = Subnormals::kFlush;
  // These two may change speed, and never a result.
  int multiprocessors = 108;
  int64_t shared_bytes = 99 << 10;  // the most that one block may ask for
};

class Gpu;
class GpuEmitter;
class Stream;

// A kernel takes the addresses of its arrays, and nothing else: all sizes are in its code.
struct KernelCode {
  std::string signature;  // equal for two kernels exactly if their code is
  int arrays = 0;
  int threads = 0;  // of a block, which has one dimension
  std::function<void(GpuEmitter&)> emit;
};

struct ArrayReference {
  int array = -1;  // the fusion's operands, its results, then the plan's temporaries
  int64_t first_byte = 0;
};

struct KernelLaunch {
  KernelCode code;
  std::array<int64_t, 3> grid = {1, 1, 1};
  int64_t dynamic_shared_bytes = 0;
  std::vector<ArrayReference> arrays;
  // Constants, put on the device once and passed after the arrays. Those with the same data() need one copy.
  std::vector<Literal> tables;
};

// A call of one of NVIDIA's libraries. Planning it needs neither the library nor a GPU.
struct LibraryCall {
  // It is given all the plan's arrays, in their order.
  using Queue = std::function<void(Stream&, std::span<std::byte* const> arrays)>;

  std::string text;  // for dumps and the tuner's key; its first word is the library
  // The words of xla_gpu_enable_command_buffer that let a graph record it. With none, it may wait for its stream.
  std::vector<std::string_view> kinds;
  // Loads the library and settles the algorithm. Call it once for each GPU, and not while recording a graph.
  std::function<Queue(Gpu&)> bind;
  size_t later_launches = 0;  // this many of the plan's last launches follow the call, and the others precede it
};

// It may refer to the fusion, which must outlive it.
struct FusionPlan {
  std::vector<KernelLaunch> launches;  // run in order
  Dims temporary_bytes;                // which start as garbage
  // This many leading results must start as, and share the memory of, the operand of the same number.
  size_t updated_operands = 0;
  // Pairs of an operand and a result, numbered as arrays, that may share memory.
  std::vector<std::pair<int, int>> overwritable;
  std::optional<LibraryCall> library_call;
};

// Whether the operation gets a fusion to itself, as `fuse` asks.
bool has_routine(const Instruction& instruction);

// Nothing if the fusion has no kernels, and must run on the host. `planes` is empty, or as in passes/planes.h.
std::optional<FusionPlan> plan_fusion(const Instruction& fusion, const Dims& planes, const Target& target,
                                      const Knobs& knobs = {});

struct NamedKernel {
  std::string name;
  const KernelCode* code = nullptr;
};

// One module of PTX. Many threads may call it at once.
std::string generate_ptx(std::span<const NamedKernel> kernels, const Target& target,
                         const Cancellable* compile = nullptr);

}  // namespace stretto::cuda
