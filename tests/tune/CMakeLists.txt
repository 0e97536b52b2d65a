stretto_test(tune random_support)
