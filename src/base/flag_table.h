// Every flag, by topic. A row holds its type, member, name, default, the values allowed, its traits and its help.
// The values are words between bars, or a range as in 0..10 or -1.., or empty for any.
#pragma once

#define STRETTO_GENERAL_FLAGS(X)                                                                                 \
  X(std::string, device, "stretto_device", "cpu", "cpu|cuda", kAffectsCode,                                      \
    "The kind of device that programs run on. It is read once, when JAX starts its back end.")                   \
  X(int, threads, "stretto_threads", 0, "0..4096", kAffectsCode,                                                 \
    "Threads that one process may compute on. 0 is every core that it is allowed.")                              \
  X(std::string, max_isa, "stretto_max_isa", "", "|avx2|avx512|amx|neon", kAffectsCode,                          \
    "The newest instruction set to use. Empty is the machine's best; another architecture's is ignored.")        \
  X(std::string, subnormals, "stretto_subnormals", "flush", "flush|keep", kAffectsCode,                          \
    "Whether subnormal f32, bf16 and f64 values count as zero, as on XLA:CPU, or are kept, which can be slow.")  \
  X(std::string, backend, "stretto_backend", "compiled", "compiled|interpreter", kAffectsCode,                   \
    "What runs programs. The interpreter is slow and gives the same bits.")                                      \
  X(int, device_count, "xla_force_host_platform_device_count", 1, "1..4096", kKnownToJaxlib,                     \
    "Devices in this process. JAX's jax_num_cpu_devices takes precedence.")                                      \
  X(std::string, dump_to, "xla_dump_to", "", "", kKnownToJaxlib,                                                 \
    "A directory that receives each program before and after optimisation, with its buffers and schedule. - is " \
    "standard output.")                                                                                          \
  X(bool, dump_as_text, "xla_dump_hlo_as_text", false, "", kKnownToJaxlib,                                       \
    "Dumps programs even without xla_dump_to, to standard output.")                                              \
  X(std::string, dump_pass_pattern, "xla_dump_hlo_pass_re", "", "", kKnownToJaxlib,                              \
    "Also dumps the program around each pass whose name this regular expression matches.")

#define STRETTO_TUNING_FLAGS(X)                                                                                       \
  X(std::optional<int64_t>, autotune_level, "xla_gpu_autotune_level", std::nullopt, "0..5", kKnownToJaxlib,           \
    "0 times nothing; 1 and up time candidate kernels; 4 and up also compare their bits. Unset, it is 4 on CUDA, or " \
    "if you name a cache directory or a dump file, and otherwise 0.")                                                 \
  X(std::string, autotune_cache_dir, "xla_gpu_per_fusion_autotune_cache_dir", "", "", kKnownToJaxlib,                 \
    "A directory of tuning results, one file for each fusion, which programs and processes can share.")               \
  X(std::string, autotune_cache_mode, "xla_gpu_experimental_autotune_cache_mode", "AUTOTUNE_CACHE_MODE_UPDATE",       \
    "AUTOTUNE_CACHE_MODE_UPDATE|AUTOTUNE_CACHE_MODE_READ", kKnownToJaxlib,                                            \
    "Whether new results are written to the cache directory.")                                                        \
  X(std::string, dump_autotune_results_to, "xla_gpu_dump_autotune_results_to", "", "", kKnownToJaxlib,                \
    "A file that receives all of the process's tuning results after each compile: text if it ends in .txt or "        \
    ".textproto.")                                                                                                    \
  X(std::string, load_autotune_results_from, "xla_gpu_load_autotune_results_from", "", "", kKnownToJaxlib,            \
    "A file of tuning results. Fusions found there are not timed.")                                                   \
  X(bool, require_stored_tuning, "xla_gpu_require_complete_aot_autotune_results", false, "", kKnownToJaxlib,          \
    "Times nothing, and fails the compile at the first tunable kernel that has no stored result.")                    \
  X(bool, exclude_nondeterministic_ops, "xla_gpu_exclude_nondeterministic_ops", false, "",                            \
    kAffectsCode | kKnownToJaxlib,                                                                                    \
    "Times nothing, and fails the compile at an operation that has no deterministic form.")

