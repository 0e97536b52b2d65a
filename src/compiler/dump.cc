#include "compiler/dump.h"

#include <atomic>
#include <cctype>
#include <cstdio>
#include <cstdlib>

#include "base/error.h"
#include "base/files.h"
#include "ir/hlo_printer.h"

namespace stretto {
namespace {

constexpr size_t kLongestFileName = 255;

std::string directory_for(const std::string& flag) {
  if (flag != "sponge" && flag != "test_undeclared_outputs_dir") return flag;
  const char* directory = std::getenv("TEST_UNDECLARED_OUTPUTS_DIR");
  if (directory == nullptr)
    fail(ErrorCode::kInvalidArgument, "--xla_dump_to={} needs TEST_UNDECLARED_OUTPUTS_DIR", flag);
  return directory;
}

}  // namespace

Dumps::Dumps(const Flags& flags, std::string_view module_name) : directory_(directory_for(flags.dump_to)) {
  static std::atomic<int> modules = 0;
  number_ = modules++;
  for (unsigned char c : module_name)
    name_ += std::isalnum(c) != 0 || c == '-' || c == '.' ? static_cast<char>(c) : '_';
}

void Dumps::write(std::string_view stage, std::string_view text) const {
  if (!enabled()) return;
  std::string file = fmt::format("module_{:04}.{}.{}.txt", number_, name_, stage);
  if (file.size() > kLongestFileName) file = fmt::format("module_{:04}.{}.txt", number_, stage);
  if (directory_ == "-") {
    fmt::print("// {}\n{}\n", file, text);
    std::fflush(stdout);
    return;
  }
  make_directories(directory_);
  write_file(directory_ + "/" + file, text);
}

void Dumps::write(std::string_view stage, const Module& module) const {
  if (enabled()) write(stage, print_hlo(module));
}

}  // namespace stretto
