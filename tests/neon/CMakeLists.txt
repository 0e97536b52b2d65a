# On x86-64, neon_test compiles programs for NEON, and neon_runner runs them under emulation.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  return()
endif()

set(cross --target=aarch64-linux-gnu)
find_program(STRETTO_QEMU qemu-aarch64)
execute_process(COMMAND ${CMAKE_CXX_COMPILER} ${cross} -print-file-name=libstdc++.a OUTPUT_VARIABLE library ERROR_QUIET)
if(NOT STRETTO_QEMU OR NOT STRETTO_HAS_LLD OR NOT library MATCHES "^/.*aarch64")
  set(reason "Skipping the NEON test, which needs clang, lld, qemu-user and g++-aarch64-linux-gnu")
  message(NOTICE ${reason})
  add_test(NAME neon COMMAND ${CMAKE_COMMAND} -E echo ${reason})
  set_tests_properties(neon PROPERTIES SKIP_REGULAR_EXPRESSION Skipping)
  return()
endif()

# Adds to `sources` those of a library and of all that it links, apart from the code generators.
function(gather_sources library)
  get_target_property(own ${library} SOURCES)
  get_target_property(linked ${library} LINK_LIBRARIES)
  list(FILTER own INCLUDE REGEX "\\.cc$")
  list(FILTER linked INCLUDE REGEX "^stretto_")
  list(REMOVE_ITEM linked stretto_cpu_codegen stretto_cuda)
  foreach(other ${linked})
    gather_sources(${other})
  endforeach()
  list(APPEND sources ${own})
  list(REMOVE_DUPLICATES sources)
  set(sources ${sources} PARENT_SCOPE)
endfunction()

gather_sources(stretto_compiler)
gather_sources(stretto_kernels_avx2)

# Unoptimised, since it takes longer to build than to run.
add_executable(neon_runner runner.cc fmt_library.cc ../random/check.cc ../random/guarded_buffer.cc
                           ../random/literal_file.cc ${PROJECT_SOURCE_DIR}/src/cpu/codegen/without_llvm.cc ${sources})
target_include_directories(neon_runner PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/tests)
target_compile_definitions(neon_runner PRIVATE STRETTO_VERSION="${PROJECT_VERSION}")
target_compile_options(neon_runner PRIVATE ${cross} -O0 -ffunction-sections)
target_link_options(neon_runner PRIVATE ${cross} -static LINKER:--gc-sections)
target_precompile_headers(neon_runner PRIVATE <algorithm> <cmath> <functional> <map> <mutex> <unordered_map>
                                              ${PROJECT_SOURCE_DIR}/src/base/error.h ${PROJECT_SOURCE_DIR}/src/ir/graph.h)
set_target_properties(neon_runner PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
set_source_files_properties(fmt_library.cc PROPERTIES COMPILE_OPTIONS -femit-all-decls SKIP_PRECOMPILE_HEADERS ON)

stretto_test(neon random_support)
target_compile_definitions(neon_test PRIVATE QEMU_PATH="${STRETTO_QEMU}" RUNNER_PATH="$<TARGET_FILE:neon_runner>")
add_dependencies(neon_test neon_runner)
# It builds most of the compiler a second time, so only ./dev test-neon does.
set_target_properties(neon_runner neon_test PROPERTIES EXCLUDE_FROM_ALL ON)
set_tests_properties(neon PROPERTIES DISABLED ON)
