#include "cli/module_file.h"

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "import/import.h"
#include "ir/hlo_parser.h"

namespace stretto::cli {
namespace {

// XLA's dumps state the entry's layout in their heading, and close each computation on a line of its own. Without
// ENTRY the parser would take the last computation for the program.
std::string_view sign_of_truncation(std::string_view text, bool expects_dump) {
  if (text.substr(0, text.find('{')).find("HloModule") == std::string_view::npos) return {};
  if (!expects_dump && text.find("entry_computation_layout") == std::string_view::npos) return {};
  const size_t entry = text.rfind("ENTRY ");
  if (entry == std::string_view::npos) return "it ends before its ENTRY computation";
  const auto is_closer = [](std::string_view line) { return trim(line).starts_with('}'); };
  return std::ranges::any_of(split(text.substr(entry), '\n'), is_closer) ? "" : "it ends inside its ENTRY computation";
}

}  // namespace

Module load_module(const std::string& path, std::vector<std::string>& warnings, bool expects_dump) {
  const std::string contents = read_file(path, limits::kProgramFileBytes);
  if (is_bytecode(contents)) {
    try {
      return import_bytecode(contents);
    } catch (const Error& error) {
      fail(error.code(), "{}: {}", path, error.what());
    }
  }
  if (contents.starts_with("module ") || contents.starts_with("#loc")) {
    fail(ErrorCode::kInvalidArgument,
         "{}: expected HLO text or StableHLO bytecode, but this is MLIR text. Write jax.export's "
         "mlir_module_serialized to the file instead",
         path);
  }
  const std::string_view truncation = sign_of_truncation(contents, expects_dump);
  try {
    Module module = parse_hlo(contents, path, &warnings);
    if (truncation.empty() || contents.find("ENTRY") != std::string::npos) return module;
  } catch (const Error& error) {
    if (truncation.empty()) throw;
    fail(error.code(), "{} looks truncated: {}.\n{}", path, truncation, error.what());
  }
  fail(ErrorCode::kInvalidArgument, "{} looks truncated: {}.", path, truncation);
}

}  // namespace stretto::cli
