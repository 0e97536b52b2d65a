#include "pjrt/compile_options.h"

#include <algorithm>

#include "base/error.h"
#include "base/protobuf_reader.h"
#include "pjrt/debug_options.h"

namespace stretto::pjrt {
namespace {

using protozero::pbf_reader;

constexpr uint32_t kOverride = 7;

[[noreturn]] void fail_as_damaged(const protozero::exception& error) {
  fail(ErrorCode::kInvalidArgument, "the compile options are damaged: {}", error.what());
}

std::string override_text(pbf_reader value) {
  enum { kString = 1, kBool, kInteger, kDouble };
  if (!value.next()) return "";
  switch (value.tag()) {
    case kBool:
      return value.get_bool() ? "true" : "false";
    case kInteger:
      return std::to_string(value.get_int64());
    case kDouble:
      return fmt::format("{}", value.get_double());
    default:
      return value.get_string();
  }
}

void apply_override(Flags& flags, pbf_reader entry) {
  enum { kName = 1 };
  std::string name, value;
  while (entry.next()) {
    if (entry.tag() == kName) {
      name = entry.get_string();
    } else {
      value = override_text(entry.get_message());
    }
  }
  // XLA's own options are let through, so that programs written for it run unchanged.
  if (set_flag(flags, name, value, "compiler_options")) return;
  if (!name.starts_with("xla_")) {
    fail(ErrorCode::kInvalidArgument, "No such compile option: '{}'; did you mean '{}'?", name, nearest_flag(name));
  }
  warn_if_misspelt(name, "compiler_options");
}

// Sorts, in place, the entries of the map in field `number` of the message that the fields in `path` lead to.
void sort_map(std::string& bytes, pbf_reader message, std::span<const uint32_t> path, uint32_t number) {
  std::vector<std::string> entries;
  char* first = nullptr;
  const auto flush = [&] {
    std::ranges::sort(entries);
    for (const std::string& entry : entries) first = std::ranges::copy(entry, first).out;
    entries.clear();
  };
  for (const char* start = message.data().data(); message.next(); start = message.data().data()) {
    if (!path.empty() && message.tag() == path[0] &&
        message.wire_type() == protozero::pbf_wire_type::length_delimited) {
      sort_map(bytes, message.get_message(), path.subspan(1), number);
      continue;
    }
    const bool is_entry = path.empty() && message.tag() == number;
    message.skip();
    if (!is_entry) flush();
    if (entries.empty()) first = bytes.data() + (start - bytes.data());
    if (is_entry) entries.emplace_back(start, message.data().data());
  }
  flush();
}

}  // namespace

std::string canonical_options(std::string_view options) {
  enum : uint32_t { kEstimatorOptions = 357, kBackendOptions = 500 };
  constexpr uint32_t kDebugOptions[] = {3, 3};
  std::string bytes(options);
  try {
    sort_map(bytes, pbf_reader(bytes), {}, kOverride);
    for (uint32_t number : {kEstimatorOptions, kBackendOptions})
      sort_map(bytes, pbf_reader(bytes), kDebugOptions, number);
  } catch (const protozero::exception& error) {
    fail_as_damaged(error);
  }
  return bytes;
}

Flags apply_compile_options(Flags flags, std::string_view options) {
  try {
    apply_debug_options(flags, options);
    for (pbf_reader reader(options.data(), options.size()); reader.next();) {
      if (reader.tag() == kOverride) {
        apply_override(flags, reader.get_message());
      } else {
        reader.skip();
      }
    }
  } catch (const protozero::exception& error) {
    fail_as_damaged(error);
  }
  return flags;
}

}  // namespace stretto::pjrt
