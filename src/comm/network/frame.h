// What processes send each other. A message travels as consecutive frames, which lets heartbeats pass between them
// and lets either side give a message up halfway.
#pragma once

#include <cstdint>

namespace stretto::network {

// Processes that differ in this do not connect.
constexpr int kWireVersion = 1;

constexpr int64_t kSegmentBytes = 256 << 10;
// With UCX's headers and Stretto's, a frame fits one of UCX's segments, and so goes straight from the sender's memory.
constexpr int64_t kFrameBytes = kSegmentBytes - 256;

enum class FrameKind : uint32_t {
  kData,
  kAbandon,  // the rest of the message under way will not come
  kHeartbeat,
  kGoodbye,  // the sender's last frame, which holds its reason if it failed
};

struct FrameHeader {
  uint64_t job;  // a random number that all of a job's processes share
  uint32_t sender;
  FrameKind kind;
  uint64_t tag = 0;
  int64_t message_bytes = 0;
  int64_t offset = 0;
};

}  // namespace stretto::network