#define STRETTO_KERNEL_FLAGS(X)                                                                                        \
  X(bool, reduce_broadcast_fusion, "xla_tpu_rwb_fusion", true, "", kAffectsCode,                                       \
    "Lets a reduce, the broadcast of its result and their consumers be one kernel, as in softmax.")                    \
  X(bool, fused_gemm, "xla_gpu_enable_triton_gemm", true, "", kAffectsCode | kKnownToJaxlib,                           \
    "Lets element-wise work fuse with a dot. False leaves a bare GEMM.")                                               \
  X(std::optional<WordList>, command_buffer, "xla_gpu_enable_command_buffer", std::nullopt,                            \
    "FUSION|CUBLAS|CUBLASLT|CUDNN|CONVOLUTION|COLLECTIVES|CONDITIONAL|WHILE|CUSTOM_CALL|DYNAMIC_SLICE_FUSION",         \
    kAffectsCode | kKnownToJaxlib,                                                                                     \
    "The kinds of step whose runs are recorded once and replayed. Empty records none; unset is all but CONVOLUTION, "  \
    "COLLECTIVES and WHILE.")                                                                                          \
  X(std::optional<int64_t>, graph_level, "xla_gpu_graph_level", std::nullopt, "0..3", kAffectsCode,                    \
    "The older form of xla_gpu_enable_command_buffer, which overrides it: 0 none, 1 fusions and copies, 2 also "       \
    "GEMMs, 3 also convolutions.")                                                                                     \
  X(int, graph_min_size, "xla_gpu_graph_min_graph_size", 5, "0..", kAffectsCode | kKnownToJaxlib,                      \
    "The shortest run of steps that is recorded.")                                                                     \
  X(bool, unsafe_rng_partitioning, "xla_tpu_spmd_rng_bit_generator_unsafe", false, "", kAffectsCode,                   \
    "Each device generates only its shard of rng-bit-generator, from a state of its own. The bits then depend on the " \
    "sharding.")

#define STRETTO_MEMORY_FLAGS(X)                                                                                 \
  X(int64_t, memory_limit_bytes, "stretto_memory_limit_bytes", 0, "0..", kAffectsCode,                          \
    "The memory of one device. 0 is its share of the machine's.")                                               \
  X(int, memory_limit_percent, "xla_gpu_memory_limit_slop_factor", 95, "1..", kAffectsCode | kKnownToJaxlib,    \
    "The share of a device's memory, in percent, that the scheduler plans to use.")                             \
  X(int, scheduler_reruns, "xla_latency_hiding_scheduler_rerun", 1, "0..10", kAffectsCode,                      \
    "How often a schedule that exceeds the memory limit is made again, each time for 0.9 of the limit before.") \
  X(std::string, memory_scheduler, "xla_memory_scheduler", "kDefault", "kDefault|kList|kDfs|kPostOrder|kBrkga", \
    kAffectsCode,                                                                                               \
    "What orders a program for least memory. kDefault is the best of the next three; kBrkga searches for longer.")

