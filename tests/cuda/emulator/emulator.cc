// Control flow: lanes within a warp, warps within a block, blocks within a grid.
#include "cuda/emulator/emulator.h"

#include <algorithm>
#include <numeric>
#include <random>

#include "base/error.h"
#include "base/integers.h"
#include "cuda/emulator/warp.h"
#include "numerics/float_mode.h"

namespace stretto::ptx {
namespace {

using enum Instruction::Flow;

// A warp's run of one function. Lanes that have parted run apart, the hindmost first, and join where they meet.
class Activation {
 public:
  Activation(Warp& warp, const Function& function) : warp_(warp), function_(function), registers_(function.registers) {
    for (Register& row : registers_) row.fill(0xfbfbfbfbfbfbfbfb);
    for (const auto& [value, number] : function.literals) registers_[number].fill(value);
  }

  Register& operator[](int number) { return registers_[number]; }
  void start(Mask lanes) { paths_ = {{0, lanes}}; }

  // Returns the barrier at which all its lanes wait, or null once they have returned.
  const Instruction* run() {
    warp_.registers = registers_.data();
    while (true) {
      const auto path = std::ranges::find(paths_, false, &Path::waits);
      if (path == paths_.end()) return stopped_at();
      Path moving = *path;
      paths_.erase(path);
      try {
        advance(moving);
      } catch (const Error& error) {
        const Instruction& at = function_.code[moving.position];
        fail(error.code(), "{}, at PTX line {}: {}", error.what(), at.line, at.text);
      }
    }
  }

  void pass_barrier() { paths_[0] = {paths_[0].position + 1, paths_[0].lanes}; }

 private:
  struct Path {
    int position = 0;
    Mask lanes = 0;
    bool waits = false;
  };

  const Instruction* stopped_at() const {
    if (paths_.empty()) return nullptr;
    const Instruction& first = function_.code[paths_[0].position];
    if (paths_.size() == 1 && first.flow == kBarrier && function_.is_kernel) return &first;
    fail(ErrorCode::kInternal, "some lanes of a warp never reach PTX line {}: {}", first.line, first.text);
  }

  void add(Path path) {
    if (path.lanes == 0) return;
    const auto next = std::ranges::lower_bound(paths_, path.position, {}, &Path::position);
    if (next == paths_.end() || next->position != path.position) {
      paths_.insert(next, path);
    } else {
      *next = {path.position, next->lanes | path.lanes};
    }
  }

  Mask chosen_lanes(const Instruction& instruction, Mask lanes) const {
    if (instruction.guard < 0) return lanes;
    Mask chosen = 0;
    for (int lane = 0; lane < kLanes; ++lane) chosen |= Mask(registers_[instruction.guard][lane] & 1) << lane;
    return lanes & (instruction.guard_negated ? ~chosen : chosen);
  }

  bool lacks_members(const Instruction& instruction, Mask lanes) const {
    Mask members = instruction.members < 0 ? kAllLanes : 0;
    if (instruction.members >= 0)
      for_each_lane(lanes, [&](int lane) { members |= registers_[instruction.members][lane]; });
    return std::ranges::any_of(paths_, [&](const Path& other) { return (other.lanes & members) != 0; });
  }

  // Until it branches, waits, or meets another path.
  void advance(Path& path) {
    const auto ahead = std::ranges::upper_bound(paths_, path.position, {}, &Path::position);
    for (const int meeting = ahead == paths_.end() ? -1 : ahead->position; path.position != meeting; ++path.position) {
      const Instruction& instruction = function_.code[path.position];
      const Mask lanes = chosen_lanes(instruction, path.lanes);
      ++warp_.block.counts.instructions;
      if (lanes == 0) continue;
      if (instruction.flow == kPlain) {
        instruction.run(warp_, lanes);
        continue;
      }
      if (instruction.flow == kBranch && lanes == path.lanes && paths_.empty()) {
        path.position = instruction.target - 1;
        continue;
      }
      if (instruction.flow == kBarrier || (instruction.flow == kWholeWarp && lacks_members(instruction, lanes))) {
        add({path.position + 1, path.lanes & ~lanes});
        return add({path.position, lanes, true});
      }
      if (instruction.flow == kBranch || instruction.flow == kReturn) {
        add({path.position + 1, path.lanes & ~lanes});
        if (instruction.flow == kBranch) return add({instruction.target, lanes});
        // Those that wait may have waited for these.
        for (Path& other : paths_) other.waits = false;
        return;
      }
      instruction.flow == kCall ? call(instruction, lanes) : instruction.run(warp_, lanes);
    }
    add(path);
  }

  void copy_parameter(Mask lanes, uint64_t to, uint64_t from, uint32_t bytes) {
    for_each_lane(lanes, [&](int lane) {
      std::byte* locals = &warp_.locals[lane * warp_.block.kernel.local_bytes];
      std::memcpy(locals + (to - kCallParameters), locals + (from - kCallParameters), bytes);
    });
  }

  void call(const Instruction& instruction, Mask lanes) {
    const Function& callee = *instruction.callee;
    const std::vector<int>& arguments = instruction.operands.back().registers;
    for (size_t i = 0; i < arguments.size(); ++i) {
      const Signature::Parameter& parameter = callee.signature.parameters.at(i);
      copy_parameter(lanes, parameter.offset, registers_[arguments[i]][0], parameter.bytes);
    }
    if (callee.code.empty()) fail(ErrorCode::kInternal, "the function is not defined");
    Activation inner(warp_, callee);
    std::copy_n(registers_.begin(), kFixedRegisters, inner.registers_.begin());
    inner.start(lanes);
    inner.run();
    warp_.registers = registers_.data();
    if (callee.result)
      copy_parameter(lanes, registers_[instruction.reg(0)][0], callee.result->offset, callee.result->bytes);
  }

