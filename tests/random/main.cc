// Runs random programs against the interpreter, and shrinks those that fail.
#include <chrono>
#include <filesystem>
#include <map>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "ir/hlo_parser.h"
#include "ir/hlo_printer.h"
#include "random/arrays.h"
#include "random/check.h"
#include "random/isolation.h"
#include "random/literal_file.h"
#include "random/sharding.h"
#include "random/shrink.h"
#include "random/steps.h"

namespace stretto::random {
namespace {

constexpr std::string_view kUsage = R"(Usage: random_programs [OPTION VALUE]...

Compiles seeded random programs and compares them with the interpreter. Exits with 1 if any differs or crashes.

  --first S      the first seed (0)
  --count N      how many seeds (200)
  --only A,B     use only these kinds of operation
  --without A,B  leave these kinds out
  --meshes N     if 1, spread each program over a random mesh, with random shardings (0)
  --vary N       if 1, give each program random flags, tuner picks and processes, and half of them a mesh (0)
  --failures N   stop after so many (1)
  --shrink N     shrink, print and save the first N failures; list the others (1)
  --timeout N    the seconds after which a program counts as hung (30)
  --save DIR     where failures go, as seed_S.hlo and its arguments, seed_S.hlo.args (the temporary directory)
  --print S      print the program of one seed
  --steps DIR    only write each operation with the interpreter's values, for ./dev cross-check
  --file FILE    check one HLO file, in this process; its arguments come from FILE.args, or else from --first
  --threads N    for --file (1)
  --mesh S       for --file: the seed of its mesh and shardings
  --variation S  for --file: the seed of its flags, tuner picks and processes

Flags in STRETTO_FLAGS apply, apart from the threads and subnormals, and are not varied. The kinds:
)";

class Options {
 public:
  explicit Options(std::span<char*> words) {
    for (size_t i = 0; i < words.size(); i += 2) {
      const std::string name = words[i];
      if (kUsage.find("  " + name + " ") == std::string_view::npos || !name.starts_with("--") ||
          i + 1 == words.size()) {
        fail(ErrorCode::kInvalidArgument, "'{}' is no option with a value; see --help", name);
      }
      values_[name.substr(2)] = words[i + 1];
    }
  }

  bool has(const std::string& name) const { return values_.contains(name); }
  std::string text(const std::string& name, const std::string& otherwise = "") const {
    return has(name) ? values_.at(name) : otherwise;
  }
  int number(const std::string& name, int otherwise = 0) const {
    const std::string digits = text(name, std::to_string(otherwise));
    if (digits.empty() || digits.size() > 9 || digits.find_first_not_of("0123456789") != std::string::npos) {
      fail(ErrorCode::kInvalidArgument, "--{} takes a number, not '{}'", name, digits);
    }
    return std::stoi(digits);
  }
  std::vector<std::string> kinds(const std::string& name) const {
    std::vector<std::string> items;
    const std::string list = text(name);
    for (size_t start = 0; start < list.size(); start += items.back().size() + 1) {
      items.push_back(list.substr(start, list.find(',', start) - start));
      if (!contains(kind_names(), items.back()))
        fail(ErrorCode::kInvalidArgument, "no kind is called '{}'", items.back());
    }
    return items;
  }

