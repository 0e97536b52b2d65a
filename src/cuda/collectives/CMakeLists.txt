# The executable needs these, and they need its KernelSet.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
target_sources(stretto_cuda PRIVATE ${sources})
target_link_libraries(stretto_cuda PUBLIC stretto_comm)
