stretto_library(tune stretto_runtime)
