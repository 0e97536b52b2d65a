stretto_library(ir stretto_base)
