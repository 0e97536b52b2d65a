#include "random/isolation.h"

#include <csignal>
#include <cstdio>
#include <cstring>

#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"

namespace stretto::random {
namespace {

std::string read_to_end(int descriptor) {
  std::string text;
  char block[4096];
  for (ssize_t count = 0; (count = read(descriptor, block, sizeof(block))) > 0;) text.append(block, count);
  return text;
}

// Writes a zero for each check that passes, then the first fault.
[[noreturn]] void report(int descriptor, int first, int end, int timeout_seconds,
                         const std::function<std::string(int)>& check) {
  for (int number = first; number < end; ++number) {
    alarm(timeout_seconds);
    const std::string fault = check(number);
    const ssize_t length = std::max<ssize_t>(std::ssize(fault), 1);
    if (write(descriptor, fault.c_str(), length) != length) _exit(1);
    if (!fault.empty()) break;
  }
  _exit(0);
}

}  // namespace

Fault first_fault(int first, int end, int timeout_seconds, const std::function<std::string(int)>& check) {
  int ends[2];
  STRETTO_CHECK(pipe(ends) == 0);
  std::fflush(nullptr);
  const pid_t child = fork();
  STRETTO_CHECK(child >= 0);
  if (child == 0) report(ends[1], first, end, timeout_seconds, check);
  close(ends[1]);
  const std::string text = read_to_end(ends[0]);
  close(ends[0]);
  int status = 0;
  STRETTO_CHECK(waitpid(child, &status, 0) == child);
  const size_t passed = std::min(text.find_first_not_of('\0'), text.size());
  const int number = first + static_cast<int>(passed);
  if (status == 0) return {number, text.substr(passed)};
  if (WIFEXITED(status)) return {number, fmt::format("exit status {}", WEXITSTATUS(status))};
  if (WTERMSIG(status) == SIGALRM) return {number, fmt::format("no answer in {} s", timeout_seconds)};
  return {number, fmt::format("crash: {}", strsignal(WTERMSIG(status)))};
}

}  // namespace stretto::random
