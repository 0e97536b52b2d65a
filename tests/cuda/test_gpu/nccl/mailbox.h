// How the test NCCL's ranks reach each other, in one process or several: by files in a directory, whose path is the
// communicator's unique id. A message is a file, and its sender knows that it has been received when that is gone.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

namespace stretto::test_gpu {

struct Letter {
  double seconds = 0;  // the sender's simulated time
  std::string bytes;
};

class Mailbox {
 public:
  // The directories that a process has made or entered are removed as it exits.
  static std::string make_directory();

  // Throws if the rank is taken, or the directory is none of these.
  Mailbox(std::string directory, int rank, int ranks, int gpu);

  // Throws if ranks differ in their count, or share a GPU of one process.
  bool have_all_come() const;

  // `number` counts the earlier messages between the two, in that direction.
  void post(int peer, int64_t number, double seconds, std::span<const std::byte> bytes) const;
  bool was_taken(int peer, int64_t number) const;
  std::optional<Letter> take(int peer, int64_t number) const;

 private:
  std::string path_of(int source, int target, int64_t number) const;
  std::string path_of_rank(int rank) const;

  const std::string directory_;
  const int rank_, ranks_;
};

}  // namespace stretto::test_gpu
