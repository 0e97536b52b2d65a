// Queues of work on a GPU, and the means to order and repeat it. Every call makes its GPU's context current for its
// own length, and throws an Error that names the driver's function and its complaint.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <span>
#include <string>

// The driver's own names for its handles, which NVIDIA's libraries take too.
struct CUevent_st;
struct CUfunc_st;
struct CUgraphExec_st;
struct CUmod_st;
struct CUstream_st;

namespace stretto::cuda {

class Gpu;

// A point in a stream: a CUDA event.
class Marker {
 public:
  explicit Marker(Gpu& gpu, bool is_timed = false);
  Marker(Marker&& other) noexcept;
  ~Marker();

  bool is_reached() const;
  void wait() const;
  // Both are timed, and reached.
  double seconds_since(const Marker& earlier) const;

 private:
  friend class Stream;

  Gpu* gpu_;
  CUevent_st* handle_ = nullptr;
};

// PTX, assembled by the driver for one GPU.
class LoadedModule {
 public:
  LoadedModule(Gpu& gpu, const std::string& ptx);
  LoadedModule(LoadedModule&& other) noexcept;
  ~LoadedModule();

  // It may then be launched with that much dynamic shared memory.
  CUfunc_st* function(const std::string& name, int64_t dynamic_shared_bytes) const;

 private:
  Gpu* gpu_;
  CUmod_st* handle_ = nullptr;
};

struct LaunchShape {
  std::array<int64_t, 3> grid = {1, 1, 1};
  int threads = 1;
  int64_t dynamic_shared_bytes = 0;
};

class Graph;

// Calls only queue work, unless they say otherwise. Nothing orders two streams but markers. Any thread may call.
class Stream {
 public:
  explicit Stream(Gpu& gpu, bool is_urgent = false);
  Stream(const Stream&) = delete;
  ~Stream();

  Gpu& gpu() const { return gpu_; }
  CUstream_st* handle() const { return handle_; }

  // The kernel's parameters are the addresses.
  void launch(CUfunc_st* function, const LaunchShape& shape, std::span<std::byte* const> arrays);
  void launch(const Graph& graph);
  // Within this GPU's memory.
  void copy(std::byte* to, const std::byte* from, int64_t bytes);
  void fill(std::byte* to, uint32_t word, int64_t words);

  void mark(Marker& marker);
  // While a graph is recorded: each of its launches marks it anew. The marker must outlive the graph.
  void mark_in_graph(Marker& marker);
  void wait_for(const Marker& marker);
  // Returns when all that was queued has run.
  void finish();

  // In the stream's order, through pinned memory. On return the host's bytes have been read, or written.
  void upload(std::byte* to, const std::byte* host, int64_t bytes);
  void download(std::byte* host, const std::byte* from, int64_t bytes);

 private:
  // Pinned memory that a copy uses until the marker is reached.
  struct Staged {
    std::shared_ptr<std::byte> memory;
    Marker copied;
  };

  // Waits until no more than so many uploads are unfinished, and frees the memory of the others.
  void retire_uploads(size_t most_unfinished);

  Gpu& gpu_;
  CUstream_st* handle_ = nullptr;
  std::mutex mutex_;
  std::list<Staged> uploads_;  // oldest first
};

// Work that is recorded once and launched as a whole: a CUDA graph. It holds addresses.
class Graph {
 public:
  // Queues work on the stream that it is given, where it is recorded and does not run. It must wait for nothing.
  using Work = std::function<void(Stream&)>;

  Graph(Gpu& gpu, const Work& work);
  Graph(const Graph&) = delete;
  ~Graph();

  // The same work on other addresses, which costs less than a new graph. Launches already queued are unaffected.
  void update(const Work& work);

 private:
  friend class Stream;

  Gpu& gpu_;
  CUgraphExec_st* handle_ = nullptr;
};

}  // namespace stretto::cuda
