#include "pjrt/compile_options.h"

#include <protozero/pbf_reader.hpp>

#include "base/error.h"
#include "pjrt/debug_options.h"

namespace stretto::pjrt {
namespace {

using protozero::pbf_reader;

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

}  // namespace

Flags apply_compile_options(Flags flags, std::string_view options) {
  enum { kOverride = 7 };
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
    fail(ErrorCode::kInvalidArgument, "the compile options are damaged: {}", error.what());
  }
  return flags;
}

}  // namespace stretto::pjrt
