// Runs a plan on a GPU. It queues work on the compute stream, and waits only where the host needs a value, now and
// then in a long loop, and at the end.
#pragma once

#include "cuda/graph_cache.h"
#include "cuda/kernel_set.h"
#include "runtime/processor.h"

namespace stretto::cuda {

// What a sequence, with those inside it, keeps on one GPU between runs. It must outlive this, as must the kernels.
struct ResidentSteps {
  ResidentSteps(Gpu& gpu, const Sequence& sequence, const LoadedKernels& kernels, Subnormals subnormals,
                const std::string& module_name);

  Gpu& gpu;
  const Sequence& sequence;
  const LoadedKernels& kernels;
  const Subnormals subnormals;
  const std::string& module_name;
  const UploadedLiterals constants;
  int64_t swap_bytes = 0;  // beyond the arena, for putting a loop's state back in place
  mutable std::unordered_map<const CommandBuffer*, GraphCache> graphs;
};

class GpuProcessor final : public Processor {
 public:
  // Allocates the run's temporaries.
  GpuProcessor(const ResidentSteps& steps, const RunOptions& options);

  // The processor that has given a launch these options.
  static GpuProcessor& behind(const RunOptions& options);

  // Returns, or throws, only when the GPU has finished with the arrays.
  void run(std::span<void* const> arguments, std::span<void* const> results);
  // One of the kernel set's plans. A library's call that `may_wait` may hold up the host until the stream is idle.
  void queue(const Instruction& instruction, int plan, std::span<std::byte* const> arrays, bool may_wait);

 private:
  std::byte* address_of_constant(const Literal& constant) const override;
  void copy(std::byte* to, const std::byte* from, int64_t bytes) override;
  void swap(std::byte* a, std::byte* b, int64_t bytes) override;
  void write(std::byte* to, uint32_t word) override;
  void read(void* to, const std::byte* from, int64_t bytes) override;
  void pace() override;
  void run_on_host(const Instruction& instruction, std::span<void* const> operands,
                   std::span<void* const> results) override;
  std::unique_ptr<Transfer> start(const Instruction& collective, std::span<void* const> operands,
                                  std::span<void* const> results) override;
  void wait_for(const Instruction& collective, Transfer& transfer) override;
  void replay(const CommandBuffer& buffer, const Sequence& sequence, Slots slots, const StepRunner& runner) override;

  template <typename Work>
  void timed(const Instruction& instruction, const Work& work);
  // Before each wait for the compute stream.
  void settle();
  void wait_for_stream();

  const ResidentSteps& steps_;
  const DeviceBlock temporaries_;
  std::byte* const swap_room_;
  Stream* stream_;                          // the compute stream, except while a graph is recorded
  GraphCache::Entry* recording_ = nullptr;  // that graph's
  std::optional<StepTimer> timer_;
  std::optional<Marker> milestone_;  // an earlier trip of a loop
  int unpaced_trips_ = 0;
};

}  // namespace stretto::cuda