#define STRETTO_OVERLAP_FLAGS(X)                                                                                      \
  X(bool, latency_hiding, "xla_gpu_enable_latency_hiding_scheduler", true, "", kAffectsCode | kKnownToJaxlib,         \
    "Orders the program so that collectives overlap compute. False makes them all synchronous.")                      \
  X(TriState, async_all_gather, "xla_enable_async_all_gather", TriState::kAuto, "", kAffectsCode,                     \
    "Whether all-gathers run while kernels do.")                                                                      \
  X(TriState, async_collective_permute, "xla_enable_async_collective_permute", TriState::kAuto, "", kAffectsCode,     \
    "Whether collective-permutes run while kernels do.")                                                              \
  X(std::optional<bool>, async_all_to_all, "xla_tpu_enable_async_all_to_all", std::nullopt, "", kAffectsCode,         \
    "Whether all-to-alls run while kernels do.")                                                                      \
  X(WordList, synchronous_collectives, "xla_gpu_disable_async_collectives", WordList(),                               \
    "ALLREDUCE|ALLGATHER|REDUCESCATTER|COLLECTIVEBROADCAST|ALLTOALL|COLLECTIVEPERMUTE|RAGGEDALLTOALL|ALLCOLLECTIVES", \
    kAffectsCode | kKnownToJaxlib, "The kinds of collective that never run while kernels do.")                        \
  X(std::optional<int64_t>, collectives_in_flight, "xla_gpu_experimental_parallel_collective_overlap_limit",          \
    std::nullopt, "1..", kAffectsCode | kKnownToJaxlib,                                                               \
    "The most collectives in flight at once. Unset, the scheduler chooses.")                                          \
  X(std::optional<bool>, collective_fusion, "xla_tpu_enable_async_collective_fusion", std::nullopt, "", kAffectsCode, \
    "Lets a collective be cut into chunks that advance alongside a kernel. False overrides the next three.")          \
  X(std::optional<bool>, fuse_all_gather, "xla_tpu_enable_async_collective_fusion_fuse_all_gather", std::nullopt, "", \
    kAffectsCode, "Fuses an all-gather with the kernel that consumes it.")                                            \
  X(std::optional<bool>, fuse_all_reduce, "xla_tpu_enable_async_collective_fusion_fuse_all_reduce", std::nullopt, "", \
    kAffectsCode, "Fuses an all-reduce with the kernel that produces it.")                                            \
  X(std::optional<bool>, fuse_all_gather_widely, "xla_tpu_megacore_fusion_allow_ags", std::nullopt, "", kAffectsCode, \
    "Lets an all-gather also fuse with a convolution or an all-reduce.")                                              \
  X(int64_t, windowed_einsum_mib, "xla_jf_spmd_threshold_for_windowed_einsum_mib", -1, "-1..", kAffectsCode,          \
    "A dot whose gathered operand or scattered result has at least this many MiB becomes partial dots between "       \
    "permutes. -1 leaves it to the cost model.")                                                                      \
  X(std::optional<int64_t>, all_gather_latency_bound_bytes, "xla_all_gather_latency_bound_threshold_in_bytes",        \
    std::nullopt, "-1..", kAffectsCode,                                                                               \
    "An all-gather of at most this many bytes is one direct exchange. -1 is never; unset, the cost model chooses.")   \
  X(std::optional<int64_t>, all_reduce_latency_bound_bytes, "xla_all_reduce_latency_bound_threshold_in_bytes",        \
    std::nullopt, "-1..", kAffectsCode,                                                                               \
    "An all-reduce of at most this many bytes is one direct exchange. -1 is never; unset, the cost model chooses.")   \
  X(std::optional<int64_t>, collective_permute_latency_bound_bytes,                                                   \
    "xla_collective_permute_latency_bound_threshold_in_bytes", std::nullopt, "-1..", kAffectsCode,                    \
    "A collective-permute of at most this many bytes is one direct exchange. -1 is never; unset, the cost model "     \
    "chooses.")                                                                                                       \
  X(std::optional<int64_t>, all_to_all_latency_bound_bytes, "xla_all_to_all_latency_bound_threshold_in_bytes",        \
    std::nullopt, "-1..", kAffectsCode,                                                                               \
    "An all-to-all of at most this many bytes is one direct exchange. -1 is never; unset, the cost model chooses.")

