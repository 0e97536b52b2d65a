stretto_test(overlap stretto_overlap random_support)

# The same cases over the test driver and the test NCCL.
add_test(NAME overlap_on_gpus COMMAND overlap_test --gtest_brief=1 --gtest_filter=-Search.*:RandomFlags.*)
set_property(TEST overlap_on_gpus PROPERTY ENVIRONMENT STRETTO_FLAGS=--stretto_device=cuda STRETTO_TEST_GPU_COUNT=6
             LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/tests/cuda/test_gpu)
