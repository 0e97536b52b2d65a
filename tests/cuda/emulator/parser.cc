// PTX text to a Program.
#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "base/integers.h"
#include "base/text.h"
#include "cuda/emulator/program.h"

namespace stretto::ptx {
namespace {

class Tokens {
 public:
  explicit Tokens(std::string_view text) : rest_(text) { take(); }

  std::string_view peek() const { return next_; }
  int line() const { return line_; }

  std::string_view take() {
    const std::string_view token = next_;
    skip_blanks();
    size_t length = 0;
    while (length < rest_.size() && is_in_word(length)) length += rest_[length] == ':' ? 2 : 1;
    if (rest_.starts_with('"')) length = rest_.find('"', 1) + 1;
    next_ = rest_.substr(0, std::max<size_t>(length, 1));
    rest_.remove_prefix(next_.size());
    return token;
  }

  bool accept(std::string_view token) { return next_ == token && !take().empty(); }
  void expect(std::string_view token) {
    if (!accept(token)) fail(ErrorCode::kInvalidArgument, "expected '{}', not '{}'", token, next_);
  }

  uint64_t number() {
    const bool is_negative = accept("-");
    std::string_view digits = take();
    const bool is_hex =
        digits.size() > 2 && digits[0] == '0' && std::string_view("xXfFdD").find(digits[1]) != digits.npos;
    if (is_hex) digits.remove_prefix(2);
    uint64_t value = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, is_hex ? 16 : 10);
    if (error != std::errc() || (end != digits.end() && *end != 'U')) {
      fail(ErrorCode::kInvalidArgument, "expected a number, not '{}'", digits);
    }
    return is_negative ? -value : value;
  }

 private:
  bool is_in_word(size_t i) const {
    const char c = rest_[i];
    return std::isalnum(c) != 0 || c == '_' || c == '$' || c == '%' || c == '.' || rest_.substr(i, 2) == "::";
  }

  void skip_blanks() {
    for (size_t skipped = 1; skipped > 0; rest_.remove_prefix(skipped)) {
      skipped = !rest_.empty() && std::isspace(rest_[0]) != 0 ? 1 : 0;
      if (rest_.starts_with("//")) skipped = std::min(rest_.find('\n'), rest_.size());
      if (rest_.starts_with('\n')) ++line_;
    }
  }

  std::string_view rest_, next_;
  int line_ = 1;
};

std::optional<Type> type_named(std::string_view word) {
  if (word == "pred") return Type{'p', 8};
  if (word == "bf16" || word == "bf16x2") return Type{'h', 16};
  if (word == "f16x2") return Type{'f', 16};
  if (word == "tf32") return Type{'t', 32};
  if (word.size() < 2 || std::string_view("busf").find(word[0]) == word.npos) return std::nullopt;
  for (int bits : {8, 16, 32, 64}) {
    if (word.substr(1) == std::to_string(bits)) return Type{word[0], bits};
  }
  return std::nullopt;
}

struct Declaration {
  std::string_view name;
  uint32_t alignment = 0, element_bytes = 0, bytes = 0;
  bool is_unsized = false;

  // Takes room at the end of `used` bytes.
  uint32_t place(uint32_t& used) const {
    const auto offset = static_cast<uint32_t>(round_up(used, alignment));
    used = offset + bytes;
    return offset;
  }
};

struct Symbol {
  int first_register = -1;
  uint64_t address = 0, bytes = 0;
};

class Parser {
 public:
  explicit Parser(Program& program) : program_(program), tokens_(program.text) {}

  void run() {
    try {
      while (!tokens_.peek().empty()) directive();
    } catch (const std::exception& error) {
      fail(ErrorCode::kInvalidArgument, "PTX line {}: {}", tokens_.line(), error.what());
    }
  }

 private:
  using Scope = std::map<std::string_view, Symbol>;

  void directive() {
    const std::string_view word = tokens_.take();
    if (word == ".version" || word == ".address_size") {
      tokens_.take();
    } else if (word == ".target") {
      program_.architecture = std::stoi(std::string(tokens_.take().substr(3)));
    } else if (word == ".entry" || word == ".func") {
      function(word == ".entry");
    } else if (word == ".global" || word == ".const") {
      module_data();
    } else if (word == ".shared") {
      shared_variable();
    } else if (word != ".visible" && word != ".extern" && word != ".weak") {
      fail(ErrorCode::kUnimplemented, "the emulator does not know '{}'", word);
    }
  }