#define STRETTO_LOOP_FLAGS(X)                                                                                          \
  X(std::optional<bool>, pipelined_all_gather, "xla_gpu_enable_pipelined_all_gather", std::nullopt, "",                \
    kAffectsCode | kKnownToJaxlib, "Each iteration of a loop issues the next one's all-gather.")                       \
  X(std::optional<bool>, pipelined_reduce_scatter, "xla_gpu_enable_pipelined_reduce_scatter", std::nullopt, "",        \
    kAffectsCode | kKnownToJaxlib, "A reduce-scatter whose result is only stored moves to the next iteration.")        \
  X(std::optional<bool>, pipelined_all_reduce, "xla_gpu_enable_pipelined_all_reduce", std::nullopt, "",                \
    kAffectsCode | kKnownToJaxlib, "An all-reduce whose result is only stored moves to the next iteration.")           \
  X(std::string, pipeline_all_gather, "xla_gpu_pipeline_all_gather", "default", "default|off|on|explicit",             \
    kAffectsCode, "on and off override xla_gpu_enable_pipelined_all_gather; explicit is off.")                         \
  X(std::string, pipeline_reduce_scatter, "xla_gpu_pipeline_reduce_scatter", "default", "default|off|on|explicit",     \
    kAffectsCode, "on and off override xla_gpu_enable_pipelined_reduce_scatter; explicit is off.")                     \
  X(std::string, pipeline_all_reduce, "xla_gpu_pipeline_all_reduce", "default", "default|off|on|explicit",             \
    kAffectsCode, "on and off override xla_gpu_enable_pipelined_all_reduce; explicit is off.")                         \
  X(std::optional<bool>, in_host_all_gather_pipelining, "xla_tpu_enable_ici_ag_pipelining", std::nullopt, "",          \
    kAffectsCode, "Overrides the pipelining of all-gathers for groups within a host.")                                 \
  X(std::optional<bool>, cross_host_all_gather_pipelining, "xla_tpu_enable_ag_backward_pipelining", std::nullopt, "",  \
    kAffectsCode, "Overrides the pipelining of all-gathers for groups across hosts.")                                  \
  X(TriState, loop_variant_in_chain, "xla_should_allow_loop_variant_parameter_in_chain", TriState::kAuto, "",          \
    kAffectsCode, "Whether the operand of a pipelined all-gather may be computed from loop state that changes.")       \
  X(TriState, loop_invariant_in_chain, "xla_should_add_loop_invariant_op_in_chain", TriState::kAuto, "", kAffectsCode, \
    "Whether a loop-invariant operation with other users is copied so that an all-gather can be pipelined.")           \
  X(std::optional<bool>, cross_host_all_reduce_pipelining, "xla_tpu_enable_data_parallel_all_reduce_opt",              \
    std::nullopt, "", kAffectsCode, "Overrides the pipelining of all-reduces for groups across hosts.")                \
  X(std::optional<bool>, defer_different_sizes, "xla_tpu_data_parallel_opt_different_sized_ops", std::nullopt, "",     \
    kAffectsCode, "Also defers a value that cannot wait in its slot of the stacked output, in a buffer of its own.")   \
  X(std::optional<bool>, double_buffering, "xla_gpu_enable_while_loop_double_buffering", std::nullopt, "",             \
    kAffectsCode | kKnownToJaxlib, "Doubles the body of a loop of known length, and halves its trips.")                \
  X(std::optional<int64_t>, all_reduce_combine_bytes, "xla_gpu_all_reduce_combine_threshold_bytes", std::nullopt,      \
    "0..", kAffectsCode | kKnownToJaxlib,                                                                              \
    "Independent all-reduces merge up to this many bytes of results. 0 merges none; unset, the cost model chooses.")   \
  X(std::optional<int64_t>, all_gather_combine_bytes, "xla_gpu_all_gather_combine_threshold_bytes", std::nullopt,      \
    "0..", kAffectsCode | kKnownToJaxlib,                                                                              \
    "Independent all-gathers merge up to this many bytes of results. 0 merges none; unset, the cost model chooses.")   \
  X(std::optional<int64_t>, reduce_scatter_combine_bytes, "xla_gpu_reduce_scatter_combine_threshold_bytes",            \
    std::nullopt, "0..", kAffectsCode | kKnownToJaxlib,                                                                \
    "Independent reduce-scatters merge up to this many bytes of results. 0 merges none; unset, the cost model "        \
    "chooses.")                                                                                                        \
  X(bool, all_gather_combine_by_dim, "xla_gpu_enable_all_gather_combine_by_dim", false, "",                            \
    kAffectsCode | kKnownToJaxlib, "Only all-gathers along the same dimension merge.")                                 \
  X(bool, reduce_scatter_combine_by_dim, "xla_gpu_enable_reduce_scatter_combine_by_dim", false, "",                    \
    kAffectsCode | kKnownToJaxlib, "Only reduce-scatters along the same dimension merge.")

