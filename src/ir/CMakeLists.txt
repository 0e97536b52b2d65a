stretto_library(ir stretto_base)

file(GLOB hlo_sources CONFIGURE_DEPENDS hlo/*.cc)
target_sources(stretto_ir PRIVATE ${hlo_sources})
