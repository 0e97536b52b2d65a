// The machine that the test driver plays. Each setting is a variable: `count` is STRETTO_TEST_GPU_COUNT.
#pragma once

#include <cstdint>
#include <string>

namespace stretto::test_gpu {

struct Settings {
  int64_t count = 4;
  int64_t architecture = 90;
  int64_t memory = int64_t{4} << 30;  // of each GPU, in bytes
  int64_t version = 13000;            // of the driver
  int64_t peers = 1;                  // whether GPUs can reach each other's memory
  int64_t seed = 0;
  int64_t races = 0;       // whether to look for races among the threads of a kernel in global memory too
  int64_t patience = 120;  // seconds that a wait may see no progress
  // FUNCTION:N:STATUS makes the Nth call of the function, counted from 1, return that status.
  std::string fail;
};

Settings settings_from_environment();

}  // namespace stretto::test_gpu
