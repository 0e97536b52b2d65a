# Stretto's declarations of NVIDIA's interfaces, against NVIDIA's own. A test whose header is missing skips.
find_path(CUDA_INCLUDE_DIR cuda.h HINTS $ENV{CUDA_HOME}/include /usr/local/cuda/include)
stretto_test(cuda_abi stretto_cuda_libraries)
if(CUDA_INCLUDE_DIR)
  target_include_directories(cuda_abi_test SYSTEM PRIVATE ${CUDA_INCLUDE_DIR})
endif()
