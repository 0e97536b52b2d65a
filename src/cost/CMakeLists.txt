stretto_library(cost stretto_base)
