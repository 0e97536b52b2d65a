// `stretto doctor`: what a report of a problem needs, and a short check that the installation works.
#pragma once

#include "base/flags.h"

namespace CLI {
class App;
}

namespace stretto::cli {

// Starts JAX with `flags` as STRETTO_FLAGS, runs a program through it, and calls `show` with each thing it learns.
// Returns false if that failed.
using ShowFact = void (*)(const char* name, const char* value);
using JaxCheck = bool (*)(const char* flags, ShowFact show);
void set_jax_check(JaxCheck check);

// A failed check sets `status` to 1.
void add_doctor_command(CLI::App& app, Flags& flags, int& status);

}  // namespace stretto::cli
