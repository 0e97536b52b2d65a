stretto_test(cost stretto_cost)
target_compile_definitions(cost_test PRIVATE XLA_TABLES="${PROJECT_SOURCE_DIR}/../shared/data/xla-tables")
