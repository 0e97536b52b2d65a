stretto_test_gpu_library(cublas 13 stretto_ir)
