#include "pjrt/custom_partitioning.h"

#include <atomic>

#include <protozero/pbf_writer.hpp>

#include "base/protobuf_reader.h"
#include "import/gspmd.h"
#include "import/import.h"
#include "ir/builder.h"
#include "ir/hlo/sharding_proto.h"
#include "ir/shape_inference.h"
#include "ir/verifier.h"
#include "spmd/partition.h"

namespace stretto::pjrt {
namespace {

// Then comes a message with the bytecode and the replies.
constexpr std::string_view kMagic = "Stretto answered source 1\n";
enum Field : uint8_t { kBytecode = 1, kReply = 2 };

std::atomic<Partitioner> python_partitioner = nullptr;

// A call that Python must see, and the axes that are manual where it stands.
struct Call {
  Computation* computation;
  Instruction* instruction;
  Axes manual_axes;

  const CustomCall& attributes() const { return instruction->get<CustomCall>(); }
  bool only_inspects() const { return attributes().target == kInspectSharding; }
};

void find_calls(Computation& computation, const Axes& manual_axes, std::vector<Call>& calls) {
  for (const auto& instruction : computation.instructions()) {
    if (instruction->is(Opcode::kCustomCall)) {
      const std::string& target = instruction->get<CustomCall>().target;
      if (target == kCustomPartitioning || target == kInspectSharding) {
        calls.push_back({&computation, instruction.get(), manual_axes});
      }
    }
    const Axes more = instruction->is(Opcode::kManual) ? instruction->get<Manual>().axes : Axes{};
    for (const auto& body : instruction->bodies) find_calls(*body, joined(manual_axes, more), calls);
  }
}

std::vector<Call> calls_in(Module& module) {
  std::vector<Call> calls;
  find_calls(*module.entry, {}, calls);
  return calls;
}

std::vector<Shape> result_shapes(const Instruction& instruction) {
  return instruction.shape.is_tuple() ? instruction.shape.parts : std::vector{instruction.shape};
}

using ShardingOf = std::function<Sharding(const Instruction*, int64_t)>;

std::vector<Text> texts_of(const std::vector<std::string>& strings) {
  std::vector<Text> texts;
  for (const std::string& string : strings) texts.push_back(text_of(string));
  return texts;
}

std::vector<std::string> ask(const Call& call, const ShardingOf& sharding_of, int64_t device_count) {
  const Partitioner partitioner = python_partitioner;
  if (partitioner == nullptr) fail(ErrorCode::kUnimplemented, "only Python can partition it");
  std::vector<std::string> shapes, shardings, replies;
  const auto add = [&](const Instruction* instruction, int64_t result) {
    shapes.push_back(to_string(instruction->shape.result(result)));
    shardings.push_back(hlo::sharding_proto(sharding_of(instruction, result), device_count));
  };
  for (const Instruction* operand : call.instruction->operands) add(operand, 0);
  for (int result = 0; result < call.instruction->shape.result_count(); ++result) add(call.instruction, result);
  const std::vector<Text> shape_texts = texts_of(shapes), sharding_texts = texts_of(shardings);
  const PartitioningQuestion question{
      .key = text_of(call.attributes().attributes.at(0).text),
      .only_inspects = call.only_inspects(),
      .has_rule = !call.attributes().sharding_rule.empty(),
      .operand_count = call.instruction->operands.size(),
      .array_count = shapes.size(),
      .shapes = shape_texts.data(),
      .shardings = sharding_texts.data(),
      .replies = &replies,
      .reply = [](std::vector<std::string>* list, const char* bytes, size_t size) { list->emplace_back(bytes, size); },
  };
  if (!partitioner(&question)) fail(ErrorCode::kInvalidArgument, "custom_partitioner: {}", replies.at(0));
  return replies;
}

// Hands out the replies in their order.
class Replies {
 public:
  explicit Replies(const std::vector<std::string>& replies) : replies_(replies) {}

  std::string_view next() {
    if (used_ == replies_.size()) fail(ErrorCode::kInvalidArgument, "its stored partitioning is cut short");
    return replies_[used_++];
  }

