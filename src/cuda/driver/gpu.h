// The GPUs of this process, reached through a driver that is loaded at run time.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "cuda/driver/stream.h"
#include "runtime/accelerator.h"

struct CUctx_st;

namespace stretto {
struct Flags;
}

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

// Its context is the primary one, which it shares with the process's other users of CUDA. That, and the memory that it
// takes, come with the first use.
class Gpu final : public Accelerator {
 public:
  // Makes the GPU's context current on this thread, as calls into NVIDIA's libraries need, and restores the caller's.
  class Scope {
   public:
    explicit Scope(const Gpu& gpu);
    Scope(const Scope&) = delete;
    ~Scope();
  };

  // An idle stream, which is the caller's alone until the end of the scope. It must be left idle.
  class SpareStream {
   public:
    explicit SpareStream(Gpu& gpu);
    SpareStream(const SpareStream&) = delete;
    ~SpareStream();

    Stream& operator*() const { return *stream_; }
    Stream* operator->() const { return stream_.get(); }

   private:
    std::unique_ptr<Stream> stream_;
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
  std::shared_ptr<std::byte> allocate_pinned(int64_t bytes) override;
  void upload(std::byte* to, const std::byte* host, int64_t bytes) override;
  void download(std::byte* host, const std::byte* from, int64_t bytes) override;
  void copy(std::byte* to, Accelerator& source, const std::byte* from, int64_t bytes) override;

  // Gives the pool's unused memory back to the driver, which may wait for the GPU. Returns whether there was any.
  bool trim_memory();
  // Zero is all that the GPU has.
  void limit_memory(int64_t bytes);

 private:
  friend class LoadedModule;
  struct State;

  // Unloading may wait for the GPU, and so for a collective that in turn waits for the caller. It is therefore left to
  // whoever next loads a module here.
  void retire(CUmod_st* module) noexcept;
  std::vector<CUmod_st*> take_retired_modules();

  std::unique_ptr<State> state_;
};

// They have one architecture, and last as long as the process. Throws one sentence if there is no driver, or no GPU of
// sm_80 or newer.
const std::vector<Gpu*>& local_gpus();

// Applies --stretto_memory_limit_bytes and --megascale_grpc_premap_memory_bytes, and throws as local_gpus does. Before
// the first call of that, `ordinals` may choose among the driver's GPUs.
void configure_gpus(const Flags& flags, const std::vector<int>& ordinals = {});

}  // namespace stretto::cuda
