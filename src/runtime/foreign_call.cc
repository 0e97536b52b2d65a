#include "runtime/foreign_call.h"

#include "ir/own_targets.h"

namespace stretto {
namespace {

std::atomic<ForeignResolver> foreign_resolver = nullptr;

// The library's setting is the whole process's, so the first call lowers it and the last restores it.
class OneLibraryThread {
 public:
  explicit OneLibraryThread(const ForeignTarget& target) : target_(target) {
    if (target_.set_library_threads == nullptr) return;
    std::lock_guard lock(mutex_);
    if (calls_++ > 0) return;
    saved_ = target_.get_library_threads();
    target_.set_library_threads(1);
  }
  ~OneLibraryThread() {
    if (target_.set_library_threads == nullptr) return;
    std::lock_guard lock(mutex_);
    if (--calls_ == 0) target_.set_library_threads(saved_);
  }

 private:
  static inline std::mutex mutex_;
  static inline int calls_ = 0, saved_ = 1;
  const ForeignTarget& target_;
};

Error* next_random_state(ffi::CallFrame* frame) {
  static std::atomic<uint64_t> draws = 0;
  auto* state = static_cast<uint64_t*>(frame->results.buffers[0]->data);
  state[0] = draws++;  // the key
  state[1] = 0;        // the counter
  return nullptr;
}

ForeignTarget find_target(const Instruction& instruction) {
  const std::string& name = instruction.get<CustomCall>().target;
  ForeignTarget target;
  if (name == kSink && instruction.shape.result_count() == 0) return target;
  if (name == kNextRandomState && instruction.shape.result_count() == 1 &&
      instruction.shape.result(0) == Shape{ElementType::kU64, {2}}) {
    target.stages[static_cast<int>(ffi::Stage::kExecute)] = next_random_state;
    return target;
  }
  const ForeignResolver resolve = foreign_resolver;
  const char* refusal = resolve != nullptr ? resolve(name.c_str(), &target) : "no handlers are registered";
  if (refusal == nullptr && target.stages[static_cast<int>(ffi::Stage::kExecute)] == nullptr) {
    refusal = "it has no handler for the stage `execute`";
  }
  if (refusal != nullptr) fail(ErrorCode::kNotFound, "{}: cannot call '{}': {}", describe(instruction), name, refusal);
  return target;
}

}  // namespace

void set_foreign_resolver(ForeignResolver resolver) { foreign_resolver = resolver; }

bool is_nondeterministic(const std::string& target) {
  ForeignTarget found;
  if (const ForeignResolver resolve = foreign_resolver) resolve(target.c_str(), &found);
  return found.is_nondeterministic;
}

ForeignCall::ForeignCall(const Instruction& instruction, int threads)
    : instruction_(instruction), target_(find_target(instruction)) {
  const auto& call = instruction.get<CustomCall>();
  attributes_ = encode(call.attributes);
  for (size_t i = 0; i < instruction.operands.size(); ++i) {
    add_buffer(instruction.operands[i]->shape, call.operand_layouts, i);
  }
  for (int i = 0; i < instruction.shape.result_count(); ++i) {
    add_buffer(instruction.shape.result(i), call.result_layouts, i);
  }
  buffer_kinds_.assign(buffers_.size(), ffi::Buffers::kBufferKind);
  instantiated_.threads = threads;
  invoke(ffi::Stage::kInstantiate, buffers_, instantiated_);
}

template <typename T>
T* ForeignCall::keep(T value) {
  return static_cast<T*>(kept_.emplace_back(std::make_shared<T>(std::move(value))).get());
}

ffi::Dictionary ForeignCall::encode(const std::vector<ForeignAttribute>& attributes) {
  auto& kinds = *keep(std::vector<ffi::AttributeKind>());
  auto& names = *keep(std::vector<const ffi::Bytes*>());
  auto& values = *keep(std::vector<const void*>());
  for (const ForeignAttribute& attribute : attributes) {
    auto add = [&](ffi::AttributeKind kind, const void* value) {
      kinds.push_back(kind);
      names.push_back(keep(ffi::Bytes{attribute.name.data(), attribute.name.size()}));
      values.push_back(value);
    };
    const Shape& shape = attribute.numbers.shape();
    if (attribute.kind == ForeignAttribute::Kind::kString) {
      add(ffi::AttributeKind::kString, keep(ffi::Bytes{attribute.text.data(), attribute.text.size()}));
    } else if (attribute.kind == ForeignAttribute::Kind::kDictionary) {
      add(ffi::AttributeKind::kDictionary, keep(encode(attribute.entries)));
    } else if (shape.rank() == 0) {
      add(ffi::AttributeKind::kScalar, keep(ffi::Scalar{xla_number_of(shape.type), attribute.numbers.data()}));
    } else {
      add(ffi::AttributeKind::kArray,
          keep(ffi::Array{xla_number_of(shape.type), static_cast<size_t>(shape.elements()), attribute.numbers.data()}));
    }
  }
  return {.size = std::ssize(kinds), .kinds = kinds.data(), .names = names.data(), .values = values.data()};
}

void ForeignCall::add_buffer(const Shape& shape, const std::vector<Dims>& layouts, size_t position) {
  const bool is_read = target_.stages[static_cast<int>(ffi::Stage::kExecute)] != nullptr;
  if (is_read && shape.type != ElementType::kPred && bit_width(shape.type) % 8 != 0) {
    fail(ErrorCode::kUnimplemented, "{}: handlers expect {} packed into bytes; bitcast it to uint8 first",
         describe(instruction_), name_of(shape.type));
  }
  Dims& dims = *keep(shape.dims);
  if (position < layouts.size()) {
    const Dims& minor_to_major = layouts[position];
    for (size_t i = 0; i < minor_to_major.size(); ++i) dims[minor_to_major[i]] = shape.dims[dims.size() - 1 - i];
  }
  buffers_.push_back({.type = xla_number_of(shape.type), .rank = shape.rank(), .dims = dims.data()});
}

void ForeignCall::invoke(ffi::Stage stage, std::vector<ffi::Buffer>& buffers, ffi::Context& context) const {
  const ffi::Handler handler = target_.stages[static_cast<int>(stage)];
  if (handler == nullptr) return;
  std::vector<ffi::Buffer*> pointers(buffers.size());
  for (size_t i = 0; i < buffers.size(); ++i) pointers[i] = &buffers[i];
  const int64_t arity = std::ssize(instruction_.operands);
  const ffi::CallFrame frame = {.stage = stage,
                                .arguments = {.size = arity, .kinds = buffer_kinds_.data(), .buffers = pointers.data()},
                                .results = {.size = std::ssize(buffers) - arity,
                                            .kinds = buffer_kinds_.data(),
                                            .buffers = pointers.data() + arity},
                                .attributes = attributes_};
  if (const Outcome failure = ffi::invoke(handler, frame, context)) {
    fail(failure->code(), "{} (in the call of '{}' by {})", failure->what(), instruction_.get<CustomCall>().target,
         describe(instruction_));
  }
}

void ForeignCall::run(std::span<void* const> operands, std::span<void* const> results, ffi::Caller caller) const {
  std::vector<ffi::Buffer> buffers = buffers_;
  for (size_t i = 0; i < operands.size(); ++i) buffers[i].data = operands[i];
  for (size_t i = 0; i < results.size(); ++i) buffers[operands.size() + i].data = results[i];
  ffi::Context context = instantiated_;
  context.caller = caller;
  const OneLibraryThread one_thread(target_);
  for (ffi::Stage stage : {ffi::Stage::kPrepare, ffi::Stage::kInitialize, ffi::Stage::kExecute}) {
    invoke(stage, buffers, context);
  }
}

}  // namespace stretto
