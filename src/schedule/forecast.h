// Schedules a partitioned computation, fused or not, and simulates one device running it. The computation is not
// changed, and the answer depends on the arguments alone.
#pragma once

#include <functional>
#include <optional>

#include "base/flags.h"
#include "cost/cost_model.h"
#include "schedule/effort.h"

namespace stretto {

// Of a loop whose trip count is unknown.
constexpr int64_t kAssumedTrips = 8;

struct ForecastOptions {
  Effort effort = Effort::kFull;
  Dims donated_parameters;  // as in Module
  // Of a `while`. If this is empty, the count is read from the loop's counters, which must not be fused.
  std::function<std::optional<int64_t>(const Instruction&)> trip_count;
  int64_t assumed_trips = kAssumedTrips;
  bool with_timeline = false;
  int64_t most_spans = 200'000;  // trips beyond what fits are left as one span for the rest of their loop
};

// Summed over all its runs.
struct CollectiveTime {
  const Instruction* instruction = nullptr;
  TransferCost cost;  // of one run, alone
  double runs = 1;
  bool asynchronous = false;
  double in_flight_seconds = 0;
  double exposed_seconds = 0;  // the device waits for it, or spends its cores on it
};

struct KernelTime {
  const Instruction* instruction = nullptr;
  KernelCost cost;  // of one run, alone
  double runs = 1;
};

struct LiveBuffer {
  const Instruction* instruction = nullptr;  // that makes it
  int64_t bytes = 0;
};

struct Span {
  enum class Kind : uint8_t {
    kKernel,
    kTransfer,  // from a collective's start until its last byte arrives
    kWait,      // the device waits for that collective
    kControl,   // a loop or conditional; the spans of its bodies lie within it, one level deeper
    kElided,    // the remaining trips of a loop
  };
  const Instruction* instruction = nullptr;
  Kind kind = Kind::kKernel;
  double start = 0, end = 0;
  int depth = 0;
  Link link = Link::kInHost;  // of a transfer or a wait
  bool critical = false;      // on the longest chain of dependencies
};

// In force from `seconds` until the next sample.
struct MemorySample {
  double seconds = 0;
  int64_t bytes = 0;
};

// One order of the program. Step time is compute plus exposed communication. A conditional counts as its slowest
// branch.
struct Estimate {
  double step_seconds = 0;
  double compute_seconds = 0;
  double communication_seconds = 0;  // the collectives one after another, each alone
  double exposed_seconds = 0;
  double busiest_link_seconds = 0;
  double critical_path_seconds = 0;         // a loop on it counts as its trips times its body's lower bound
  double lower_bound_seconds = 0;           // the largest of compute, the busiest link and the critical path
  int64_t peak_bytes = 0;                   // with parameters, constants and results
  std::vector<LiveBuffer> live_at_peak;     // largest first
  std::vector<CollectiveTime> collectives;  // in the order in which they start
  std::vector<Span> timeline;               // these two only on request
  std::vector<MemorySample> memory;
};

struct Forecast {
  Estimate scheduled;
  Estimate unscheduled;  // the memory scheduler's order, with every collective synchronous
  std::vector<KernelTime> kernels;
  std::vector<const Instruction*> loops_of_unknown_length;
  int64_t capacity_bytes = 0;  // --stretto_memory_limit_bytes, or else the model's
  int64_t evaluations = 0;     // orders simulated

  bool fits() const { return scheduled.peak_bytes <= capacity_bytes; }
};

// A program that does not fit is still scheduled, keeping no more bytes live than the unscheduled one.
Forecast forecast(const Computation& computation, const CostModel& model, const Flags& flags,
                  const ForecastOptions& options = {});

}  // namespace stretto
