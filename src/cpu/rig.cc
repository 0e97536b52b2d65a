#include "cpu/rig.h"

#include <chrono>
#include <deque>

#include "cpu/generate.h"
#include "cpu/object_loader.h"
#include "runtime/memory.h"

namespace stretto::cpu {
namespace {

constexpr int64_t kMostCopies = 16;
// Shorter samples would be mostly the clock's error, and the waking of workers.
constexpr double kLeastSampleSeconds = 150e-6;
constexpr int64_t kSampledTilesPerThread = 2;

// Adds up the time of one stage, on all threads.
class StageClock final : public StepObserver {
 public:
  explicit StageClock(const Instruction* fusion) : fusion_(fusion) {}

  void step_ran(const Instruction& instruction, int64_t start_ns, int64_t end_ns) override {
    if (&instruction == fusion_) ns_ += std::max<int64_t>(end_ns - start_ns, 1);
  }
  double seconds() const { return 1e-9 * static_cast<double>(ns_); }

 private:
  const Instruction* fusion_;
  std::atomic<int64_t> ns_ = 0;
};

// In a program, a kernel's arrays may be in its cores' caches or not. A pick should suit both, so samples go through
// enough copies of the arrays to overflow those caches, and run twice on each.
class LaunchRig final : public Rig {
 public:
  LaunchRig(const TunableLaunch& kernel, std::function<Literal(const Shape&)> contents)
      : kernel_(kernel), context_(kernel.context()), contents_(std::move(contents)) {
    int64_t bytes = 1;
    for (const TunableLaunch::Array& array : kernel.arrays())
      bytes += array.is_written && !array.is_output ? 0 : array.shape.bytes();
    const int64_t copies = ceil_div(2 * context_.machine.l2_bytes * context_.machine.threads, bytes);
    copies_.resize(std::min(copies, kMostCopies));
    for (std::vector<Block>& blocks : copies_) blocks.resize(kernel.arrays().size());
  }

  int add(std::span<const Settings> candidates) override {
    const auto first = static_cast<int>(launches_.size());
    for (const Settings& settings : candidates) {
      KnobPanel panel{settings};
      TunableLaunch::Standalone alone = kernel_.standalone(panel, functions_, code_);
      allocate_for(alone);
      launches_.push_back(std::move(alone.launch));
    }
    if (code_.size() == functions_.all().size()) return first;
    const LoadedCode& loaded = loaded_.emplace_back(
        generate_objects(functions_, context_.machine.isa, context_.subnormals, context_.pool, code_.size()));
    while (code_.size() < functions_.all().size()) code_.push_back(loaded.address_of(function_name(code_.size())));
    return first;
  }

  double time(int candidate, int stage) override {
    const FloatModeScope mode(context_.subnormals);
    const auto& launch = static_cast<const TiledLaunch&>(*launches_[candidate]);
    StageClock clock(stage < 0 ? nullptr : launch.stages[stage].fusion);
    const int runs_on_each = copies_.size() > 1 ? 2 : 1;
    int runs = 0;
    double seconds = 0;
    while (seconds < kLeastSampleSeconds) {
      const std::vector<std::byte*> slots = slots_of(copies_[next_copy_++ % copies_.size()]);
      const auto start = std::chrono::steady_clock::now();
      for (int i = 0; i < runs_on_each; ++i, ++runs)
        stage < 0 ? launch.run(slots.data(), {}) : run_some_tiles(launch, slots.data(), clock);
      seconds += std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    }
    return (stage < 0 ? seconds : clock.seconds()) / runs;
  }

  void reset_outputs() override {
    for (size_t slot = 0; slot < kernel_.arrays().size(); ++slot) {
      if (kernel_.arrays()[slot].is_output) fill(copies_[0][slot], kernel_.arrays()[slot].shape);
    }
  }

  void run(int candidate) override {
    const FloatModeScope mode(context_.subnormals);
    launches_[candidate]->run(slots_of(copies_[0]).data(), {});
  }

  std::vector<Output> outputs() override {
    std::vector<Output> list;
    for (size_t slot = 0; slot < kernel_.arrays().size(); ++slot) {
      const TunableLaunch::Array& array = kernel_.arrays()[slot];
      if (array.is_output) list.push_back({array.shape, copies_[0][slot].data()});
    }
    return list;
  }

 private:
  // Those of a long launch are all alike, so a few tell as much.
  void run_some_tiles(const TiledLaunch& launch, Slots slots, StageClock& clock) const {
    constexpr double kEnoughSeconds = 1e-3;
    const int64_t all = launch.tiles.count();
    const auto enough = static_cast<int64_t>(static_cast<double>(all) * std::min(kEnoughSeconds / launch.seconds, 1.0));
    const int64_t count = std::min(all, std::max(enough, kSampledTilesPerThread * context_.machine.threads));
    context_.pool.parallel_for(count, [&](int64_t tile, int worker) {
      launch.run_tile(tile, slots, scratch_.data() + worker * launch.worker_bytes, &clock);
    });
  }

  void fill(const Block& block, const Shape& shape) const {
    const Literal pattern = contents_(shape);
    const int64_t period = pattern.shape().bytes();
    for (int64_t done = 0; done < shape.bytes(); done += period)
      std::memcpy(block.data() + done, pattern.data(), std::min(period, shape.bytes() - done));
  }

  // A value that every candidate keeps to its tiles may be too large to exist whole.
  void allocate_for(const TunableLaunch::Standalone& alone) {
    for (size_t slot = 0; slot < kernel_.arrays().size(); ++slot) {
      const TunableLaunch::Array& array = kernel_.arrays()[slot];
      if (copies_[0][slot].data() != nullptr || contains(alone.private_values, array.value)) continue;
      for (std::vector<Block>& blocks : copies_) {
        blocks[slot] = Block(std::max<int64_t>(array.shape.bytes(), 1));
        fill(blocks[slot], array.shape);
      }
    }
    if (alone.scratch_bytes <= scratch_.size()) return;
    scratch_ = Block(alone.scratch_bytes);
    std::memset(scratch_.data(), 0, alone.scratch_bytes);
  }

  std::vector<std::byte*> slots_of(const std::vector<Block>& blocks) const {
    std::vector<std::byte*> slots;
    for (const Block& block : blocks) slots.push_back(block.data());
    slots.push_back(scratch_.data());
    return slots;
  }

  const TunableLaunch& kernel_;
  const Context& context_;
  const std::function<Literal(const Shape&)> contents_;
  std::vector<std::vector<Block>> copies_;  // each by slot
  size_t next_copy_ = 0;
  Block scratch_;
  Functions functions_;
  CodeTable code_;
  std::deque<LoadedCode> loaded_;
  std::vector<std::unique_ptr<Launch>> launches_;
};

}  // namespace

std::unique_ptr<Rig> make_rig(const TunableLaunch& kernel, const std::function<Literal(const Shape&)>& contents) {
  return std::make_unique<LaunchRig>(kernel, contents);
}

}  // namespace stretto::cpu
