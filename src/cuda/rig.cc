#include "cuda/rig.h"

#include <deque>

#include "base/log.h"
#include "cuda/kernel_set.h"
#include "runtime/available_cores.h"

namespace stretto::cuda {
namespace {

// In a program, a kernel's arrays may be in the cache or not. A sample has one run of each kind.
constexpr int kRunsInSample = 2;
constexpr double kLeastSeconds = 1e-9;

class FusionRig final : public Rig {
 public:
  FusionRig(const Instruction& fusion, const FusionPlanner& planner, const TuningSite& site,
            std::function<Literal(const Shape&)> contents)
      : planner_(planner),
        site_(site),
        gpu_(*site.gpu),
        contents_(std::move(contents)),
        operands_(fusion.operands.size()),
        eviction_words_(std::max<int64_t>(gpu_.description().l2_bytes / 4, 1)),
        eviction_(gpu_, 4 * eviction_words_) {
    for (const Instruction* operand : fusion.operands) shapes_.push_back(operand->shape);
    for (int i = 0; i < fusion.shape.result_count(); ++i) shapes_.push_back(fusion.shape.result(i));
    for (const Shape& shape : shapes_) {
      arrays_.emplace_back(gpu_, std::max<int64_t>(shape.bytes(), 1));
      fill(arrays_.size() - 1);
    }
  }

  // An error may have left work queued, on memory that is about to be freed.
  ~FusionRig() override {
    try {
      stream_->finish();
    } catch (const std::exception& error) {
      warn("the tuner's work on a GPU did not finish: {}", error.what());
    }
  }

  int add(std::span<const Settings> candidates) override {
    const auto first = static_cast<int>(candidates_.size());
    KernelSet& set = sets_.emplace_back();
    for (const Settings& settings : candidates) {
      KnobPanel panel{settings};
      FusionPlan plan = planner_(Knobs(&panel)).value();
      updated_operands_ = plan.updated_operands;
      reserve_temporaries(plan.temporary_bytes);
      candidates_.push_back({loaded_.size(), set.add(std::move(plan), "candidate")});
    }
    const int threads = site_.flags.threads > 0 ? static_cast<int>(site_.flags.threads) : available_cores();
    loaded_.emplace_back(gpu_, set, set.generate(site_.target, threads), threads);
    return first;
  }

  // The fill empties the cache, and keeps the GPU busy while the rest is queued, so the host's time does not count.
  double time(int candidate, int /*stage*/) override {
    stream_->fill(eviction_.data(), 0, eviction_words_);
    stream_->mark(start_);
    for (int i = 0; i < kRunsInSample; ++i) queue(candidate);
    stream_->mark(end_);
    stream_->finish();
    return std::max(end_.seconds_since(start_) / kRunsInSample, kLeastSeconds);
  }

  void reset_outputs() override {
    for (size_t array = operands_; array < arrays_.size(); ++array) fill(array);
  }

  void run(int candidate) override {
    queue(candidate);
    stream_->finish();
  }

  std::vector<Output> outputs() override {
    std::vector<Output> list;
    downloaded_.clear();
    for (size_t array = operands_; array < arrays_.size(); ++array) {
      const Literal& copy = downloaded_.emplace_back(shapes_[array]);
      stream_->download(copy.data(), arrays_[array].data(), shapes_[array].bytes());
      list.push_back({shapes_[array], copy.data()});
    }
    return list;
  }

 private:
  struct Candidate {
    size_t set = 0;
    int plan = 0;
  };

  // The pattern is uploaded once, and doubled until it fills the array.
  void fill(size_t array) {
    const Literal pattern = contents_(shapes_[array]);
    const int64_t bytes = shapes_[array].bytes();
    std::byte* data = arrays_[array].data();
    int64_t done = std::min(pattern.shape().bytes(), bytes);
    stream_->upload(data, pattern.data(), done);
    for (; done < bytes; done *= 2) stream_->copy(data + done, data, std::min(done, bytes - done));
    stream_->finish();
  }

  void reserve_temporaries(const Dims& sizes) {
    temporaries_.resize(std::max(temporaries_.size(), sizes.size()));
    temporary_bytes_.resize(temporaries_.size());
    for (size_t i = 0; i < sizes.size(); ++i) {
      if (sizes[i] <= temporary_bytes_[i]) continue;
      temporaries_[i] = DeviceBlock(gpu_, sizes[i]);
      temporary_bytes_[i] = sizes[i];
    }
  }

  void queue(int candidate) {
    std::vector<std::byte*> addresses;
    for (const DeviceBlock& block : arrays_) addresses.push_back(block.data());
    for (const DeviceBlock& block : temporaries_) addresses.push_back(block.data());
    for (size_t i = 0; i < updated_operands_; ++i) addresses[i] = addresses[operands_ + i];
    loaded_[candidates_[candidate].set].queue(*stream_, candidates_[candidate].plan, addresses);
  }

  const FusionPlanner& planner_;
  const TuningSite& site_;
  Gpu& gpu_;
  const std::function<Literal(const Shape&)> contents_;
  const size_t operands_;
  const int64_t eviction_words_;
  const DeviceBlock eviction_;
  const Gpu::SpareStream stream_{gpu_};
  Marker start_{gpu_, true}, end_{gpu_, true};
  std::vector<Shape> shapes_;  // of the operands, then the results
  std::vector<DeviceBlock> arrays_, temporaries_;
  Dims temporary_bytes_;
  size_t updated_operands_ = 0;
  std::deque<KernelSet> sets_;
  std::deque<LoadedKernels> loaded_;
  std::vector<Candidate> candidates_;
  std::vector<Literal> downloaded_;
};

}  // namespace

std::unique_ptr<Rig> make_rig(const Instruction& fusion, const FusionPlanner& planner, const TuningSite& site,
                              std::function<Literal(const Shape&)> contents) {
  return std::make_unique<FusionRig>(fusion, planner, site, std::move(contents));
}

}  // namespace stretto::cuda
