#include "tune/binary_results.h"

#include <algorithm>

#include <protozero/pbf_writer.hpp>

#include "base/error.h"
#include "base/input_limits.h"
#include "base/integers.h"
#include "base/log.h"
#include "base/protobuf_reader.h"
#include "base/text.h"

namespace stretto::tune {
namespace {

using protozero::pbf_reader;
using protozero::pbf_wire_type;
using protozero::pbf_writer;

// A type is int, bool, string, a message, or enumerators between bars.
struct Field {
  std::string_view message, name;
  uint32_t number;
  std::string_view type;

  bool is_message() const { return type[0] >= 'A' && type[0] <= 'Z' && !is_enum(); }
  bool is_enum() const { return type.find('|') != std::string_view::npos; }
};

// clang-format off
constexpr Field kSchema[] = {
    {"File", "version", 1, "int"}, {"File", "results", 4, "Entry"},
    {"Entry", "device", 1, "string"}, {"Entry", "hlo", 2, "string"}, {"Entry", "result", 3, "Result"},
    {"Entry", "version", 4, "int"},
    {"Result", "conv", 5, "Conv"}, {"Result", "gemm", 6, "Gemm"}, {"Result", "failure", 7, "Failure"},
    {"Result", "scratch_bytes", 8, "int"}, {"Result", "run_time", 9, "Duration"},
    {"Result", "cuda_conv_plan", 15, "Plan"}, {"Result", "algorithm", 16, "Algorithm"},
    {"Result", "triton", 17, "Triton"}, {"Result", "custom_kernel_fusion", 18, "Custom"},
    {"Result", "other", 19, "Other"},
    {"Duration", "seconds", 1, "int"}, {"Duration", "nanos", 2, "int"},
    {"Other", "name", 1, "string"}, {"Other", "config", 2, "Any"},
    {"Any", "type_url", 1, "string"}, {"Any", "value", 2, "string"},
    {"String", "value", 1, "string"},
    {"Conv", "algorithm", 1, "int"}, {"Conv", "tensor_ops_enabled", 2, "bool"},
    {"Gemm", "algorithm", 1, "int"}, {"Gemm", "autotune_workspace_size", 2, "int"},
    {"Plan", "exec_plan_id", 1, "string"},
    {"Custom", "kernel_index", 1, "int"},
    {"Triton", "block_m", 1, "int"}, {"Triton", "block_n", 2, "int"}, {"Triton", "block_k", 3, "int"},
    {"Triton", "split_k", 4, "int"}, {"Triton", "num_stages", 5, "int"}, {"Triton", "num_warps", 6, "int"},
    {"Triton", "num_ctas", 7, "int"}, {"Triton", "is_tma_allowed", 8, "bool"},
    {"Triton", "is_warp_specialization_allowed", 9, "bool"},
    {"Algorithm", "algo_id", 1, "int"}, {"Algorithm", "math_type", 2, "DEFAULT_MATH|TENSOR_OP_MATH"},
    {"Algorithm", "tuning_knobs", 4, "Pair"}, {"Algorithm", "is_cudnn_frontend", 5, "bool"},
    {"Algorithm", "workspace_size", 6, "Size"},
    {"Pair", "key", 1, "int"}, {"Pair", "value", 2, "int"},
    {"Size", "value", 1, "int"},
    {"Failure", "kind", 1, "UNKNOWN|REDZONE_MODIFIED|WRONG_RESULT|DISQUALIFIED"}, {"Failure", "msg", 2, "string"},
    {"Failure", "reference_conv", 11, "Conv"}, {"Failure", "reference_gemm", 12, "Gemm"},
    {"Failure", "buffer_address", 13, "int"}, {"Failure", "reference_cuda_conv_plan", 14, "Plan"},
    {"Failure", "reference_algorithm", 15, "Algorithm"},
};
// clang-format on

constexpr std::string_view kStringUrl = kAnyString.substr(1, kAnyString.size() - 2);

template <typename T>
const Field* find_field(std::string_view message, T Field::* by, std::type_identity_t<T> value) {
  const auto* found =
      std::ranges::find_if(kSchema, [&](const Field& field) { return field.*by == value && field.message == message; });
  return found == std::end(kSchema) ? nullptr : found;
}

int64_t number_of(const TextProto& value, const Field& field) {
  if (field.type == "bool") return value.boolean() ? 1 : 0;
  const int64_t enumerator = field.is_enum() ? position_of(split(field.type, '|'), value.word()) : -1;
  return enumerator >= 0 ? enumerator : value.integer();
}

void check(const TextProto& message, std::string_view type) {
  if (message.kind != TextProto::Kind::kMessage) message.reject(message.name + " takes a message in braces");
  if (type == "File") message.allow_only({"version", "results"});
  if (type == "Entry") message.allow_only({"device", "hlo", "result", "version"});
  for (const TextProto& value : message.fields) {
    if (type == "Any" && value.name == kAnyString) check(value, "String");
    const Field* field = find_field(type, &Field::name, value.name);
    if (field == nullptr) continue;
    if (field->is_message()) {
      check(value, field->type);
    } else if (field->type == "string") {
      value.string();
    } else {
      number_of(value, *field);
    }
  }
}

std::string encode(const TextProto& message, std::string_view type) {
  std::string bytes;
  pbf_writer writer(bytes);
  for (const TextProto& value : message.fields) {
    const Field* field = find_field(type, &Field::name, value.name);
    if (type == "Any" && value.name == kAnyString) {
      writer.add_string(1, kStringUrl.data(), kStringUrl.size());
      writer.add_string(2, encode(value, "String"));
    } else if (field == nullptr) {
      warn("the field {:.80} of a tuning result is unknown, and is left out of the binary form", value.name);
    } else if (field->is_message() || field->type == "string") {
      writer.add_string(field->number, field->is_message() ? encode(value, field->type) : value.string());
    } else {
      writer.add_int64(field->number, number_of(value, *field));
    }
  }
  return bytes;
}

void add_number(TextProto& message, const Field& field, int64_t number) {
  const std::vector<std::string_view> words = split(field.type == "bool" ? "false|true" : field.type, '|');
  if (words.size() > 1 && number >= 0 && number < std::ssize(words)) return message.add_word(field.name, words[number]);
  message.add_integer(field.name, number);
}

// The schema has no cycle, so this ends however deep the bytes claim to go.
void decode(pbf_reader reader, std::string_view type, TextProto& message, int64_t& fields) {
  while (reader.next()) {
    limits::kProtoFields.check(++fields);
    const Field* field = find_field(type, &Field::number, reader.tag());
    if (field == nullptr) {
      reader.skip();
      continue;
    }
    const bool is_delimited = field->is_message() || field->type == "string";
    if (reader.wire_type() != (is_delimited ? pbf_wire_type::length_delimited : pbf_wire_type::varint))
      throw protozero::unknown_pbf_wire_type_exception();
    if (field->is_message()) {
      decode(reader.get_message(), field->type, message.add_message(field->name), fields);
    } else if (is_delimited) {
      message.add_string(field->name, reader.get_string());
    } else {
      add_number(message, *field, reader.get_int64());
    }
  }
  if (const std::optional<std::string> text = type == "Any" ? string_in_any(message) : std::nullopt) {
    message.fields.clear();
    message.add_message(kAnyString).add_string("value", *text);
  }
}

}  // namespace

std::optional<std::string> string_in_any(const TextProto& any) {
  if (const TextProto* expanded = any.find(kAnyString)) return expanded->string_of("value");
  if (any.string_of("type_url") != kStringUrl) return std::nullopt;
  const std::string bytes = any.string_of("value");
  TextProto wrapper;
  try {
    int64_t fields = 0;
    decode(pbf_reader(bytes), "String", wrapper, fields);
  } catch (const protozero::exception&) {
    return std::nullopt;
  }
  return wrapper.string_of("value");
}

void check_schema(const TextProto& file) { check(file, "File"); }

std::string to_binary(const TextProto& file) { return encode(file, "File"); }

TextProto from_binary(std::string_view bytes, std::string_view source) {
  TextProto file;
  try {
    int64_t fields = 0;
    decode(pbf_reader(bytes.data(), bytes.size()), "File", file, fields);
  } catch (const protozero::exception&) {
    fail(ErrorCode::kInvalidArgument,
         "{}: these are not tuning results in binary protobuf, or they are cut short. A text file's name must end in "
         ".txt or .textproto",
         source);
  }
  return file;
}

}  // namespace stretto::tune
