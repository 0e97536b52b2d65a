add_library(gpu_programs STATIC on_gpu.cc)
target_link_libraries(gpu_programs PUBLIC random_support stretto_cuda)

stretto_test(cuda_programs gpu_programs on_test_gpu)
add_dependencies(cuda_programs_test test_cuda)
