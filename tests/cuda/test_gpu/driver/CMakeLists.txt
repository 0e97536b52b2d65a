stretto_test_gpu_library(cuda 1 ptx_emulator)
