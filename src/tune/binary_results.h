// The schema of AutotuneResults, and with it the way between that message's text and binary forms.
#pragma once

#include <optional>

#include "base/text_proto.h"

namespace stretto::tune {

// An Any that holds a string, as the text form names it. Every reader of protocol buffers knows the type.
inline constexpr std::string_view kAnyString = "[type.googleapis.com/google.protobuf.StringValue]";

// Nothing if the Any holds something else.
std::optional<std::string> string_in_any(const TextProto& any);

// Throws INVALID_ARGUMENT at a value of the wrong kind, and at an unknown field, unless that is inside a result:
// XLA keeps adding to those.
void check_schema(const TextProto& file);

// Fields that the schema lacks are left out, with a warning.
std::string to_binary(const TextProto& file);
TextProto from_binary(std::string_view bytes, std::string_view source);

}  // namespace stretto::tune
