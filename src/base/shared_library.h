// Libraries that are loaded at run time, so that Stretto starts without them. They are never unloaded.
#pragma once

#include <string>

namespace stretto {

class SharedLibrary {
 public:
  // By path, or by name along the system's search path.
  static SharedLibrary open(const std::string& name);
  // Only if the process has it already.
  static SharedLibrary already_loaded(const std::string& name);

  explicit operator bool() const { return handle_ != nullptr; }
  // Why it could not be opened.
  const std::string& failure() const { return failure_; }

  // Null if it has none.
  void* find(const char* symbol) const;
  // Throws FAILED_PRECONDITION, saying that Stretto needs `release`, if it has none.
  template <typename Function>
  Function* function(const char* symbol, const char* release) const {
    return reinterpret_cast<Function*>(require(symbol, release));
  }

 private:
  SharedLibrary(const std::string& name, int mode);
  void* require(const char* symbol, const char* release) const;

  void* handle_;
  std::string failure_;
};

}  // namespace stretto
