stretto_test(numerics stretto_numerics)

# The accuracy tests' sampling is too slow unoptimised. `accuracy_sweep` runs it densely, for docs/numerics.md.
add_library(numerics_test_support STATIC accuracy.cc operation.cc)
target_include_directories(numerics_test_support PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(numerics_test_support PUBLIC stretto_numerics)
target_link_libraries(numerics_test PRIVATE numerics_test_support)

add_executable(accuracy_sweep EXCLUDE_FROM_ALL accuracy_sweep.cc)
target_link_libraries(accuracy_sweep PRIVATE numerics_test_support)