  Declaration declaration() {
    Declaration result;
    while (tokens_.peek().starts_with('.')) {
      const std::string_view word = tokens_.take().substr(1);
      const uint32_t alignment = word == "align" ? tokens_.number() : 0;
      if (result.element_bytes == 0) result.alignment = std::max(result.alignment, alignment);
      if (const auto type = type_named(word)) result.element_bytes = result.bytes = type->bytes();
    }
    result.alignment = std::max(result.alignment, result.element_bytes);
    result.name = tokens_.take();
    if (tokens_.accept("[")) {
      result.is_unsized = tokens_.peek() == "]";
      result.bytes *= result.is_unsized ? 0 : tokens_.number();
      tokens_.expect("]");
    }
    return result;
  }

  void module_data() {
    const Declaration variable = declaration();
    auto used = static_cast<uint32_t>(program_.data.size());
    uint32_t offset = variable.place(used);
    program_.data.resize(used);
    scopes_[0][variable.name] = {.address = kModuleWindow + offset};
    if (tokens_.accept("=")) {
      const bool is_list = tokens_.accept("{");
      do {
        const uint64_t value = tokens_.number();
        for (uint32_t i = 0; i < variable.element_bytes; ++i) program_.data.at(offset++) = std::byte(value >> 8 * i);
      } while (tokens_.accept(","));
      if (is_list) tokens_.expect("}");
    }
    tokens_.expect(";");
  }

  // It takes room only in the kernels that use it.
  void shared_variable() {
    const Declaration variable = declaration();
    shared_[variable.name] = variable;
    tokens_.expect(";");
  }

  Symbol local_variable(const Declaration& variable, uint64_t base) {
    if (function_->is_kernel) function_->local_bytes = std::max(function_->local_bytes, kKernelLocals);
    const uint32_t offset = variable.place(function_->is_kernel ? function_->local_bytes : function_locals_);
    STRETTO_CHECK(function_locals_ <= kKernelLocals);
    return scopes_.back()[variable.name] = {.address = base + offset, .bytes = variable.bytes};
  }

  Signature::Parameter parameter() {
    const Declaration variable = declaration();
    if (!function_->is_kernel)
      return {static_cast<uint32_t>(local_variable(variable, kCallParameters).address), variable.bytes};
    const uint32_t offset = variable.place(function_->signature.parameter_bytes);
    scopes_.back()[variable.name] = {.address = offset};
    return {offset, variable.bytes};
  }

  void function(bool is_kernel) {
    Function result{.is_kernel = is_kernel};
    function_ = &result;
    scopes_.emplace_back();
    if (tokens_.accept("(")) {
      result.result = parameter();
      tokens_.expect(")");
    }
    const std::string name(tokens_.take());
    for (tokens_.expect("("); !tokens_.accept(")"); tokens_.accept(","))
      result.signature.parameters.push_back(parameter());
    while (tokens_.peek().starts_with('.')) {
      const std::string_view word = tokens_.take();
      uint32_t product = 1;
      do product *= tokens_.number();
      while (tokens_.accept(","));
      if (word == ".maxntid" || word == ".reqntid") result.signature.most_threads = product;
    }
    if (!tokens_.accept(";")) body();
    scopes_.pop_back();
    program_.functions[name] = std::move(result);
  }

  void body() {
    labels_.clear();
    tokens_.expect("{");
    block();
    function_->code.push_back({.text = "ret", .flow = Instruction::Flow::kReturn});
    for (Instruction& instruction : function_->code) {
      if (instruction.flow == Instruction::Flow::kBranch)
        instruction.target = labels_.at(instruction.operands.at(0).name);
    }
  }

  void block() {
    while (!tokens_.accept("}")) {
      if (tokens_.accept("{")) {
        scopes_.emplace_back();
        block();
        scopes_.pop_back();
      } else if (tokens_.accept(".reg")) {
        registers();
      } else if (tokens_.accept(".shared")) {
        shared_variable();
      } else if (tokens_.peek() == ".local" || tokens_.peek() == ".param") {
        const uint64_t base = tokens_.take() == ".param" ? kCallParameters : 0;
        local_variable(declaration(), base);
        tokens_.expect(";");
      } else if (tokens_.accept(".pragma")) {
        tokens_.take();
        tokens_.expect(";");
      } else {
        statement();
      }
    }
  }

  void registers() {
    tokens_.take();
    do {
      scopes_.back()[tokens_.take()] = {.first_register = function_->registers};
      const bool is_range = tokens_.accept("<");
      function_->registers += is_range ? static_cast<int>(tokens_.number()) : 1;
      if (is_range) tokens_.expect(">");
    } while (tokens_.accept(","));
    tokens_.expect(";");
  }

