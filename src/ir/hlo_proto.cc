#include "ir/hlo_proto.h"

#include "ir/hlo/nodes.h"
#include "ir/hlo/proto_writer.h"

namespace stretto {
namespace {

using namespace hlo;

Message program_shape(const NodeComputation& computation) {
  enum : uint8_t { kParameters = 1, kResult = 2, kNames = 3 };
  Message proto;
  for (const Node& node : computation.nodes) {
    if (node.opcode == "parameter") proto.message(kParameters, shape_proto(node.shape)).text(kNames, node.name);
  }
  return proto.message(kResult, shape_proto(computation.nodes[computation.root].shape));
}

Message metadata(const Origin& origin) {
  enum : uint8_t { kName = 2, kFile = 3, kLine = 4 };
  return Message()
      .text(kName, valid_utf8(origin.op_name))
      .text(kFile, valid_utf8(origin.file))
      .integer(kLine, origin.line);
}

Message instruction_proto(const Node& node, int64_t id) {
  enum : uint8_t {
    kName = 1,
    kOpcode = 2,
    kShape = 3,
    kMetadata = 7,
    kParameterNumber = 9,
    kTupleIndex = 13,
    kId = 35,
    kOperands = 36,
    kCallees = 38
  };
  Message proto;
  proto.text(kName, node.name).text(kOpcode, node.opcode == "cumulative" ? "custom-call" : node.opcode);
  proto.message(kShape, shape_proto(node.shape)).integer(kId, id).integers(kOperands, node.operands);
  // The proto lists a loop's body before its condition.
  proto.integers(kCallees, node.opcode == "while" ? Dims{node.callees[1], node.callees[0]} : node.callees);
  if (node.opcode == "parameter") {
    proto.integer(kParameterNumber, node.number);
  } else if (node.opcode == "get-tuple-element") {
    proto.integer(kTupleIndex, node.number);
  } else if (node.source != nullptr) {
    add_attributes(proto, *node.source);
  }
  if (node.source != nullptr && node.source->origin != nullptr)
    proto.message(kMetadata, metadata(*node.source->origin));
  return proto;
}

Message computation_proto(const NodeComputation& computation, int64_t id) {
  enum : uint8_t { kName = 1, kInstructions = 2, kProgramShape = 4, kId = 5, kRoot = 6 };
  Message proto = Message().text(kName, computation.name).integer(kId, id).integer(kRoot, computation.root);
  for (int64_t i = 0; i < std::ssize(computation.nodes); ++i)
    proto.message(kInstructions, instruction_proto(computation.nodes[i], i));
  return proto.message(kProgramShape, program_shape(computation));
}

Message donations(const Dims& donors) {
  enum : uint8_t { kEntries = 1, kResult = 1, kParameter = 2, kKind = 4, kMayAlias = 1 };
  Message proto;
  for (int64_t i = 0; i < std::ssize(donors); ++i) {
    if (donors[i] < 0) continue;
    proto.message(kEntries, Message()
                                .integers(kResult, result_path(i, donors.size()))
                                .integer(kParameter, donors[i])
                                .integer(kKind, kMayAlias));
  }
  return proto;
}

Message module_proto(const Module& module, const std::vector<NodeComputation>& computations) {
  enum : uint8_t { kName = 1, kEntryName = 2, kComputations = 3, kProgramShape = 4, kEntryId = 6, kAliases = 8 };
  Message proto = Message().text(kName, legal_name(module.name, "module")).text(kEntryName, computations.back().name);
  for (int64_t i = 0; i < std::ssize(computations); ++i)
    proto.message(kComputations, computation_proto(computations[i], i));
  proto.message(kProgramShape, program_shape(computations.back())).integer(kEntryId, std::ssize(computations) - 1);
  return proto.message(kAliases, donations(module.donated_parameters));
}

}  // namespace

std::string hlo_proto_with_config(const Module& module) {
  enum : uint8_t { kModule = 1, kConfig = 2, kEntryLayout = 1, kReplicas = 4, kPartitions = 5 };
  const std::vector<NodeComputation> computations = to_nodes(*module.entry, Naming::kUniqueInModule);
  const Message config = Message()
                             .message(kEntryLayout, program_shape(computations.back()))
                             .integer(kReplicas, 1)
                             .integer(kPartitions, module.distribution.device_count);
  return Message().message(kModule, module_proto(module, computations)).message(kConfig, config).bytes();
}

}  // namespace stretto
