stretto_test(ir stretto_ir)