  Warp& warp_;
  const Function& function_;
  std::vector<Register> registers_;
  std::vector<Path> paths_;  // by position
};

// The coordinates of the `number`th of `sizes`.
std::array<uint32_t, 3> place_of(uint64_t number, const std::array<uint32_t, 3>& sizes) {
  return {static_cast<uint32_t>(number % sizes[0]), static_cast<uint32_t>(number / sizes[0] % sizes[1]),
          static_cast<uint32_t>(number / sizes[0] / sizes[1])};
}

uint64_t volume_of(const std::array<uint32_t, 3>& sizes) { return uint64_t{sizes[0]} * sizes[1] * sizes[2]; }

class GridRunner {
 public:
  GridRunner(const Program& program, const Function& kernel, const Launch& launch)
      : block_{program, kernel, launch}, threads_(static_cast<int>(volume_of(launch.block))), random_(launch.seed) {
    block_.shared.resize(kernel.signature.static_shared_bytes + launch.dynamic_shared_bytes);
    block_.reads.resize((block_.shared.size() >> kernel.grain_bits) + 1);
    block_.writes.resize(block_.reads.size());
    const auto count = static_cast<int>(ceil_div(threads_, kLanes));
    warps_.reserve(count);
    for (int number = 0; number < count; ++number) {
      Warp& warp = warps_.emplace_back(Warp{block_, number});
      warp.locals.assign(kLanes * kernel.local_bytes, kGarbage);
      Activation& activation = activations_.emplace_back(warp, kernel);
      std::iota(activation[kLane].begin(), activation[kLane].end(), 0);
      for (int axis = 0; axis < 3; ++axis) {
        activation[kBlockSize + axis].fill(launch.block[axis]);
        activation[kGridSize + axis].fill(launch.grid[axis]);
        for (int lane = 0; lane < kLanes; ++lane)
          activation[kThread + axis][lane] = place_of(number * kLanes + lane, launch.block)[axis];
      }
    }
  }

  Counts run() {
    const uint64_t all = volume_of(block_.launch.grid);
    std::vector<uint64_t> blocks(std::min(all, block_.launch.last_blocks));
    std::iota(blocks.begin(), blocks.end(), all - blocks.size());
    std::ranges::shuffle(blocks, random_);
    for (uint64_t number : blocks) run_block(place_of(number, block_.launch.grid));
    return block_.counts;
  }

 private:
  void run_block(const std::array<uint32_t, 3>& place) {
    std::ranges::fill(block_.shared, kGarbage);
    block_.first_epoch = block_.epoch + 1;
    std::vector<Activation*> running;
    for (Activation& activation : activations_) {
      for (int axis = 0; axis < 3; ++axis) activation[kBlock + axis].fill(place[axis]);
      activation.start(kAllLanes >> std::max<int64_t>(0, (std::ssize(running) + 1) * kLanes - threads_));
      running.push_back(&activation);
    }
    while (!running.empty()) run_to_barrier(running);
    for (Warp& warp : warps_) {
      for (const PendingCopy& copy : warp.copies) set_writer(block_, copy, Touch());
      warp.copies.clear();
    }
  }

  void run_to_barrier(std::vector<Activation*>& running) {
    ++block_.epoch;
    std::ranges::shuffle(running, random_);
    const Instruction* common = nullptr;
    std::erase_if(running, [&](Activation* activation) {
      const Instruction* barrier = activation->run();
      if (barrier == nullptr) return true;
      if (common != nullptr && common != barrier) {
        fail(ErrorCode::kInternal, "warps wait at different barriers, on PTX lines {} and {}", common->line,
             barrier->line);
      }
      common = barrier;
      activation->pass_barrier();
      return false;
    });
  }

  Block block_;
  const int threads_;
  std::mt19937_64 random_;
  std::vector<Warp> warps_;
  std::vector<Activation> activations_;
};

}  // namespace

Module::Module(std::string text) : program_(new Program{std::move(text)}) { parse(*program_); }
Module::~Module() = default;

int Module::architecture() const { return program_->architecture; }

const Signature* Module::signature(const std::string& kernel) const {
  const auto found = program_->functions.find(kernel);
  return found == program_->functions.end() || !found->second.is_kernel ? nullptr : &found->second.signature;
}

Counts Module::run(const std::string& kernel, const Launch& launch) const {
  const Signature* expected = signature(kernel);
  if (expected == nullptr) fail(ErrorCode::kNotFound, "there is no kernel {}", kernel);
  const uint64_t threads = volume_of(launch.block);
  if (threads == 0 || threads > expected->most_threads || volume_of(launch.grid) == 0 || launch.grid[1] > 65535 ||
      launch.grid[2] > 65535) {
    fail(ErrorCode::kInvalidArgument, "{} cannot run as {} blocks of {} threads", kernel, volume_of(launch.grid),
         threads);
  }
  const FloatModeScope mode(Subnormals::kKeep);
  try {
    return GridRunner(*program_, program_->functions.at(kernel), launch).run();
  } catch (const Error& error) {
    fail(error.code(), "in {}: {}", kernel, error.what());
  }
}

std::vector<std::byte> pack_parameters(const Signature& signature, void* const* values) {
  std::vector<std::byte> bytes(signature.parameter_bytes);
  for (const Signature::Parameter& parameter : signature.parameters)
    std::memcpy(&bytes[parameter.offset], *values++, parameter.bytes);
  return bytes;
}

}  // namespace stretto::ptx
