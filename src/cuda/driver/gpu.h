// The GPUs of this process, reached through a driver that is loaded at run time.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "cuda/driver/stream.h"
#include "runtime/accelerator.h"

namespace stretto::cuda {

// All about a GPU that compiling may depend on.
struct GpuDescription {
  std::string name;
  int architecture = 80;  // as in sm_80
  int multiprocessors = 0;
  int64_t shared_bytes = 0;  // the most that one block may ask for
  int64_t l2_bytes = 0;
  int64_t memory_bytes = 0;
  double clock_hertz = 0;
  double memory_bytes_per_second = 0;
};

class Gpu final : public Accelerator {
 public:
  // Makes the GPU's context current on this thread, as calls into NVIDIA's libraries need, and restores the caller's.
  class Scope {
   public:
    explicit Scope(const Gpu& gpu);
    Scope(const Scope&) = delete;
    ~Scope();
  };

  explicit Gpu(int ordinal);
  ~Gpu() override;

  int ordinal() const;
  const GpuDescription& description() const;

  // Every program's kernels go to the first, and its collectives to the second.
  Stream& compute();
  Stream& communication();

  std::byte* allocate(int64_t bytes) override;
  void release(std::byte* memory) noexcept override;
  MemoryStats memory_stats() const override;
  void upload(std::byte* to, const std::byte* host, int64_t bytes) override;
  void download(std::byte* host, const std::byte* from, int64_t bytes) override;
  void copy(std::byte* to, Accelerator& source, const std::byte* from, int64_t bytes) override;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// They last as long as the process. Throws one sentence if there is no driver, or no GPU of sm_80 or newer.
const std::vector<Gpu*>& local_gpus();

}  // namespace stretto::cuda
