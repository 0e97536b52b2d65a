stretto_test_gpu_library(nccl 2)
