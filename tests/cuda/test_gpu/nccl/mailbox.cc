#include "cuda/test_gpu/nccl/mailbox.h"

#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <set>

#include <unistd.h>

#include "base/error.h"
#include "base/files.h"

namespace stretto::test_gpu {
namespace {

constexpr std::string_view kPrefix = "stretto-test-nccl-";

// It is never destroyed, as threads may be in NCCL while the process ends.
struct Directories {
  std::mutex mutex;
  std::set<std::string> paths;
  pid_t owner = getpid();
};

void remove_at_exit(const std::string& directory) {
  static auto* const all = new Directories;
  const std::lock_guard lock(all->mutex);
  if (all->paths.empty()) {
    std::atexit([] {
      if (all->owner != getpid()) return;
      const std::lock_guard lock(all->mutex);
      std::error_code ignored;
      for (const std::string& path : all->paths) std::filesystem::remove_all(path, ignored);
    });
  }
  all->paths.insert(directory);
}

bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

// Readers see all of it or none. Once a peer has exited, the directory is gone and nothing is written.
void publish(const std::string& path, std::initializer_list<std::string_view> parts) {
  {
    std::ofstream file(path + ".part", std::ios::binary);
    for (std::string_view part : parts) file << part;
  }
  std::rename((path + ".part").c_str(), path.c_str());
}

}  // namespace

std::string Mailbox::make_directory() {
  std::string path = std::filesystem::temp_directory_path() / (std::string(kPrefix) + "XXXXXX");
  if (mkdtemp(path.data()) == nullptr) fail(ErrorCode::kInternal, "cannot make {}: {}", path, std::strerror(errno));
  remove_at_exit(path);
  return path;
}

Mailbox::Mailbox(std::string directory, int rank, int ranks, int gpu)
    : directory_(std::move(directory)), rank_(rank), ranks_(ranks) {
  if (!std::filesystem::path(directory_).filename().string().starts_with(kPrefix) || !is_directory(directory_))
    fail(ErrorCode::kInvalidArgument, "the id is not from ncclGetUniqueId, or its maker has exited");
  if (exists(path_of_rank(rank))) fail(ErrorCode::kInvalidArgument, "rank {} has used this id already", rank);
  remove_at_exit(directory_);
  publish(path_of_rank(rank), {fmt::format("{} ranks, GPU {} of process {}", ranks, gpu, getpid())});
}

bool Mailbox::have_all_come() const {
  std::set<std::string> seen;
  for (int rank = 0; rank < ranks_; ++rank) {
    std::string text;
    if (!std::getline(std::ifstream(path_of_rank(rank)), text)) return false;
    if (std::stoi(text) != ranks_) fail(ErrorCode::kInvalidArgument, "rank {} has {}, not {}", rank, text, ranks_);
    if (!seen.insert(text).second) fail(ErrorCode::kInvalidArgument, "two ranks have {}", text);
  }
  return true;
}

void Mailbox::post(int peer, int64_t number, double seconds, std::span<const std::byte> bytes) const {
  publish(path_of(rank_, peer, number), {{reinterpret_cast<const char*>(&seconds), sizeof seconds},
                                         {reinterpret_cast<const char*>(bytes.data()), bytes.size()}});
}

bool Mailbox::was_taken(int peer, int64_t number) const { return !exists(path_of(rank_, peer, number)); }

std::optional<Letter> Mailbox::take(int peer, int64_t number) const {
  const std::string path = path_of(peer, rank_, number);
  if (!exists(path)) return std::nullopt;
  std::ifstream file(path, std::ios::binary | std::ios::ate);
  if (!file) return std::nullopt;
  Letter letter = {0, std::string(static_cast<size_t>(file.tellg()) - sizeof letter.seconds, '\0')};
  file.seekg(0).read(reinterpret_cast<char*>(&letter.seconds), sizeof letter.seconds);
  file.read(letter.bytes.data(), std::ssize(letter.bytes));
  unlink(path.c_str());
  return letter;
}

std::string Mailbox::path_of(int source, int target, int64_t number) const {
  return fmt::format("{}/{}-to-{}-{}", directory_, source, target, number);
}

std::string Mailbox::path_of_rank(int rank) const { return fmt::format("{}/rank-{}", directory_, rank); }

}  // namespace stretto::test_gpu
