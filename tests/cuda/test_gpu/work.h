// How the doubles of NVIDIA's libraries queue work on the test driver's streams, and reach its memory.
// A fault is a std::exception whose text says what was wrong.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>

#define STRETTO_TEST_GPU_EXPORT __attribute__((visibility("default")))

struct CUstream_st;

namespace stretto::test_gpu {

// What an operation may do once its stream has reached it.
class Turn {
 public:
  virtual int gpu() const = 0;

  // The host's address of the bytes. They must lie in one live allocation of the stream's GPU, and no operation that
  // is unordered with this one may conflict with them. So ask for no more than is used: a strided matrix goes by rows.
  virtual const std::byte* read(const void* address, int64_t bytes) = 0;
  virtual std::byte* write(void* address, int64_t bytes) = 0;

  // Simulated time, which events report. It starts as the time at which the stream reached the operation, and the
  // operation adds its own length. GPUs share the scale, so one that meets others first takes the latest of theirs.
  double seconds = 0;

 protected:
  ~Turn() = default;
};

// Returns whether the operation has finished. If not, it holds up its stream and is called again, with the same
// Turn, after other streams or processes have had time. Work runs one at a time, on any thread and under the
// driver's lock, so it must neither block nor call the driver. If it throws, every later call of the driver fails.
// A graph runs a fresh copy at each launch.
using Work = std::function<bool(Turn&)>;

// Work runs as late as it may, or is recorded if the stream is being captured. The stream's context must be current.
STRETTO_TEST_GPU_EXPORT void queue(CUstream_st* stream, std::string name, Work work);
// As cuStreamSynchronize.
STRETTO_TEST_GPU_EXPORT void finish(CUstream_st* stream);
STRETTO_TEST_GPU_EXPORT bool is_capturing(CUstream_st* stream);

// Ordinals, or -1 if no context is current, or the address is in no live allocation.
STRETTO_TEST_GPU_EXPORT int current_gpu();
STRETTO_TEST_GPU_EXPORT int gpu_of_address(const void* address);
STRETTO_TEST_GPU_EXPORT int gpu_of_stream(CUstream_st* stream);

// As in sm_90.
STRETTO_TEST_GPU_EXPORT int architecture();

}  // namespace stretto::test_gpu
