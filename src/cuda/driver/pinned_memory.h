// Host memory that every GPU can read and write directly. It comes from the arena while that lasts, and is then mapped
// on demand and kept.
#pragma once

#include <memory>
#include <span>

namespace stretto {
class HostArena;
}

namespace stretto::cuda {

class Gpu;

// The first call makes it, with that size. The network may take its buffers from it too.
const std::shared_ptr<HostArena>& staging_arena(int64_t bytes);

// Uninitialised, and aligned as a Block is. No copy may be unfinished when it is let go.
std::shared_ptr<std::byte> allocate_pinned_memory(const Gpu& gpu, int64_t bytes);
bool is_pinned(std::span<const std::byte> data);

}  // namespace stretto::cuda
