#include "runtime/plan_text.h"

#include "base/error.h"
#include "runtime/command_buffer.h"
#include "runtime/communicator.h"

namespace stretto {
namespace {

void append(const Sequence& sequence, const std::string& indent, std::string& text);

void append(const LoopStep& loop, const std::string& indent, std::string& text) {
  text += fmt::format("{}loop of {} trips on {}\n", indent,
                      loop.trip_count ? std::to_string(*loop.trip_count) : "unknown", to_string(loop.state));
  if (loop.condition) append(*loop.condition, indent + "  ? ", text);
  append(*loop.body, indent + "  ", text);
}

void append(const Sequence& sequence, const std::string& indent, std::string& text) {
  text += fmt::format("{}arena of {} bytes\n", indent, sequence.arena_bytes);
  auto buffer = sequence.command_buffers.begin();
  for (const Step& step : sequence.steps) {
    if (buffer != sequence.command_buffers.end() && &step == &sequence.steps[(*buffer)->first]) {
      text += fmt::format("{}command buffer {} replays the next {} steps\n", indent, (*buffer)->number,
                          (*buffer)->end - (*buffer)->first);
      ++buffer;
    }
    if (const auto* launch = std::get_if<std::unique_ptr<Launch>>(&step)) {
      text += (*launch)->describe(indent);
    } else if (const auto* copy = std::get_if<Copy>(&step)) {
      text += fmt::format("{}copy {} to {}\n", indent, to_string({copy->from}), to_string({copy->to}));
    } else if (const auto* loop = std::get_if<LoopStep>(&step)) {
      append(*loop, indent, text);
    } else if (const auto* branch = std::get_if<BranchStep>(&step)) {
      text += fmt::format("{}branch on {} to {}\n", indent, to_string(branch->arguments), to_string(branch->results));
      for (const auto& inner : branch->branches) append(*inner, indent + "  ", text);
    } else if (const auto* start = std::get_if<StartStep>(&step)) {
      text += fmt::format("{}start {}: {}, {}, on {} to {}\n", indent, start->transfer, describe(*start->instruction),
                          algorithm_name(*start->instruction), to_string(start->operands), to_string(start->results));
    } else if (const auto* done = std::get_if<DoneStep>(&step)) {
      text += fmt::format("{}done {}: {}\n", indent, done->transfer, name_of(done->instruction->opcode));
    } else if (const auto* id = std::get_if<PartitionIdStep>(&step)) {
      text += fmt::format("{}partition-id to {}\n", indent, to_string({id->result}));
    } else {
      const auto& host = std::get<HostStep>(step);
      text += fmt::format("{}{} on {} to {}\n", indent, describe(*host.instruction), to_string(host.operands),
                          to_string(host.results));
    }
  }
  for (const auto& [slot, source] : sequence.rotation)
    text += fmt::format("{}slot {} becomes slot {}\n", indent, source, slot);
}

}  // namespace

std::string to_string(const std::vector<Location>& locations) {
  std::string text;
  for (const auto& [slot, offset, bytes] : locations) {
    if (!text.empty()) text += ' ';
    if (slot < 0) {
      text += fmt::format("tile+{}", offset);
    } else {
      text += fmt::format("{}[{}]", slot == kArenaSlot ? fmt::format("arena+{}", offset) : fmt::format("slot{}", slot),
                          bytes);
    }
  }
  return text;
}

std::string to_string(const Sequence& sequence) {
  std::string text;
  append(sequence, "", text);
  return text;
}

std::string to_string(const LoopStep& loop, const std::string& indent) {
  std::string text;
  append(loop, indent, text);
  return text;
}

}  // namespace stretto
