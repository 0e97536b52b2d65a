stretto_test(network stretto_network)
