stretto_test(devices stretto_compiler on_test_gpu)
add_dependencies(devices_test test_cuda)
# The test driver then runs the streams in other orders.
foreach(seed 1 2)
  add_test(NAME devices_seed_${seed} COMMAND devices_test --gtest_brief=1 --gtest_filter=*/cuda)
  set_tests_properties(devices_seed_${seed} PROPERTIES ENVIRONMENT STRETTO_TEST_GPU_SEED=${seed})
endforeach()
