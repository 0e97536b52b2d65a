stretto_test(comm stretto_comm)
target_sources(comm_test PRIVATE job.cc memory_network.cc)
