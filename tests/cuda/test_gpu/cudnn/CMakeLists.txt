stretto_test_gpu_library(cudnn 9 stretto_ir)
