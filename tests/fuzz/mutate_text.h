#pragma once

#include <cstdint>
#include <string>

namespace stretto::fuzz {

// Changes whole numbers, words or lines. Unlike a change of bytes, that often leaves a text well formed: an extent
// that changes everywhere at once still passes the verifier, and so reaches the passes.
std::string mutate_text(std::string text, uint64_t seed);

}  // namespace stretto::fuzz
