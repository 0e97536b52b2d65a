stretto_library(numerics stretto_ir)
