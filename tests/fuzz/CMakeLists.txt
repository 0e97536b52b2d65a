# The front doors' parsers come as sources: the plugin cannot be linked, and the command line is slow to build.
set(borrowed cli/npy.cc job/members.cc plan/recorded_run.cc pjrt/abi.cc pjrt/array_type.cc pjrt/compile_options.cc
             pjrt/custom_partitioning.cc pjrt/debug_options.cc pjrt/device_options.cc pjrt/ports.cc)
list(TRANSFORM borrowed PREPEND ${PROJECT_SOURCE_DIR}/src/)
add_library(fuzz_parsers OBJECT ${borrowed})
target_link_libraries(fuzz_parsers PUBLIC stretto_compiler stretto_import stretto_network)
set_target_properties(fuzz_parsers PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

add_library(fuzz_targets STATIC mutate_text.cc network.cc npy.cc programs.cc settings.cc targets.cc)
target_link_libraries(fuzz_targets PUBLIC fuzz_parsers random_support)
target_compile_definitions(fuzz_targets PRIVATE TESTS_PATH="${PROJECT_SOURCE_DIR}/tests")

stretto_test(fuzz fuzz_targets)

# Only ./dev fuzz builds it.
add_executable(fuzzer EXCLUDE_FROM_ALL fuzzer.cc)
target_link_libraries(fuzzer PRIVATE fuzz_targets)
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
if(STRETTO_SANITIZE)
  stretto_cover(fuzz_parsers)
endif()
