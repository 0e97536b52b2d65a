#include <set>

#include <gtest/gtest.h>

#include "contractions/bf16_model.h"
#include "contractions/foreign_tiles.h"
#include "contractions/harness.h"
#include "cpu/library/bf16_probe.h"
#include "cpu/library/dot.h"
#include "cpu/library/dot_blocks.h"
#include "cpu/library/dot_pairs.h"
#include "numerics/float_mode.h"

namespace stretto::cpu {
namespace {

const DotDims kMatrixProduct = {{}, {}, {1}, {0}};

Machine host(int threads) { return detect_machine("", threads); }

// Tiny caches make several blocks of a small problem.
Machine random_machine(Random& random) {
  Machine machine = host(static_cast<int>(random.among({1, 1, 2, 3})));
  machine.l2_bytes = random.among({8 << 10, 64 << 10, 512 << 10});
  machine.l1_bytes = machine.l2_bytes / 16;
  return machine;
}

// Up to three sizes whose product is at most `most`.
Dims random_sizes(Random& random, int64_t most) {
  Dims sizes(random.among({0, 1, 1, 1, 1, 2, 2, 3}));
  for (int64_t& size : sizes) {
    size = random.between(1, std::min(most, random.among({4, 20, 70, 300, most})));
    most /= size;
  }
  return sizes;
}

Case random_dot(Random& random, ElementType type, Values values) {
  constexpr int64_t kMostProducts = 60'000;
  Dims groups[4];  // batch, left free, right free, contracting
  int64_t budget = kMostProducts;
  for (int64_t group : random.permutation(4)) {
    if (group > 0 || random.one_in(3)) groups[group] = random_sizes(random, std::min<int64_t>(budget, 5000));
    budget /= product(groups[group]);
  }
  const auto place = [&](const Dims& free, Dims& batch, Dims& contracting) {
    const Dims sizes = joined(joined(groups[0], groups[3]), free);
    const Dims places = random.permutation(std::ssize(sizes));
    batch.assign(places.begin(), places.begin() + std::ssize(groups[0]));
    contracting.assign(places.begin() + std::ssize(batch), places.end() - std::ssize(free));
    return pick(sizes, inverse_permutation(places));
  };
  DotDims dims;
  const Dims left = place(groups[1], dims.lhs_batch, dims.lhs_contracting);
  const Dims right = place(groups[2], dims.rhs_batch, dims.rhs_contracting);
  return {Opcode::kDot, dims, type, left, right, random, {Layouts::kWithGaps, values}};
}

// Tries tilings that the cost model would not pick too, and returns the forms that ran.
std::set<TileForm> check_tilings(const Case& dot, const Microkernels& kernels, int tries, Random& random) {
  const Machine machine = random_machine(random);
  const Contraction contraction = dot_contraction(dot.instruction().get<DotDims>(), dot.arrays());
  const std::vector<DotChoice> choices = dot_choices(contraction, kernels, machine);
  std::set<TileForm> forms;
  for (int i = 0; i < tries; ++i) {
    DotChoice choice = choices[random.bits() % choices.size()];
    DotTiling& tiling = choice.tiling;
    const auto steps = static_cast<int64_t>(contraction.leaf_bounds.size() - 1) >> tiling.tile_depth;
    tiling.subtrees = std::min(steps, random.among({1, 1, 2, 8}));
    tiling.tasks = machine.threads > 1 ? random.between(1, 5) : 1;
    forms.insert(tiling.form);
    EXPECT_TRUE(dot.is_computed_by(*make_contraction(contraction, choice, machine), machine.threads))
        << dot.description() << "form " << static_cast<int>(tiling.form) << ", tile " << tiling.tile_rows << "x"
        << tiling.tile_vectors << ", depth " << tiling.tile_depth << ", subtrees " << tiling.subtrees;
  }
  return forms;
}

void check_routine(const Case& product, const Machine& machine) {
  ASSERT_TRUE(has_routine(product.instruction()));
  EXPECT_TRUE(product.is_computed_by(*make_routine(product.instruction(), product.arrays(), machine), machine.threads))
      << product.description();
}

TEST(Dot, EveryTilingHasTheInterpretersBits) {
  std::set<TileForm> forms;
  for (int seed = 0; seed < 400 && !HasFailure(); ++seed) {
    Random random(seed);
    const ElementType type = random.operand_type();
    const Case dot = random_dot(random, type, random.one_in(8) ? Values::kWithNonFinite : Values::kOrdinary);
    check_routine(dot, random_machine(random));
    forms.merge(check_tilings(dot, *STRETTO_FOR_ISA(host(1).isa, microkernels)(type), 16, random));
  }
  EXPECT_EQ(forms.size(), kTileForms);
}

TEST(Dot, OtherMachinesTilesHaveTheSameBits) {
  const std::pair<Isa, ElementType> targets[] = {
      {Isa::kAvx512, ElementType::kF32}, {Isa::kAvx512, ElementType::kBF16}, {Isa::kNeon, ElementType::kF64}};
  std::set<TileForm> forms;
  for (int seed = 0; seed < 210 && !HasFailure(); ++seed) {
    Random random(seed);
    const auto [isa, type] = targets[seed % 3];
    forms.merge(
        check_tilings(random_dot(random, type, Values::kOrdinary), *foreign_microkernels(isa, type), 8, random));
  }
  EXPECT_EQ(forms.size(), kTileForms);
}

TEST(Dot, LengthsAroundTheLeafAndLargeShapes) {
  const Dims shapes[] = {{7, 256, 17},   {7, 257, 17},  {1, 512, 100},   {1, 513, 100}, {100, 1025, 1}, {1, 70'001, 1},
                         {3, 20'000, 9}, {5000, 7, 10}, {130, 600, 300}, {1, 40, 9000}, {2, 300, 2100}};
  Random random(1);
  for (const Dims& shape : shapes) {
    const Case dot(Opcode::kDot, kMatrixProduct, ElementType::kF32, {shape[0], shape[1]}, {shape[1], shape[2]}, random,
                   {Layouts::kPermuted});
    for (int threads : {1, 2, 16}) check_routine(dot, host(threads));
    check_tilings(dot, *STRETTO_FOR_ISA(host(1).isa, microkernels)(ElementType::kF32), 8, random);
  }
}

void check_transposed_tiles(const Case& dot, ElementType type) {
  const Contraction contraction = dot_contraction(dot.instruction().get<DotDims>(), dot.arrays());
  Machine machine = detect_machine("avx2", 3);
  machine.l2_bytes = 8 << 10;
  int checked = 0;
  for (const DotChoice& whole : dot_choices(contraction, type, machine)) {
    if (whole.tiling.form != TileForm::kTransposed) continue;
    DotChoice choice = split_for_threads(contraction, whole, machine);
    if (++checked % 2 == 0 && contraction.leaf_bounds.size() > 2) choice.tiling.subtrees = 2;
    EXPECT_TRUE(dot.is_computed_by(*make_contraction(contraction, choice, machine), machine.threads))
        << dot.description();
  }
  EXPECT_GT(checked, 1) << dot.description();
}

// From 128 vectors and 16 times the L2 cache on, the lanes of a transposed tile lie far apart.
TEST(Dot, TallMatricesTimesVectorsOnBothSidesOfLongStreams) {
  Random random(4);
  const Dims shapes[] = {{1, 33, 1016}, {1, 33, 1017},  {1, 32, 1024}, {1, 33, 1024}, {1, 33, 1039},
                         {1039, 33, 1}, {1, 515, 1031}, {2, 261, 509}, {3, 40, 2053}};
  for (ElementType type : {ElementType::kF32, ElementType::kF64}) {
    for (const Dims& shape : shapes) {
      check_transposed_tiles({Opcode::kDot,
                              DotDims{{}, {}, {1}, {1}},
                              type,
                              {shape[0], shape[1]},
                              {shape[2], shape[1]},
                              random,
                              {.values = shape[2] == 1039 ? Values::kWithNonFinite : Values::kOrdinary}},
                             type);
    }
    check_transposed_tiles({Opcode::kDot, DotDims{{0}, {0}, {2}, {2}}, type, {2, 1, 33}, {2, 1039, 33}, random}, type);
  }
}

// Tiles of five and six rows take whole blocks in halves, where their panel is two vectors wide.
TEST(Dot, WidenedBf16TilesAroundWholeBlocks) {
  Random random(5);
  const Machine machine = detect_machine("avx2", 1);
  for (int64_t terms : {31, 32, 33, 64, 95, 300}) {
    const Case dot(Opcode::kDot, kMatrixProduct, ElementType::kBF16, {11, terms}, {terms, 39}, random,
                   {.values = terms == 95 ? Values::kWithNonFinite : Values::kOrdinary});
    const Contraction contraction = dot_contraction(kMatrixProduct, dot.arrays());
    int checked = 0;
    for (const DotChoice& choice : dot_choices(contraction, ElementType::kBF16, machine)) {
      if (choice.tiling.form != TileForm::kWidened) continue;
      EXPECT_TRUE(dot.is_computed_by(*make_contraction(contraction, choice, machine), 1)) << dot.description();
      ++checked;
    }
    EXPECT_GT(checked, 0) << dot.description();
  }
}

TEST(Dot, SubnormalsAreKeptExceptInBf16) {
  const FloatModeScope keep(Subnormals::kKeep);
  Random random(2);
  for (ElementType type : {ElementType::kF32, ElementType::kBF16}) {
    for (int64_t terms : {1, 3, 40, 513, 2000}) {
      check_routine({Opcode::kDot, kMatrixProduct, type, {29, terms}, {terms, 39}, random, {.values = Values::kTiny}},
                    host(1));
    }
  }
}

TEST(Dot, PanelsAreNotPackedAgain) {
  const Machine machine = host(1);
  for (int64_t rows : {1, 4, 16, 200}) {
    const int64_t width = dot_panel_width(ElementType::kF32, rows, machine);
    const auto dense = [](const Dims& dims) { return View{ElementType::kF32, dims, row_major_strides(dims)}; };
    const Contraction contraction =
        dot_contraction({{}, {}, {1}, {1}}, {dense({rows, 384}), dense({24, 384, width}), dense({rows, 24, width})});
    const DotTiling tiling = choose_dot(contraction, ElementType::kF32, machine).tiling;
    EXPECT_EQ(tiling.form, TileForm::kOuter) << rows;
    EXPECT_FALSE(tiling.pack_left || tiling.pack_right || tiling.swap_operands) << rows;
  }
}

TEST(Dot, LargeWorkFeedsManyThreadsAndSmallWorkOne) {
  const auto tasks = [](int64_t rows, int64_t terms, int64_t columns, int threads = 128) {
    const auto dense = [](const Dims& dims) { return View{ElementType::kF32, dims, row_major_strides(dims)}; };
    const Contraction contraction =
        dot_contraction(kMatrixProduct, {dense({rows, terms}), dense({terms, columns}), dense({rows, columns})});
    return choose_dot(contraction, ElementType::kF32, host(threads)).tiling.tasks;
  };
  EXPECT_GE(tasks(1024, 1024, 1024), 100);
  EXPECT_GE(tasks(24, 1'000'000, 16), 100);
  EXPECT_GE(tasks(1, 4096, 4096), 100);
  EXPECT_EQ(tasks(32, 32, 32), 1);
  EXPECT_LE(tasks(512, 512, 512, 2), 16);
  EXPECT_GT(tasks(16384, 4096, 16384, 2), 16);
}

// Runs the models of both units, and the units themselves where the machine has them.
void check_bf16_tiles(const Case& dot, const Machine& machine) {
  const Contraction contraction = dot_contraction(dot.instruction().get<DotDims>(), dot.arrays());
  for (Bf16Unit unit : {Bf16Unit::kAvx512, Bf16Unit::kAmx}) {
    for (const PairTiles* tiles : {&modelled_tiles(unit), unit <= machine.bf16_unit ? trusted_tiles(unit) : nullptr}) {
      if (tiles == nullptr) continue;
      const auto routine = make_pair_dot(choose_pair_blocking(contraction, *tiles, machine), *tiles, machine);
      EXPECT_TRUE(dot.is_computed_by(*routine, machine.threads))
          << dot.description() << "unit " << static_cast<int>(unit) << ", modelled "
          << (tiles == &modelled_tiles(unit));
    }
  }
  EXPECT_EQ(configured_threads(), 0);
}

TEST(Bf16Dot, AnyLayoutHasTheInterpretersBits) {
  const FloatModeScope keep(Subnormals::kKeep);
  for (int seed = 0; seed < 36 && !HasFailure(); ++seed) {
    Random random(seed);
    const Case dot = random_dot(random, ElementType::kBF16, static_cast<Values>(seed % 3));
    const Contraction contraction = dot_contraction(dot.instruction().get<DotDims>(), dot.arrays());
    // A model is slow on many matrices that are each padded to a tile.
    const Machine machine = random_machine(random);
    if (choose_pair_blocking(contraction, modelled_tiles(Bf16Unit::kAmx), machine).cycles > 100'000) continue;
    check_bf16_tiles(dot, machine);
  }
}

TEST(Bf16Dot, SizesAroundTilesBlocksAndLeaves) {
  const FloatModeScope keep(Subnormals::kKeep);
  const Dims shapes[] = {{32, 32, 32},  {33, 31, 65},  {70, 33, 100}, {31, 256, 40},
                         {40, 257, 31}, {65, 513, 35}, {9, 1025, 17}, {17, 2300, 9}};
  Random random(5);
  for (const Dims& shape : shapes) {
    for (Values values : {Values::kOrdinary, Values::kWithNonFinite, Values::kTiny}) {
      const Case dot(Opcode::kDot, kMatrixProduct, ElementType::kBF16, {shape[0], shape[1]}, {shape[1], shape[2]},
                     random, {Layouts::kPermuted, values});
      check_bf16_tiles(dot, random_machine(random));
      check_routine(dot, host(2));
    }
  }
}

#if defined(__x86_64__)
TEST(Int8Dot, AnyLayoutOnEachInstructionSet) {
  for (int seed = 0; seed < 60 && !HasFailure(); ++seed) {
    Random random(seed);
    const Dims sizes = {random.between(1, 70), random.among({31, 32, 257, 1025}), random.between(1, 70)};
    const Case dot = seed % 2 == 0 ? random_dot(random, ElementType::kS8, Values::kOrdinary)
                                   : Case(Opcode::kDot, kMatrixProduct, ElementType::kS8, {sizes[0], sizes[1]},
                                          {sizes[1], sizes[2]}, random, {Layouts::kPermuted});
    const Contraction contraction = dot_contraction(dot.instruction().get<DotDims>(), dot.arrays());
    Machine machine = random_machine(random);
    if (random.one_in(3)) machine.isa = Isa::kAvx2;
    const bool has_vnni = __builtin_cpu_supports("avx512vnni") != 0 && random.one_in(2);
    const PairTiles& tiles = STRETTO_FOR_ISA(machine.isa, int8_tiles)(has_vnni);
    const auto routine = make_pair_dot(choose_pair_blocking(contraction, tiles, machine), tiles, machine);
    EXPECT_TRUE(dot.is_computed_by(*routine, machine.threads)) << dot.description();
  }
}
#endif

TEST(Dot, OfTwoLongVectors) {
  Random random(3);
  for (int64_t terms : {1024, 1025, 1030, 2048, 2049, 2056, 5001, 32768, 32800, 100'003}) {
    for (ElementType type : {ElementType::kF32, ElementType::kF64}) {
      const Values values = terms % 3 == 0 ? Values::kWithNonFinite : Values::kOrdinary;
      const Case dot(Opcode::kDot, DotDims{{}, {}, {0}, {0}}, type, {terms}, {terms}, random,
                     {Layouts::kRowMajor, values});
      check_routine(dot, host(static_cast<int>(random.among({1, 2, 3}))));
    }
  }
}

TEST(Bf16Dot, PanelsAndBatches) {
  Random random(6);
  for (int64_t width : {16, 24, 48, 64}) {
    const Case dot(Opcode::kDot, DotDims{{0}, {0}, {2}, {2}}, ElementType::kBF16, {2, 37, 270}, {2, 3, 270, width},
                   random);
    check_bf16_tiles(dot, host(width == 16 ? 1 : 3));
  }
}

TEST(Bf16Dot, TheProbeRefusesAnotherOrderOfSums) {
  for (Bf16Unit unit : {Bf16Unit::kAvx512, Bf16Unit::kAmx}) {
    PairTiles tiles = modelled_tiles(unit);
    EXPECT_TRUE(agrees_with_fma(tiles));
    tiles.pairing = tiles.pairing == Pairing::kNeighbours ? Pairing::kSameChain : Pairing::kNeighbours;
    EXPECT_FALSE(agrees_with_fma(tiles));
  }
}

TEST(Bf16Dot, TheHardwarePassesTheProbe) {
  const Bf16Unit unit = host(1).bf16_unit;
  if (unit == Bf16Unit::kNone) GTEST_SKIP() << "this CPU has no bf16 instructions";
  EXPECT_NE(trusted_tiles(Bf16Unit::kAvx512), nullptr);
  if (unit == Bf16Unit::kAmx) {
    EXPECT_NE(trusted_tiles(unit), trusted_tiles(Bf16Unit::kAvx512)) << "AMX is not permitted, or has other bits";
  }
}

TEST(Bf16Dot, TheInstructionSetCanBeCapped) {
  EXPECT_LT(detect_machine("avx512", 1).bf16_unit, Bf16Unit::kAmx);
  EXPECT_EQ(detect_machine("avx2", 1).bf16_unit, Bf16Unit::kNone);
  EXPECT_EQ(detect_machine("amx", 1).bf16_unit, host(1).bf16_unit);
  EXPECT_EQ(trusted_tiles(Bf16Unit::kNone), nullptr);
}

TEST(Bf16Dot, IsPickedForLargeMatricesAndFeedsManyThreads) {
  // The tasks, or 0 if it is not picked.
  const auto tasks = [](int64_t rows, int64_t terms, int64_t columns, int threads) {
    const auto dense = [](const Dims& dims) { return View{ElementType::kBF16, dims, row_major_strides(dims)}; };
    const Contraction dot =
        dot_contraction(kMatrixProduct, {dense({rows, terms}), dense({terms, columns}), dense({rows, columns})});
    const Machine machine = host(threads);
    const PairBlocking blocking = choose_pair_blocking(dot, modelled_tiles(Bf16Unit::kAmx), machine);
    return is_quicker(blocking, choose_dot(dot, ElementType::kBF16, machine), machine) ? blocking.tasks : 0;
  };
  EXPECT_GE(tasks(1024, 1024, 1024, 128), 100);
  EXPECT_EQ(tasks(64, 64, 64, 1), 1);
  EXPECT_EQ(tasks(4, 4, 4, 1), 0);
  EXPECT_EQ(tasks(1, 100'000, 1, 1), 0);
  EXPECT_EQ(tasks(32, 1'000'000, 32, 128), 0);
}

// An input's size along a dimension, and a window that fits it.
int64_t add_random_window(Random& random, int64_t largest, Convolution& convolution) {
  for (;;) {
    const int64_t size = random.between(1, largest);
    const WindowDim window = {
        random.between(1, 4),  random.among({1, 1, 1, 2, 3}),    random.among({0, 0, 1, 1, 3, -1, -2}),
        random.between(-1, 2), random.among({1, 1, 1, 2, 3, 4}), random.among({1, 1, 1, 2, 3}),
        random.one_in(3)};
    if ((size - 1) * window.base_dilation + window.low + window.high < (window.size - 1) * window.window_dilation)
      continue;
    convolution.window.push_back(window);
    return size;
  }
}

Case random_convolution(Random& random) {
  Convolution convolution;
  const int64_t rank = random.among({0, 1, 1, 2, 2, 2, 3});
  const bool is_depthwise = random.one_in(5);
  const int64_t groups = is_depthwise ? random.between(8, 20) : random.among({1, 1, 1, 2, 3});
  (random.one_in(3) ? convolution.batch_groups : convolution.feature_groups) = groups;
  const int64_t features = is_depthwise ? 1 : random.among({1, 3, 8, 33, rank < 3 ? 150 : 20});
  Dims input = {random.between(1, 3) * convolution.batch_groups, features * convolution.feature_groups};
  Dims kernel = {features, groups * (is_depthwise ? 1 : random.between(1, 18))};
  for (int64_t dim = 0; dim < rank; ++dim) {
    input.push_back(add_random_window(random, rank == 1 ? 40 : rank == 2 ? 10 : 4, convolution));
    kernel.push_back(convolution.window.back().size);
  }
  const auto place = [&](int64_t& first, int64_t& second, Dims& spatial) {
    const Dims places = random.permutation(rank + 2);
    first = places[0];
    second = places[1];
    spatial.assign(places.begin() + 2, places.end());
    return inverse_permutation(places);
  };
  input = pick(input, place(convolution.input_batch, convolution.input_feature, convolution.input_spatial));
  kernel = pick(kernel,
                place(convolution.kernel_input_feature, convolution.kernel_output_feature, convolution.kernel_spatial));
  place(convolution.output_batch, convolution.output_feature, convolution.output_spatial);
  return {Opcode::kConvolution, convolution, random.operand_type(), input, kernel, random, {Layouts::kPermuted}};
}

TEST(Convolution, HasTheInterpretersBits) {
  for (int seed = 0; seed < 700 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const Case convolution = random_convolution(random);
    check_routine(convolution, random_machine(random));
  }
}

TEST(Convolution, ALargeBatchIsPaddedAFewImagesAtATime) {
  const WindowDim same = {.size = 3, .low = 1, .high = 1};
  const Convolution channels_last = {{same, same}, 0, 3, 2, 3, 0, 3, {1, 2}, {0, 1}, {1, 2}};
  Random random(3);
  const Case convolution(Opcode::kConvolution, channels_last, ElementType::kF32, {12, 30, 31, 8}, {3, 3, 8, 16},
                         random);
  for (int threads : {1, 2, 3}) {
    Machine machine = host(threads);
    machine.l2_bytes = 512 << 10;
    check_routine(convolution, machine);
    EXPECT_LT(make_routine(convolution.instruction(), convolution.arrays(), machine)->scratch_bytes(),
              12 * 30 * 31 * 8 * 4);
  }
}

TEST(Convolution, DepthwiseWithChannelsFirst) {
  Random random(7);
  for (int64_t channels : {7, 19, 48}) {
    const WindowDim down = {.size = 13, .low = 1, .high = 1};
    const WindowDim across = {.size = 11, .low = 1, .high = 1};
    const Convolution of_weights = {{down, across}, 1, 0, 0, 1, 1, 0, {2, 3}, {2, 3}, {2, 3}, 1, channels};
    const WindowDim spread = {.size = 3, .low = 1, .high = 2, .base_dilation = 2, .reversed = true};
    const Convolution of_input = {{spread, spread}, 0, 1, 1, 0, 0, 1, {2, 3}, {2, 3}, {2, 3}, channels};
    const Dims sizes = {5, channels, 13, 11};
    for (ElementType type : {ElementType::kF32, ElementType::kF64, ElementType::kBF16}) {
      const Case weights(Opcode::kConvolution, of_weights, type, sizes, sizes, random);
      const Case input(Opcode::kConvolution, of_input, type, sizes, {channels, 1, 3, 3}, random);
      for (int threads : {1, 2, 3}) {
        check_routine(weights, host(threads));
        check_routine(input, host(threads));
      }
    }
  }
}

TEST(Convolution, GradientsWithLongSums) {
  const Convolution of_weights = {
      {{.size = 17, .low = 1, .high = 1}, {.size = 19, .low = 1, .high = 1}}, 3, 0, 0, 3, 2, 3, {1, 2}, {1, 2}, {0, 1}};
  Random random(4);
  for (Layouts layouts : {Layouts::kRowMajor, Layouts::kPermuted, Layouts::kPermuted}) {
    const Case gradient(Opcode::kConvolution, of_weights, ElementType::kF32, {9, 17, 19, 5}, {9, 17, 19, 20}, random,
                        {layouts});
    for (int threads : {1, 3}) check_routine(gradient, host(threads));
  }
}

}  // namespace
}  // namespace stretto::cpu
