// LLVM names arc4random, which is new in glibc 2.36. With this in its place, a wheel also loads on Ubuntu 22.04.
#include <cstdint>
#include <random>

extern "C" uint32_t __wrap_arc4random() { return std::random_device()(); }
