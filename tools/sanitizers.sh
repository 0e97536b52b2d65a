# shellcheck shell=bash disable=SC2154
# The builds and the tests of ./dev that run under sanitizers.

# Usage: build_sanitized address|thread TARGET...
build_sanitized() {
  install_packages "${BUILD_PACKAGES[@]}" libclang-rt-19-dev
  local options=(-DSTRETTO_SANITIZE="$1")
  if [[ $1 == thread ]]; then options+=(-DSTRETTO_LLVM=OFF); fi
  [[ -f build-$1/build.ninja ]] || cmake -G Ninja -B "build-$1" --log-level=WARNING "${options[@]}" . >&2
  ninja -C "build-$1" -j "$jobs" "${@:2}" >&2
}

run_address_tests() {
  build_sanitized address all
  ctest --test-dir build-address --output-on-failure --parallel "$jobs"
}

# Generated code is not instrumented, so this leaves out the compiler.
run_thread_tests() {
  build_sanitized thread comm_test network_test runtime_test
  export TSAN_OPTIONS=halt_on_error=1
  build-thread/tests/comm/comm_test --gtest_brief=1
  build-thread/tests/network/network_test --gtest_brief=1
  # ThreadSanitizer cannot follow threads that start in the child of a fork.
  build-thread/tests/runtime/runtime_test --gtest_brief=1 --gtest_filter='ThreadPool*-*Fork*'
}
