stretto_library(spmd stretto_passes)
