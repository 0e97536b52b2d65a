#include "fuzz/targets.h"

#include <cstdio>
#include <cstdlib>
#include <set>
#include <stdexcept>

#include <unistd.h>

#include "base/error.h"
#include "base/files.h"

namespace stretto::fuzz {
namespace {

constexpr Target kTargets[] = {
    {"bytecode", run_bytecode, bytecode_seeds},       {"hlo", run_hlo, hlo_seeds, true},
    {"flags", run_flags, flags_seeds, true},          {"cluster", run_cluster, cluster_seeds, true},
    {"executable", run_executable, executable_seeds}, {"network", run_network, network_seeds},
    {"protos", run_protos, protos_seeds, true},       {"npy", run_npy, npy_seeds},
};

class ScratchDirectory {
 public:
  ScratchDirectory() { STRETTO_CHECK(mkdtemp(path_.data()) != nullptr); }
  ~ScratchDirectory() {
    for (const std::string& file : files_) std::remove(file.c_str());
    rmdir(path_.c_str());
  }

  const std::string& file(std::string_view suffix) { return *files_.insert(path_ + "/input" += suffix).first; }

 private:
  std::string path_ = "/tmp/stretto-fuzz-XXXXXX";
  std::set<std::string> files_;
};

}  // namespace

std::span<const Target> targets() { return kTargets; }

bool accepts(const std::function<void()>& work) {
  try {
    work();
    return true;
  } catch (const Error& error) {
    if (error.code() == ErrorCode::kInternal) throw;
    return false;
  }
}

void must_succeed(const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    throw std::logic_error(error.what());
  }
}

std::string file_holding(std::string_view contents, std::string_view suffix) {
  static ScratchDirectory directory;
  const std::string& path = directory.file(suffix);
  std::remove(path.c_str());  // Truncating a file makes ext4 write it to the disk.
  write_file(path, contents);
  return path;
}

std::string stored_sample(std::string_view path) { return read_file(fmt::format("{}/{}", TESTS_PATH, path)); }

}  // namespace stretto::fuzz
