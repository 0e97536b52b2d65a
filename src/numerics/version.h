#pragma once

namespace stretto {

// Raised whenever a result's bits change. Cache keys and the platform version carry it.
constexpr int kNumericsVersion = 1;

}  // namespace stretto
