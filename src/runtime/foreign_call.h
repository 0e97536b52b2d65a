// Custom calls, served by handlers of XLA's foreign function interface.
#pragma once

#include "ir/graph.h"
#include "runtime/ffi_services.h"

namespace stretto {

// The Python package declares this layout too.
struct ForeignTarget {
  ffi::Handler stages[ffi::kStageCount] = {};
  // Set for a library whose bits depend on its own thread count. It is held to one thread during calls.
  int (*get_library_threads)() = nullptr;
  void (*set_library_threads)(int) = nullptr;
  bool is_nondeterministic = false;  // set even if there is no handler
};

// Fills in `target` and returns null, or returns why it cannot.
using ForeignResolver = const char* (*)(const char* name, ForeignTarget* target);
void set_foreign_resolver(ForeignResolver resolver);

// Whether its results may differ from run to run, as the user has said.
bool is_nondeterministic(const std::string& target);

// One instruction bound to its handler. Many threads may run it at once.
class ForeignCall {
 public:
  // Keeps a reference to `instruction`. Throws NOT_FOUND if the target is not registered.
  ForeignCall(const Instruction& instruction, int threads);

  void run(std::span<void* const> operands, std::span<void* const> results, ffi::Caller caller = {}) const;

 private:
  template <typename T>
  T* keep(T value);
  ffi::Dictionary encode(const std::vector<ForeignAttribute>& attributes);
  void add_buffer(const Shape& shape, const std::vector<Dims>& layouts, size_t position);
  void invoke(ffi::Stage stage, std::vector<ffi::Buffer>& buffers, ffi::Context& context) const;

  const Instruction& instruction_;
  ForeignTarget target_;
  std::vector<std::shared_ptr<void>> kept_;  // what the encoded forms point to
  ffi::Dictionary attributes_;
  std::vector<ffi::Buffer> buffers_;  // operands, then results, without their data
  std::vector<int> buffer_kinds_;
  ffi::Context instantiated_;
};

}  // namespace stretto
