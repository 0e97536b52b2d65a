// A test program that links `on_test_gpu` has the doubles loaded before main, so the product finds them in place of
// NVIDIA's libraries. With STRETTO_TEST_GPU=real it has not, and the same tests run on the machine's own GPUs.
// driver/settings.h lists the other variables, which are read when the driver is first initialised.
#pragma once

#include <cstdint>
#include <string>

namespace stretto::test_gpu {

bool is_real();

// These need the test driver.

// How often the function has been called, by its name without a version: "cuGraphLaunch".
int64_t driver_calls(const std::string& function);
// The fault that has made the driver fail, or nothing. Queued work is lost, and the driver works again.
std::string take_fault();

}  // namespace stretto::test_gpu
