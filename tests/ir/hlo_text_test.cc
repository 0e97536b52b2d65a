#include <cmath>
#include <set>

#include <gmock/gmock.h>

#include "base/error.h"
#include "ir/builder.h"
#include "ir/elements.h"
#include "ir/float_format.h"
#include "ir/hlo/line.h"
#include "ir/hlo_parser.h"
#include "ir/hlo_printer.h"
#include "ir/operation_counts.h"
#include "ir/verifier.h"

namespace stretto {
namespace {

using testing::HasSubstr;

std::string error_of(const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

std::string parse_error(const std::string& text) {
  return error_of([&] { parse_hlo(text, "m.hlo"); });
}

std::string normalised(const std::string& text) { return print_hlo(parse_hlo(text), {.names = false}); }

// Just as the printer writes it, with every operation that is not plainly element-wise.
constexpr std::string_view kEverything = R"hlo(HloModule all, input_output_alias={{1}: (0, {}, may-alias)}

scan {
  a = f32[] parameter(0)
  b = f32[] parameter(1)
  ROOT c = f32[] add(a, b)
}

argmax {
  a = f32[] parameter(0)
  i = s32[] parameter(1)
  b = f32[] parameter(2)
  j = s32[] parameter(3)
  ROOT values = (f32[], s32[]) tuple(a, j)
}

pool {
  a = f32[] parameter(0)
  b = f32[] parameter(1)
  ROOT two = f32[] constant(2)
}

update {
  a = f32[] parameter(0)
  ROOT b = f32[] parameter(1)
}

choose {
  a = f32[] parameter(0)
  b = f32[] parameter(1)
  ROOT c = pred[] compare(a, b), direction=GE
}

spread {
  ROOT a = f32[] parameter(0)
  b = f32[] parameter(1)
}

less {
  a = f32[] parameter(0)
  b = f32[] parameter(1)
  ROOT c = pred[] compare(a, b), direction=LT, type=TOTALORDER
}

first {
  arguments = (f32[], f32[]) parameter(0)
  ROOT a = f32[] get-tuple-element(arguments), index=0
  b = f32[] get-tuple-element(arguments), index=1
}

second {
  arguments = (f32[], f32[]) parameter(0)
  a = f32[] get-tuple-element(arguments), index=0
  ROOT b = f32[] get-tuple-element(arguments), index=1
}

fused {
  a = f32[] parameter(0)
  ROOT b = f32[] negate(a)
}

more {
  arguments = (s32[], f32[]) parameter(0)
  i = s32[] get-tuple-element(arguments), index=0, metadata={op_name="counter"}
  a = f32[] get-tuple-element(arguments), index=1
  ROOT no = pred[] constant(false)
}

step {
  arguments = (s32[], f32[]) parameter(0)
  i = s32[] get-tuple-element(arguments), index=0
  a = f32[] get-tuple-element(arguments), index=1
  ROOT values = (s32[], f32[]) tuple(i, a)
}

ENTRY main {
  x = f32[4,4] parameter(0), metadata={op_name="a\"b\\c\012\303\251" source_file="f.py" source_line=3}
  i = s32[] parameter(1)
  image = f32[2,5,5,4] parameter(2)
  kernel = f32[6,2,2,2] parameter(3)
  zero = f32[] constant(0)
  odd = f32[2,3] constant({{-0, 1e-45, 0.1}, {-inf, nan, -nan(0x1)}})
  z = c128[1] constant({(1.5, -2)})
  none = s4[2,0] constant({{}, {}})
  state = u64[2] constant({18446744073709551615, 0})
  n = s32[4,4] iota(), iota_dimension=1
  bits = u32[4,4] bitcast-convert(x)
  same = f32[4,4] convert(x)
  rough = f32[4,4] reduce-precision(x), exponent_bits=5, mantissa_bits=3
  wide = f32[4,2,4] broadcast(x), dimensions={0,2}
  both = f32[4,8] concatenate(x, x), dimensions={1}
  part = f32[1,2] dynamic-slice(x, i, i), dynamic_slice_sizes={1,2}
  changed = f32[4,4] dynamic-update-slice(x, part, i, i)
  rows = s32[4,1] slice(n), slice={[0:4], [1:4:3]}
  picked = f32[4] gather(x, rows), offset_dims={}, collapsed_slice_dims={1}, start_index_map={1}, operand_batching_dims={0}, start_indices_batching_dims={0}, slice_sizes={1,1}, index_vector_dim=1
  padded = f32[10,3] pad(x, zero), padding=1_-1_2x0_-1_0
  flat = f32[16] reshape(x)
  back = f32[4,4] reverse(x), dimensions={0,1}
  turned = f32[4,4] transpose(x), dimensions={0,1}
  conv = f64[2,6,2,9] convolution(image, kernel), window={size=2x2 stride=2x1 lhs_dilate=1x2 rhs_dilate=2x1 pad=1_0x-1_2 rhs_reversal=0x1}, dim_labels=b01f_oi10->bf01, feature_group_count=2
  sums = f32[4,4] cumulative(x), dimensions={1}, reverse=true, to_apply=scan
  dots = f32[4] dot(x, x), lhs_batch_dims={0}, lhs_contracting_dims={1}, rhs_batch_dims={1}, rhs_contracting_dims={0}
  spectrum = c64[4,3] fft(x), fft_type=RFFT, fft_length={4,4}
  best = (f32[4], s32[4]) reduce(x, n, zero, i), dimensions={1}, to_apply=argmax
  where = s32[4] get-tuple-element(best), index=1
  pooled = f32[2,3] reduce-window(x, zero), window={size=2x2 stride=2x1}, to_apply=pool
  put = f32[4,4] scatter(x, rows, x), update_window_dims={1}, inserted_window_dims={0}, scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=update
  routed = f32[4,4] select-and-scatter(x, pooled, zero), window={size=2x2 stride=2x1}, select=choose, scatter=spread
  sorted = f32[4,4] sort(x), dimensions={0}, is_stable=true, to_apply=less
  least = (f32[4,2], s32[4,2]) topk(x), k=2, largest=false
  factor = f32[4,4] cholesky(x), lower=true
  random = (u64[2], u32[3]) rng-bit-generator(state), algorithm=rng_philox
  solved = f32[4,4] triangular-solve(x, x), left_side=true, unit_diagonal=true, transpose_a=ADJOINT
  order = token[] after-all()
  values = (f32[], f32[]) tuple(zero, zero)
  branch = f32[] conditional(i, values, values), branch_computations={first, second}
  foreign = (f32[4,4], s32[]) custom-call(x, i), custom_call_target="f", operand_layouts={{0,1},{}}, result_layouts={{0,1},{}}, custom_call_has_side_effect=true, output_to_operand_aliasing={{1}: (1, {})}, api_version=API_VERSION_TYPED_FFI, backend_config={a = 76 : ui8, b = {c = true, d = "\22\0A"}, e = dense<[1.0, 0x7fc00000]> : tensor<2xf32>, "f g" = -1.0e+30 : f64}
  kernel.1 = f32[] fusion(zero), kind=unrolled, calls=fused
  values.1 = (f32[4,4], s32[]) tuple(x, i)
  fence = (f32[4,4], s32[]) opt-barrier(values.1)
  got = (f32[2], u32[], token[]) recv(order), channel_id=3, is_host_transfer=true
  done = (f32[2], token[]) recv-done(got), channel_id=3, is_host_transfer=true
  sent = (f32[4,4], u32[], token[]) send(x, order), channel_id=4, is_host_transfer=true
  done.1 = token[] send-done(sent), channel_id=4, is_host_transfer=true
  values.2 = (s32[], f32[]) tuple(i, zero)
  loop = (s32[], f32[]) while(values.2), condition=more, body=step
  ROOT values.3 = (s32[4], f32[4,4]) tuple(where, changed)
}
)hlo";

TEST(HloText, EveryOperationRoundTrips) {
  const Module module = parse_hlo(kEverything);
  EXPECT_EQ(print_hlo(module), kEverything);
  EXPECT_EQ(module.donated_parameters, (Dims{-1, 0}));
  EXPECT_EQ(module.entry->parameters[0]->origin->op_name, "a\"b\\c\né");
  std::set<Opcode> seen;
  for (const auto& instruction : module.entry->instructions()) seen.insert(instruction->opcode);
#define STRETTO_EXPECT_SEEN(opcode, name, arity, elementwise) \
  EXPECT_TRUE(elementwise || hlo::is_about_devices(name) || seen.contains(Opcode::opcode)) << name;
  STRETTO_OPCODES(STRETTO_EXPECT_SEEN)
#undef STRETTO_EXPECT_SEEN
}

TEST(HloText, ConstantsKeepTheirBits) {
  for (int number = 0; number < static_cast<int>(ElementType::kToken); ++number) {
    const auto type = static_cast<ElementType>(number);
    const int bits = bit_width(type);
    const Literal literal(Shape{type, {int64_t{1} << std::min(bits, 16)}});
    for (int64_t i = 0; i < part_count(literal.shape()); ++i)
      set_element_bits(literal, i, bits <= 16 ? i : hash_combine(hash_combine(7, i), 1));
    Computation computation;
    computation.results = {Builder(computation).constant(literal)};
    EXPECT_TRUE(parse_hlo(print_hlo(computation)).entry->results[0]->literal() == literal) << name_of(type);
  }
}

TEST(HloText, AwkwardNamesBecomeLegalAndUnique) {
  Computation computation;
  for (const char* name : {"x", "x", "x.1", "ROOT", "f32", "1 a\n}", ""}) {
    computation.results.push_back(computation.add_parameter({ElementType::kF32}));
    computation.results.back()->name = name;
  }
  const std::string text = print_hlo(computation);
  EXPECT_THAT(text, HasSubstr("tuple(x, x.1, x.1.1, ROOT.1, f32.1, _1_a__, parameter)"));
  EXPECT_EQ(print_hlo(*parse_hlo(text).entry), text);
}

const std::string kAdd = "add { a = f32[] parameter(0)  b = f32[] parameter(1)  c = add(a, b) }\n";

TEST(HloText, OtherFormsAreMadeCanonical) {
  const std::string x = "e { x = f32[2,3] parameter(0) ";
  const std::string negate = "f { a = f32[2,3] parameter(0)  b = negate(a) } ";
  const std::pair<std::string, std::string> cases[] = {
      {"\xEF\xBB\xBFHloModule m, unknown={a=\"}\"}\r\n// note\r\nENTRY %e (x: f32[2,3]) -> f32[2,3]{1,0} {\r\n"
       "%x = f32[2,3]{0,1:T(8,128)S(1)} parameter(0), sharding={replicated} /* } */\r\n"
       "ROOT %y = f32[2,3] negate(f32[2,3]{0,1} %x), future=[2,4]<=[8]// why\r\n}",
       x + "y = negate(x) }"},
      {negate + x + "y = f32[2,3] call(x), to_apply=f }", x + "y = negate(x) }"},
      {negate + x + "y = f32[2,3] fusion(x), kind=kLoop, calls=f }", x + "y = negate(x) }"},
      {kAdd + x + "y = f32[2,3] map(x, x), dimensions={0,1}, to_apply=add }", x + "y = add(x, x) }"},
      {"e { b = s32[] parameter(1)  p = (f32[], (u8[], s8[])) parameter(0)  q = (u8[], s8[]) get-tuple-element(p), "
       "index=1"
       "  r = get-tuple-element(q), index=1  t = tuple(q, r, b) }",
       "e { a = f32[] parameter(0) u = u8[] parameter(1) s = s8[] parameter(2) b = s32[] parameter(3) t = tuple(u, s, "
       "s, b) }"},
      {x + "t = topk(x), k=1  y = add(t#1, %t#1) }",
       x + "t = topk(x), k=1  i = get-tuple-element(t), index=1  y = add(i, i) }"},
      {x + "y = f32[3,2]{0,1} bitcast(x) }",
       x + "a = f32[6] reshape(x)  b = f32[2,3] reshape(a)  c = transpose(b), dimensions={1,0} }"},
      {x + "y = f32[3,4,2] broadcast(x), dimensions={2,0} }",
       x + "t = transpose(x), dimensions={1,0}  y = f32[3,4,2] broadcast(t), dimensions={0,2} }"},
      {x + "i = s32[5] parameter(1)  y = f32[5,3] gather(x, i), offset_dims={1}, collapsed_slice_dims={0}, "
           "start_index_map={0}, index_vector_dim=1, slice_sizes={1,3} }",
       x + "i = s32[5] parameter(1)  j = s32[5,1] reshape(i)  y = gather(x, j), offset_dims={1}, "
           "collapsed_slice_dims={0}, start_index_map={0}, index_vector_dim=1, slice_sizes={1,3} }"},
      {kAdd + x +
           "z = f32[] constant(0)  y = f32[2,3] reduce-window(x, z), window={size=1x3 pad=0_0x2_0}, to_apply=add }",
       kAdd + x + "z = f32[] constant(0)  y = cumulative(x), dimensions={1}, to_apply=add }"},
      {x + "y = (f32[2,1], s32[2,1]) custom-call(x), custom_call_target=\"TopK\" }", x + "y = topk(x), k=1 }"},
      {x + "y = f32[2,3]{0,1} custom-call(x), custom_call_target=\"f\", operand_layout_constraints={f32[2,3]{0,1}}, "
           "backend_config={a = array<i64: 1, 2>} }",
       x + "t = transpose(x), dimensions={1,0}  y = f32[3,2] custom-call(t), custom_call_target=\"f\", "
           "operand_layouts={{0,1}}, result_layouts={{0,1}}, backend_config={a = dense<[1, 2]> : tensor<2xi64>}  u = "
           "transpose(y), dimensions={1,0} }"},
      {"t { a = f32[] parameter(0) }  f { b = s32[] parameter(0)  c = f32[] convert(b) }"
       "e { p = pred[] parameter(0)  a = f32[] parameter(1)  b = s32[] parameter(2)  c = f32[] conditional(p, a, b), "
       "true_computation=t, false_computation=f }",
       "t { ROOT a = f32[] parameter(0)  b = s32[] parameter(1) }  f { a = f32[] parameter(0)  b = s32[] parameter(1)  "
       "c = f32[] convert(b) }"
       "e { p = pred[] parameter(0)  a = f32[] parameter(1)  b = s32[] parameter(2)  i = s32[] convert(p)  c = "
       "conditional(i, a, b), branch_computations={f, t} }"},
  };
  for (const auto& [loose, canonical] : cases) EXPECT_EQ(normalised(loose), normalised(canonical)) << loose;
}

TEST(HloText, StackFrameTablesGiveOrigins) {
  const Module module = parse_hlo(R"(HloModule m
    FileNames 1 "a.py" 2 "b.py"
    FunctionNames 1 "<module>"
    FileLocations 1 {file_name_id=2 function_name_id=1 line=12 column=0}
    StackFrames 1 {file_location_id=1 parent_frame_id=1}
    ENTRY e { x = f32[] parameter(0), metadata={op_name="x" stack_frame_id=1} })");
  EXPECT_EQ(describe(*module.entry->results[0]), "parameter (x at b.py:12)");
}

TEST(HloText, ElidedConstantsAreReadOnlyWithAWarning) {
  const std::string text =
      print_hlo(parse_hlo("e { c = s8[11] constant({0,1,2,3,4,5,6,7,8,9,10}) }"), {.large_constants = false});
  EXPECT_THAT(parse_error(text), HasSubstr("the dump left out"));
  std::vector<std::string> warnings;
  EXPECT_EQ(parse_hlo(text, "m.hlo", &warnings).entry->results[0]->shape, (Shape{ElementType::kS8, {11}}));
  EXPECT_THAT(warnings, testing::ElementsAre(testing::StartsWith("m.hlo:4:28: ")));
}

TEST(HloText, FmaIsSplitOnlyWithAWarning) {
  const std::string text = "e { x = f32[] parameter(0)  y = fma(x, x, x)  z = fma(x, x, y) }";
  EXPECT_THAT(parse_error(text), HasSubstr("no fused multiply-add"));
  std::vector<std::string> warnings;
  EXPECT_EQ(
      print_hlo(parse_hlo(text, "m.hlo", &warnings), {.names = false}),
      normalised("e { x = f32[] parameter(0)  a = multiply(x, x)  y = add(a, x)  b = multiply(x, x)  z = add(b, y) }"));
  EXPECT_EQ(warnings.size(), 1);
}

TEST(HloErrors, GiveThePlaceAndTheLine) {
  EXPECT_EQ(parse_error("e {\r\n  x = f32[] parameter(0)\r\n  y = f32[] add(x z)\r\n}"),
            "m.hlo:3:19: expected ',' or ')'\n  y = f32[] add(x z)\n                  ^");
}

TEST(HloErrors, SayWhatIsWrong) {
  const std::pair<const char*, const char*> cases[] = {
      {"y = f33[] negate(z)", "expected an element type"},
      {"y = negate(w)", "expected the name of an earlier instruction"},
      {"x = negate(z)", "expected a name that no other instruction"},
      {"y = f32[] outfeed(z)", "not 'outfeed'"},
      {"y = f32[2] negate(z)", "expected the shape that this negate gives, f32[]"},
      {"y = add(x)", "expected 2 operands for add, not 1"},
      {"y = add(x, z)", "must be f32[], not f32[2,3]"},
      {"y = and(z, z)", "not defined on f32"},
      {"y = compare(z, z)", "expected the attribute 'direction'"},
      {"y = compare(z, z), direction=XX", "expected one of EQ, NE"},
      {"y = f32[] parameter(2)", "expected parameter(1)"},
      {"y = s8[] constant(128)", "expected a value of type s8"},
      {"y = s8[3] constant({1, 2})", "1 more in dimension 0"},
      {"y = f32[1000000000000] constant({1})", "expected 1000000000000 values"},
      {"y = f32[4294967296,4294967296] parameter(1)", "too large"},
      {"y = f32[<=4] parameter(1)", "dynamic dimensions"},
      {"y = f32[2,2]{0,0} parameter(1)", "expected a layout"},
      {"y = f32[7] reshape(x)", "number of elements"},
      {"y = transpose(x), dimensions={0,0}", "0 is repeated"},
      {"y = slice(x), slice={[0:2], [1:4]}", "no slice of a dimension of size 3"},
      {"y = pad(x, z), padding=0_0x9223372036854775807_1", "overflows"},
      {"y = f32[2,2] dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={0}", "differ in size"},
      {"y = reduce(x, z), dimensions={2}, to_apply=add", "2 is out of range"},
      {"y = reduce(x, z), dimensions={0}, to_apply=e", "defined earlier"},
      {"y = reduce-window(x, z), window={size=1x1 stride=0x1}, to_apply=add", "stride and dilations must be positive"},
      {"y = while(z), condition=add, body=add", "parameters of its body"},
      {"y = call(x, z), to_apply=add", "expected operands (f32[], f32[])"},
      {"y = get-tuple-element(x), index=0", "has no element 0"},
      {"y = negate(z), metadata={op_name=\"", "close this string"},
      {"y = negate(x#0)", "has no element 0"},
      {"/* y", "close this comment"},
  };
  for (const auto& [line, message] : cases) {
    const std::string error =
        parse_error(kAdd + "e { x = f32[2,3] parameter(0)  z = f32[] constant(0)\n" + line + " }");
    EXPECT_THAT(error, testing::AllOf(testing::StartsWith("m.hlo:3:"), HasSubstr(message))) << line;
  }
}

TEST(HloErrors, NestingAndInliningAreBounded) {
  EXPECT_THAT(parse_error("e { x = " + std::string(100000, '(')), HasSubstr("levels of nesting"));
  std::string loops = "c { p = pred[] parameter(0) } f0 { p = pred[] parameter(0) }";
  for (int i = 0; i < 300; ++i) {
    loops += fmt::format("f{} {{ p = pred[] parameter(0)  q = while(p), condition=c, body=f{} }}", i + 1, i);
  }
  EXPECT_THAT(parse_error(loops), HasSubstr("levels of nesting"));
}

// Damage is either harmless or refused with its place.
TEST(HloErrors, DamagedTextNeverCrashes) {
  const std::string_view replacements[] = {"",  "0", "-1", "7", "9223372036854775807", "x", "i", "order", "values",
                                           "(", "}", ",",  "[]"};
  int refused = 0;
  for (uint64_t seed = 1; seed <= 2000; ++seed) {
    std::string text(kEverything);
    const uint64_t random = hash_combine(hash_combine(seed, 0), 1);
    text.replace(random % text.size(), (random >> 32) % 3, replacements[(random >> 40) % std::size(replacements)]);
    const std::string error = parse_error(text);
    if (error == "no error") continue;
    ++refused;
    ASSERT_THAT(error, testing::StartsWith("m.hlo:")) << seed;
  }
  EXPECT_GT(refused, 1000);
}

TEST(Verifier, FindsBrokenGraphs) {
  const std::pair<void (*)(Module&), const char*> cases[] = {
      {[](Module& m) { m.entry->results[0]->shape.type = ElementType::kS32; }, "its shape must be f32[]"},
      {[](Module& m) { m.entry->results[0]->operands[0] = m.entry->results[0]; }, "does not come before it"},
      {[](Module& m) { m.entry->parameters.pop_back(); }, "repeated or out of range"},
      {[](Module& m) { m.entry->results[0] = nullptr; }, "is not in it"},
      {[](Module& m) { m.donated_parameters = {2}; }, "cannot take over"},
  };
  for (const auto& [damage, message] : cases) {
    Module module = parse_hlo(kAdd);
    damage(module);
    EXPECT_THAT(error_of([&] { verify(module); }), HasSubstr(message));
  }
}

TEST(FloatFormat, RoundsToNearestEvenAndOverflowsAsEachTypeDoes) {
  using enum ElementType;
  const std::tuple<ElementType, double, uint64_t> cases[] = {
      {kF16, 2049, 0x6800},   {kF16, 2051, 0x6802},   {kF16, 65519, 0x7bff},      {kF16, 65520, 0x7c00},
      {kF16, 0x1p-25, 0},     {kF16, 0x1.1p-25, 1},   {kBF16, -HUGE_VAL, 0xff80}, {kF32, 0.1, 0x3dcccccd},
      {kF8E4M3FN, 464, 0x7e}, {kF8E4M3FN, 465, 0x7f}, {kF8E5M2FNUZ, -0.0, 0},     {kF8E4M3FNUZ, 1e9, 0x80},
      {kF4E2M1FN, -1e9, 0xf}, {kF8E8M0FNU, 1, 127},   {kF8E8M0FNU, 0, 0xff},      {kF8E4M3B11FNUZ, 1, 0x58}};
  for (const auto& [type, value, bits] : cases)
    EXPECT_EQ(encode_float(value, type), bits) << name_of(type) << " " << value;
}

TEST(OperationCounts, AddUpArithmeticAndBytes) {
  const OperationCounts counts = count_operations(parse_hlo(kAdd + R"(e {
    x = f32[2,3] parameter(0)
    z = f32[] parameter(1)
    d = f32[2,2] dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={1}
    t = tanh(d)
    r = reduce(t, z), dimensions={0,1}, to_apply=add })"));
  EXPECT_EQ(counts.flops, 2 * 4 * 3 + 3);
  EXPECT_EQ(counts.transcendentals, 4);
  EXPECT_EQ(counts.bytes_accessed, (48 + 16) + (16 + 16) + (20 + 4));
}

}  // namespace
}  // namespace stretto
