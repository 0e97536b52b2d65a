add_subdirectory(abi)
add_subdirectory(driver)
add_subdirectory(collectives)
add_subdirectory(emulator)
add_subdirectory(test_gpu)
add_subdirectory(libraries)
add_subdirectory(programs)

add_library(cuda_support STATIC candidates.cc kernel_harness.cc real_kernels.cc tensor_core_oracle.cc)
target_link_libraries(cuda_support PUBLIC ptx_emulator random_support stretto_cuda)

stretto_test(cuda cuda_support on_test_gpu)
