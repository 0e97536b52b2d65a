stretto_library(import stretto_ir)
