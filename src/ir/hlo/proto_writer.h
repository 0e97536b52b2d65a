// The parts of XLA's messages that `hlo_proto.cc` puts together. Field numbers are those of hlo.proto and
// xla_data.proto.
#pragma once

#include <protozero/pbf_writer.hpp>

#include "ir/graph.h"

namespace stretto::hlo {

// Messages are built as strings because protozero drops a nested one that is empty, and XLA tells the two apart.
class Message {
 public:
  Message& integer(uint32_t field, int64_t value) {
    protozero::pbf_writer(bytes_).add_int64(field, value);
    return *this;
  }
  Message& integers(uint32_t field, const Dims& values) {
    for (int64_t value : values) integer(field, value);
    return *this;
  }
  Message& text(uint32_t field, std::string_view value) {
    protozero::pbf_writer(bytes_).add_bytes(field, value.data(), value.size());
    return *this;
  }
  Message& message(uint32_t field, const Message& value) { return text(field, value.bytes_); }
  const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
};

Message shape_proto(const Shape& shape);
// `text` with each byte that is no part of valid UTF-8 replaced, since a parser rejects such a string.
std::string valid_utf8(std::string_view text);
// Adds the fields of an HloInstructionProto that depend on the operation.
void add_attributes(Message& proto, const Instruction& instruction);

}  // namespace stretto::hlo
