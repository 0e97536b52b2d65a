// What `stretto plan` predicts for one step of a program on one device of a cluster. Plain values, which outlive the
// module. Names come from the module, so a page or a trace must keep them text.
#pragma once

#include <string>
#include <vector>

#include "schedule/forecast.h"

namespace stretto::plan {

// An instruction of the optimised program that takes time or memory.
struct Operation {
  std::string name;    // unique, and the same as in the dump and the trace of a run that is compiled alike
  std::string opcode;  // of a fusion, that of its main operation; of a custom call, its target
  std::string shape;
  Origin origin;
  double runs = 0;     // in a step
  double seconds = 0;  // of one run, alone
  double flops = 0;    // of one run
  PriceSource source = PriceSource::kFusionModel;

  // Of a collective.
  bool is_collective = false;
  Link link = Link::kInHost;
  int64_t transfer_bytes = 0, group_size = 0;

  // What the user would know it by: JAX's name, or else its own.
  const std::string& source_name() const { return origin.op_name.empty() ? name : origin.op_name; }
};

// As `Span`. Here and below, `operation` is a position in `Plan::operations`.
struct Event {
  int operation = 0;
  Span::Kind kind = Span::Kind::kKernel;
  double start = 0, end = 0;
  int depth = 0;
  bool critical = false;
};

struct Exposure {
  int operation = 0;
  bool asynchronous = false;
  double in_flight_seconds = 0, exposed_seconds = 0;  // summed over its runs
};

struct Holding {
  int operation = 0;
  int64_t bytes = 0;
};

// One order of the program, with the figures of an `Estimate`.
struct Step {
  double step_seconds = 0;
  double compute_seconds = 0;
  double communication_seconds = 0;
  double exposed_communication_seconds = 0;
  double busiest_link_seconds = 0;
  double critical_path_seconds = 0;
  double lower_bound_seconds = 0;
  int64_t peak_bytes = 0;
  std::vector<Exposure> collectives;  // the most exposed first
  std::vector<Holding> live_at_peak;  // the largest first
  std::vector<Event> timeline;        // these two only on request
  std::vector<MemorySample> memory;
};

struct SourceShare {
  PriceSource source = PriceSource::kFusionModel;
  double seconds = 0;  // of kernels and collectives, each alone
};

struct UnknownCall {
  std::string target;
  double runs = 0;
  double seconds = 0;  // charged in all, for its memory traffic alone
};

struct UnknownLoop {
  std::string name;
  Origin origin;
  int64_t assumed_trips = 0;
};

struct Advice {
  std::string text;
  std::string flags;  // as --name=value, between spaces; may be empty
};

struct Plan {
  std::string module, cluster;
  std::string flags;  // that affect the plan and are not at their defaults
  bool is_gpu = false;
  int64_t hosts = 1, devices = 1;
  int64_t capacity_bytes = 0;
  double network_bytes_per_second = 0;
  double flops = 0;             // of one device in a step
  double gemm_flops = 0;        // those of them in dots, convolutions and attention
  double flop_utilisation = 0;  // the time that those would take at the device's peak, over the step's
  Step scheduled;
  Step unscheduled;  // the same program in the order of least memory, with every collective synchronous
  std::vector<Operation> operations;
  std::vector<SourceShare> sources;  // the largest first
  std::vector<UnknownCall> unknown_calls;
  std::vector<UnknownLoop> unknown_loops;
  std::vector<Advice> advice;

  bool fits() const { return scheduled.peak_bytes <= capacity_bytes; }
};

// A flag that `--search` chose.
struct Gain {
  std::string flag;                 // as --name=value
  bool is_known_to_jaxlib = false;  // and so can go in XLA_FLAGS
  double seconds = 0;               // that the best step is longer without it
  int64_t bytes = 0;                // that the peak is higher without it
};

struct Search {
  Plan best;
  std::vector<Gain> gains;   // empty if nothing beats the flags given
  std::vector<Gain> kept;    // flags that were given and that stay, which have no gain
  double start_seconds = 0;  // with the flags given; on GPUs, the others are at XLA's defaults
  int64_t settings_tried = 0;
};

struct WhatIf {
  std::string change;  // as in network=100
  Plan plan;
};

// A part of the step, as planned and as a profile shows it.
struct Measured {
  std::string name;
  double predicted_seconds = 0, measured_seconds = 0;
};

// All that one run of the command finds.
struct Report {
  Plan plan;
  std::optional<Search> search;
  std::vector<WhatIf> what_ifs;
  std::vector<Measured> measured;
};

// The sentence that every report of a GPU cluster carries.
inline constexpr std::string_view kGpuCaveat =
    "These are predictions. No GPU cluster has checked them, and XLA's own scheduler may do otherwise with the same "
    "flags.";

}  // namespace stretto::plan