 private:
  std::map<std::string, std::string> values_;
};

Program program_of(const Options& options, int seed) {
  std::vector<std::string> kinds = options.has("only") ? options.kinds("only") : kind_names();
  for (const std::string& name : options.kinds("without")) std::erase(kinds, name);
  Program program = random_program(seed, kinds);
  if (options.number("vary") != 0) program.variation = seed;
  if (options.number("meshes") != 0 || (program.variation && seed % 2 == 1)) program.mesh = seed;
  return program;
}

Module as_checked(const Program& program) {
  Module module = program.module.clone();
  if (!program.mesh) return module;
  if (!program.variation) make_sums_exact(module);
  distribute(module, *program.mesh);
  return module;
}

void save(const Program& program, const std::string& path) {
  write_file(path, print_hlo(program.module));
  write_literals(path + ".args", program.arguments);
}

Program load(const std::string& path, int seed, int threads) {
  Program program{parse_hlo(read_file(path), path), {}, threads};
  const std::vector<Instruction*>& parameters = program.module.entry->parameters;
  if (std::filesystem::exists(path + ".args")) {
    if (std::optional<std::vector<Literal>> stored = read_literals(path + ".args", parameters)) {
      program.arguments = std::move(*stored);
      return program;
    }
    fmt::print("{}.args does not fit the parameters, so the arguments are random\n", path);
  }
  Random random(seed);
  for (const Instruction* parameter : parameters)
    program.arguments.push_back(random_literal(random, parameter->shape, {}));
  return program;
}

std::string isolated_fault_of(const Program& program, int timeout_seconds) {
  return first_fault(0, 1, timeout_seconds, [&](int) { return fault_of(program); }).text;
}

void shrink_and_report(const Options& options, Program program) {
  const int timeout = options.number("timeout", 30);
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(timeout);
  program = shrunk(std::move(program), [&](const Program& candidate) {
    return std::chrono::steady_clock::now() < deadline && !isolated_fault_of(candidate, timeout).empty();
  });
  const std::string directory = options.text("save", std::filesystem::temp_directory_path());
  const std::string path = fmt::format("{}/{}.hlo", directory, program.module.name);
  make_directories(directory);
  save(program, path);
  fmt::print("\n{}\nshrunk: {}\nflags: {}\nrerun: random_programs --file {} --threads {}{}{}\n\n",
             print_hlo(as_checked(program), {.large_constants = false}), isolated_fault_of(program, timeout),
             join(changed_flags(flags_for(program), 0), " "), path, program.threads,
             program.mesh ? fmt::format(" --mesh {}", *program.mesh) : "",
             program.variation ? fmt::format(" --variation {}", *program.variation) : "");
}

int check_seeds(const Options& options) {
  constexpr int kSeedsBetweenReports = 1000;
  const int first = options.number("first");
  const int end = first + options.number("count", 200);
  int next = first;
  int failures = 0;
  while (next < end && failures < options.number("failures", 1)) {
    const int stop = std::min(end, (next / kSeedsBetweenReports + 1) * kSeedsBetweenReports);
    const auto [seed, fault] = first_fault(next, stop, options.number("timeout", 30),
                                           [&](int each) { return fault_of(program_of(options, each)); });
    next = std::min(seed + 1, stop);
    if (fault.empty()) {
      if (next < end) fmt::print("checked seeds {} to {}\n", first, next - 1);
      continue;
    }
    fmt::print("seed {}: {}\n", seed, fault);
    if (++failures > options.number("shrink", 1)) continue;
    try {
      shrink_and_report(options, program_of(options, seed));
    } catch (const Error& error) {
      fmt::print("it could not be shrunk and saved: {}\n", error.what());
    }
  }
  fmt::print("{} of {} programs failed\n", failures, next - first);
  return failures > 0 ? 1 : 0;
}

int run(std::span<char*> words) {
  if (contains(words, std::string_view("--help"))) {
    fmt::print("{}", kUsage);
    for (const std::string& name : kind_names()) fmt::print(" {}", name);
    fmt::print("\n");
    return 0;
  }
  const Options options(words);
  options.kinds("only");  // a misspelt kind is no fault of a program
  options.kinds("without");
  if (options.has("print")) {
    fmt::print("{}", print_hlo(as_checked(program_of(options, options.number("print")))));
    return 0;
  }
  if (options.has("steps")) {
    for (int i = 0; i < options.number("count", 200); ++i)
      write_steps(program_of(options, options.number("first") + i), options.text("steps"));
    return 0;
  }
  if (!options.has("file")) return check_seeds(options);
  Program program = load(options.text("file"), options.number("first"), options.number("threads", 1));
  if (options.has("mesh")) program.mesh = options.number("mesh");
  if (options.has("variation")) program.variation = options.number("variation");
  const std::string fault = fault_of(program);
  fmt::print("{}\n", fault.empty() ? "the same as the interpreter" : fault);
  return fault.empty() ? 0 : 1;
}

}  // namespace
}  // namespace stretto::random

int main(int count, char** words) {
  try {
    return stretto::random::run({words + 1, words + count});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "random_programs: %s\n", error.what());
    return 2;
  }
}
