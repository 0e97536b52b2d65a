// libFuzzer's entry points. `fuzzer --target=NAME CORPUS` fuzzes, after adding the target's seeds to the corpus if
// --seeds=CORPUS is given. With files in place of the corpus, it runs just those.
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include <sys/time.h>

#include "base/files.h"
#include "fuzz/mutate_text.h"
#include "fuzz/targets.h"

using namespace stretto;

namespace {

constexpr int kMostSeconds = 20;  // of CPU time, for one input

const fuzz::Target* chosen = nullptr;

std::string_view option(std::span<char*> arguments, std::string_view prefix) {
  for (const std::string_view argument : arguments) {
    if (argument.starts_with(prefix)) return argument.substr(prefix.size());
  }
  return {};
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-non-const-parameter)
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

extern "C" [[gnu::visibility("default")]] int LLVMFuzzerInitialize(int* count, char*** values) {
  const std::span arguments(*values, *count);
  for (const fuzz::Target& target : fuzz::targets()) {
    if (target.name == option(arguments, "--target=")) chosen = &target;
  }
  if (chosen == nullptr) {
    for (const fuzz::Target& target : fuzz::targets()) std::puts(std::string(target.name).c_str());
    std::exit(option(arguments, "--target=").empty() ? 0 : 2);
  }
  if (const std::string corpus(option(arguments, "--seeds=")); !corpus.empty()) {
    int number = 0;
    for (const std::string& seed : chosen->seeds()) write_file(corpus + "/seed-" + std::to_string(number++), seed);
  }
  std::signal(SIGPROF, [](int) { std::abort(); });  // libFuzzer then saves the input, and shows where it was.
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const itimerval most = {.it_value = {.tv_sec = kMostSeconds}};
  setitimer(ITIMER_PROF, &most, nullptr);
  chosen->run({reinterpret_cast<const char*>(data), size});
  return 0;
}

extern "C" [[gnu::visibility("default")]] size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most,
                                                                         unsigned seed) {
  if (!chosen->is_text || seed % 2 == 0) return LLVMFuzzerMutate(data, size, most);
  char* const text = reinterpret_cast<char*>(data);
  return fuzz::mutate_text({text, size}, seed).copy(text, most);
}
// NOLINTEND(readability-identifier-naming, readability-non-const-parameter)