  const Symbol* find(std::string_view name) {
    for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
      if (const auto found = scope->find(name); found != scope->end()) return &found->second;
    }
    const auto shared = shared_.find(name);
    if (shared == shared_.end()) return nullptr;
    const Declaration& variable = shared->second;
    const uint32_t address =
        variable.is_unsized ? kDynamicShared : variable.place(function_->signature.static_shared_bytes);
    return &(scopes_[1][name] = {.address = address});
  }

  int literal(uint64_t value) {
    const auto [entry, is_new] = function_->literals.try_emplace(value, function_->registers);
    if (is_new) ++function_->registers;
    return entry->second;
  }

  // -1 for a label or a function.
  int value() {
    if (tokens_.peek() == "-" || std::isdigit(tokens_.peek().at(0)) != 0) return literal(tokens_.number());
    const std::string_view name = tokens_.take();
    if (name == "_") return kDiscarded;
    if (name == "%laneid") return kLane;
    for (const auto& [prefix, first] :
         {std::pair("%tid.", kThread), {"%ntid.", kBlockSize}, {"%ctaid.", kBlock}, {"%nctaid.", kGridSize}}) {
      if (name.starts_with(prefix)) return first + (name.back() - 'x');
    }
    if (const Symbol* symbol = find(name))
      return symbol->first_register >= 0 ? symbol->first_register : literal(symbol->address);
    const size_t digits = name.find_last_not_of("0123456789") + 1;
    const Symbol* range = find(name.substr(0, digits));
    if (range != nullptr && range->first_register >= 0)
      return range->first_register + std::stoi(std::string(name.substr(digits)));
    if (name.starts_with('%')) fail(ErrorCode::kUnimplemented, "the emulator does not know {}", name);
    return -1;
  }

  Operand operand() {
    Operand result{.negated = tokens_.accept("!"), .name = tokens_.peek()};
    const std::string_view closing = tokens_.accept("{")   ? "}"
                                     : tokens_.accept("(") ? ")"
                                     : tokens_.accept("[") ? "]"
                                                           : "";
    while (tokens_.peek() != closing) {
      result.registers.push_back(value());
      if (!tokens_.accept(closing.empty() ? "|" : ",")) break;
    }
    if (tokens_.accept("+") || tokens_.peek() == "-") result.offset = static_cast<int64_t>(tokens_.number());
    if (!closing.empty()) tokens_.expect(closing);
    return result;
  }

  void statement() {
    Instruction instruction{.line = tokens_.line()};
    if (tokens_.accept("@")) {
      instruction.guard_negated = tokens_.accept("!");
      instruction.guard = value();
    }
    const std::string_view opcode = tokens_.take();
    if (tokens_.accept(":")) {
      labels_[opcode] = static_cast<int>(function_->code.size());
      return;
    }
    instruction.words = split(opcode, '.');
    for (std::string_view word : instruction.words) {
      if (const auto type = type_named(word)) instruction.types.push_back(*type);
    }
    for (; tokens_.peek() != ";"; tokens_.accept(",")) instruction.operands.push_back(operand());
    instruction.text = {opcode.begin(), tokens_.peek().begin()};
    decode(instruction);
    function_->grain_bits = std::min(function_->grain_bits, shared_grain_bits(instruction));
    tokens_.expect(";");
    function_->code.push_back(std::move(instruction));
  }

  void decode(Instruction& instruction) {
    using enum Instruction::Flow;
    const std::string_view name = instruction.words[0];
    if (name == "bra") {
      instruction.flow = kBranch;
    } else if (name == "ret" || name == "exit") {
      instruction.flow = kReturn;
    } else if (name == "call") {
      instruction.flow = kCall;
      instruction.callee =
          &program_.functions[std::string(instruction.operands.at(instruction.operands.size() - 2).name)];
    } else if (!decode_memory(instruction) && !decode_warp_operation(instruction) && !decode_conversion(instruction) &&
               !decode_arithmetic(instruction)) {
      fail(ErrorCode::kUnimplemented, "the emulator does not know '{}'", instruction.text);
    }
  }

  Program& program_;
  Tokens tokens_;
  std::vector<Scope> scopes_ = {{}};  // the module's, the function's, and those of its blocks
  std::map<std::string_view, Declaration> shared_;
  std::map<std::string_view, int> labels_;
  Function* function_ = nullptr;
  uint32_t function_locals_ = 0;
};

}  // namespace

bool Instruction::has(std::string_view word) const { return std::ranges::find(words, word) != words.end(); }

void parse(Program& program) { Parser(program).run(); }

}  // namespace stretto::ptx