  std::vector<Sharding> next_shardings(const std::vector<Shape>& shapes) {
    std::vector<Sharding> shardings;
    for (const Shape& shape : shapes) {
      const std::optional<Sharding> sharding = bytecode::read_xla_shardings(next(), {shape})[0];
      if (!sharding) fail(ErrorCode::kInvalidArgument, "its partitioning leaves a sharding unknown");
      shardings.push_back(*sharding);
    }
    return shardings;
  }

 private:
  const std::vector<std::string>& replies_;
  size_t used_ = 0;
};

void make_manual(const Call& call, Replies& replies, int64_t device_count) {
  Instruction& instruction = *call.instruction;
  Module local =
      import_bytecode(replies.next(), nullptr, DeviceGrid{.partitions = device_count, .is_per_device = true});
  instruction.opcode = Opcode::kManual;
  instruction.attributes = Manual{bytecode::axes_without({{device_count, 1}}, call.manual_axes),
                                  replies.next_shardings(shapes_of(instruction.operands)),
                                  replies.next_shardings(result_shapes(instruction))};
  instruction.bodies = only_body(std::move(local.entry));
}

void remove_inspection(const Call& call) {
  std::get<CustomCall>(call.instruction->attributes).has_side_effect = false;
  call.computation->rewrite(
      [&](Instruction& other) { return &other == call.instruction ? other.operands.at(0) : nullptr; });
}

}  // namespace

void set_partitioner(Partitioner partitioner) { python_partitioner = partitioner; }

AnsweredSource::AnsweredSource(std::string_view stored) : bytecode(stored), is_answered(stored.starts_with(kMagic)) {
  if (!is_answered) return;
  stored.remove_prefix(kMagic.size());
  try {
    for (protozero::pbf_reader fields(stored.data(), stored.size()); fields.next();) {
      if (fields.wire_type() != protozero::pbf_wire_type::length_delimited) throw protozero::invalid_tag_exception();
      const bool is_bytecode = fields.tag() == kBytecode;
      const protozero::data_view view = fields.get_view();
      if (is_bytecode) {
        bytecode = {view.data(), view.size()};
      } else {
        replies.emplace_back(view.data(), view.size());
      }
    }
  } catch (const protozero::exception& error) {
    fail(ErrorCode::kInvalidArgument, "a stored partitioning is damaged: {}", error.what());
  }
}

std::string AnsweredSource::bytes() const {
  if (!is_answered) return std::string(bytecode);
  std::string bytes(kMagic);
  protozero::pbf_writer fields(bytes);
  fields.add_bytes(kBytecode, bytecode.data(), bytecode.size());
  for (const std::string& reply : replies) fields.add_bytes(kReply, reply);
  return bytes;
}

void apply_custom_partitioning(Module& module, const Flags& flags, AnsweredSource& source) {
  const int64_t device_count = module.distribution.device_count;
  Replies replies(source.replies);
  if (calls_in(module).empty()) return;
  while (!calls_in(module).empty()) {
    // It may copy instructions, so a stored program goes through it too.
    const ShardingOf sharding_of = propagate_shardings(module, flags);
    std::vector<Call> calls = calls_in(module);
    // Nothing propagates through a call without a rule until its partitioning is known.
    const auto blind = std::find_if(calls.begin(), calls.end(), [](const Call& call) {
      return !call.only_inspects() && call.attributes().sharding_rule.empty();
    });
    if (blind != calls.end()) calls.erase(blind + 1, calls.end());
    for (const Call& call : calls) {
      try {
        if (!source.is_answered)
          source.replies = joined(std::move(source.replies), ask(call, sharding_of, device_count));
        if (!call.only_inspects()) make_manual(call, replies, device_count);
      } catch (const Error& error) {
        fail(error.code(), "{}: {}", describe(*call.instruction), error.what());
      }
    }
    for (const Call& call : calls) {
      if (call.instruction->is(Opcode::kCustomCall)) remove_inspection(call);
    }
    for_each_sequence(*module.entry, [](Computation& computation) { computation.remove_dead(); });
    verify(module);  // Stored replies need not fit their calls.
  }
  source.is_answered = true;
}

}  // namespace stretto::pjrt
