// A shard_map as XLA has it before partitioning, which becomes one `manual`:
//   shards = custom-call(wholes), custom_call_target="xla.sdy.GlobalToLocalShape"     unless there are no operands
//   parts = call(shards), to_apply=xla.sdy.manual_computation_body
//   results = custom-call(parts), custom_call_target="xla.sdy.LocalToGlobalShape"     unless there are no results
// The graph has shards only inside a `manual`, so the first two lines give stand-ins that belong to no graph.
#pragma once

#include <deque>

#include "ir/hlo/shardy_text.h"

namespace stretto::hlo {

// For the lines of one computation.
class ManualCalls {
 public:
  ManualCalls(Builder& builder, const ShardyText& shardy) : builder_(builder), shardy_(shardy) {}

  // Nothing unless the line is one of those three. Rejects any other use of a stand-in than get-tuple-element.
  std::optional<Leaves> append(const Line& line, const FindCallee& find_callee);

  bool has_stand_in(const Leaves& leaves) const;

 private:
  // What has been read of one `manual`.
  struct Pending {
    Builder::Values wholes;
    ShardyText::Boundary entrance;
    std::unique_ptr<Computation> body;  // from the call until the instruction is made
    Builder::Values stand_ins;
  };

  Leaves enter(const Line& line);
  Leaves call(const Line& line, const Computation& body);
  Leaves leave(const Line& line);
  Leaves hold(Pending pending, const std::vector<Shape>& shapes);
  Pending& source_of(const Line& line, bool is_called);
  Leaves finish(Pending& pending, ShardyText::Boundary exit, std::vector<Shape> results, const TextDevices& devices);

  Builder& builder_;
  const ShardyText& shardy_;
  Computation stand_ins_;
  std::deque<Pending> pending_;
  std::map<const Instruction*, Pending*> sources_;  // by stand-in
};

}  // namespace stretto::hlo