#define STRETTO_COST_FLAGS(X)                                                                                        \
  X(KeyValues, estimator_options, "xla_gpu_analytical_latency_estimator_options", KeyValues(), "",                   \
    kAffectsCode | kKnownToJaxlib,                                                                                   \
    "Overrides the network model's constants, such as nic_speed_gbps (gigabytes a second for each device) and "      \
    "gpus_per_node.")                                                                                                \
  X(bool, unified_cost_model, "xla_gpu_enable_analytical_sol_latency_estimator", true, "",                           \
    kAffectsCode | kKnownToJaxlib, "Prices by measured tables and the S-curve. False prices by peak rates alone.")   \
  X(std::string, collective_table_path, "xla_gpu_experimental_collective_perf_table_path", "", "",                   \
    kAffectsCode | kKnownToJaxlib, "A table of measured collectives, in XLA's format.")                              \
  X(std::string, matmul_table_path, "xla_gpu_experimental_matmul_perf_table_path", "", "",                           \
    kAffectsCode | kKnownToJaxlib, "A table of measured GEMMs, in XLA's format.")                                    \
  X(std::string, profile_path, "xla_gpu_pgle_profile_file_or_directory_path", "", "", kAffectsCode | kKnownToJaxlib, \
    "A recorded profile, or a directory of them, whose times override the model's.")

#define STRETTO_TRANSPORT_FLAGS(X)                                                                     \
  X(int64_t, target_dma_bytes, "megascale_target_dma_size", 8 << 20, "1..", 0,                         \
    "A collective's reads into the arena are merged or split to come near this size.")                 \
  X(int64_t, sparse_reduction_bytes, "megascale_sparse_reduction_threshold", 256 << 10, "0..", 0,      \
    "A reduction across hosts has one reducer for each this many bytes. 0 makes every member one.")    \
  X(int64_t, max_reduction_shard_bytes, "megascale_max_reduction_shard_size", 8 << 20, "1..", 0,       \
    "No shard of a reduction is larger.")                                                              \
  X(int64_t, chunk_bytes, "megascale_chunk_size", 8 << 20, "0..", 0,                                   \
    "A one-to-one transfer travels in chunks of this size. 0 sends it whole.")                         \
  X(std::optional<int64_t>, arena_bytes, "megascale_grpc_premap_memory_bytes", std::nullopt, "0..", 0, \
    "The size of the arena that transfers go through. Unset, it follows what the host can spare.")     \
  X(std::string, network_interface, "stretto_network_interface", "", "", 0,                            \
    "The network interface that a job listens on. Empty is the one that reaches its coordinator.")     \
  X(int, peer_timeout_seconds, "stretto_peer_timeout_seconds", 30, "1..", 0,                           \
    "How long a peer may be unreachable before it counts as lost.")

#define STRETTO_FLAG_TABLE(X) \
  STRETTO_GENERAL_FLAGS(X)    \
  STRETTO_TUNING_FLAGS(X)     \
  STRETTO_KERNEL_FLAGS(X)     \
  STRETTO_MEMORY_FLAGS(X)     \
  STRETTO_OVERLAP_FLAGS(X)    \
  STRETTO_LOOP_FLAGS(X)       \
  STRETTO_COST_FLAGS(X)       \
  STRETTO_TRANSPORT_FLAGS(X)

// Second names, with the first name and their own traits. Of the two, the one given last wins.
#define STRETTO_FLAG_ALIASES(X)                                                              \
  X("xla_tpu_enable_latency_hiding_scheduler", "xla_gpu_enable_latency_hiding_scheduler", 0) \
  X("xla_gpu_deterministic_ops", "xla_gpu_exclude_nondeterministic_ops", kKnownToJaxlib)     \
  X("xla_gpu_threshold_for_windowed_einsum_mib", "xla_jf_spmd_threshold_for_windowed_einsum_mib", kKnownToJaxlib)
