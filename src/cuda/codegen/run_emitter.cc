#include "cuda/codegen/run_emitter.h"

#include <numeric>

namespace stretto::cuda {
namespace {

constexpr unsigned kWordBits = 32;

llvm::Align alignment_of(const llvm::Type* type) {
  return llvm::Align(type->getPrimitiveSizeInBits().getFixedValue() / 8);
}

// Elements narrower than a register share one.
llvm::Type* packed_type(GpuEmitter& e, llvm::Type* element, int64_t count) {
  const unsigned bits = element->getScalarSizeInBits();
  if (count == 1) return element;
  if (bits >= kWordBits) return llvm::FixedVectorType::get(element, count);
  if (bits * count <= kWordBits) return e.getIntNTy(bits * count);
  return llvm::FixedVectorType::get(e.getInt32Ty(), bits * count / kWordBits);
}

Value* unpack(GpuEmitter& e, Value* packed, llvm::Type* element, int64_t number) {
  const unsigned bits = element->getScalarSizeInBits(), word_bits = packed->getType()->getScalarSizeInBits();
  Value* word = lanes_of(packed) > 0 ? e.CreateExtractElement(packed, number * bits / word_bits) : packed;
  return bits == word_bits ? word : e.CreateTrunc(e.CreateLShr(word, number * bits % word_bits), element);
}

Value* pack(GpuEmitter& e, const std::vector<Value*>& elements) {
  llvm::Type* type = packed_type(e, elements[0]->getType(), std::ssize(elements));
  const size_t bits = elements[0]->getType()->getScalarSizeInBits(), sharing = type->getScalarSizeInBits() / bits;
  Value* packed = llvm::PoisonValue::get(type);
  for (size_t first = 0; first < elements.size(); first += sharing) {
    Value* word = e.CreateZExt(elements[first], type->getScalarType());
    for (size_t i = 1; i < sharing; ++i)
      word = e.CreateOr(word, e.CreateShl(e.CreateZExt(elements[first + i], word->getType()), i * bits));
    packed = type->isVectorTy() ? e.CreateInsertElement(packed, word, first / sharing) : word;
  }
  return packed;
}

int64_t step_of(const Affine& index, int variable) { return variable < 0 ? 0 : index.scale_of(variable); }

}  // namespace

RunEmitter::RunEmitter(GpuEmitter& emitter, const Nest& nest, ValueEmitter& values) : e_(emitter), values_(values) {
  std::map<std::tuple<int, Affine, int32_t>, size_t> numbers;
  const auto add = [&](std::vector<Group>& groups, int32_t node, Group group) {
    const int64_t constant = std::exchange(group.index.constant, 0);
    const auto [entry, is_new] = numbers.try_emplace({group.array, group.index, group.guard}, groups.size());
    if (is_new) groups.push_back(std::move(group));
    groups[entry->second].members.emplace_back(node, constant);
  };
  const std::vector<int> reduced = nest.variables_that(Variable::Role::kReduced);
  for (int32_t id : nest.live_nodes()) {
    const Leaf* leaf = nest.leaf_of(id);
    if (leaf == nullptr || !leaf->is_load()) continue;
    // What a reduction reads once for all its terms is not read in its runs.
    if (nest.reduction && std::ranges::none_of(reduced, [&](int it) { return values.depends_on(id, it); })) continue;
    add(loads_, id, {leaf->array, nest.node(id).type, leaf->index, leaf->guard, leaf->limit});
  }
  numbers.clear();
  for (const Store& store : nest.stores)
    add(stores_, store.value, {store.array, nest.node(store.value).type, store.index});
}

bool RunEmitter::varies(int32_t node, const Run& run) const {
  return node >= 0 && run.count > 1 && values_.depends_on(node, run.variable);
}

// Whether each point's accesses lie a fixed step after those of the one before.
bool RunEmitter::is_regular(const Group& group, const Run& run) const {
  return !varies(group.guard, run) &&
         std::ranges::none_of(group.index.terms, [&](const Affine::Term& term) { return varies(term.atom.code, run); });
}

void RunEmitter::for_each_vector(const Group& group, const Run& run, const Elements& elements, const Visit& visit) {
  const ValueEmitter::Scope scope(values_);
  if (run.count > 1) values_.bind(run.variable, {run.first});
  int64_t widest = kArrayAlignment / byte_width(group.type);
  for (const auto& [atom, scale] : group.index.terms) {
    int64_t factor = atom == Atom::variable(run.variable) && run.count > 1 ? run.count : 1;
    if (atom.is_variable()) {
      if (const auto* known = llvm::dyn_cast<llvm::ConstantInt>(values_.binding(atom.variable_number()).scalar))
        factor = known->getSExtValue();
    }
    widest = std::gcd(widest, scale * factor);
  }
  // Where the guard is false, the start of the array is read instead.
  while (group.guard >= 0 && widest > std::max<int64_t>(group.limit, 1)) widest /= 2;

  const ValueEmitter::Address base = values_.address_of(group.array, group.index, group.type);
  for (auto element = elements.begin(); element != elements.end();) {
    const int64_t distance = element->first, aligned = std::gcd(widest, distance);
    int64_t count = 1;
    while (count < aligned && elements.contains(distance + count)) ++count;
    count = std::bit_floor<uint64_t>(count);
    visit(base.type, e_.CreateGEP(base.type, base.first, e_.int64(distance)), distance, count);
    std::advance(element, count);
  }
}

RunEmitter::Elements RunEmitter::load(const Group& group, const Run& run) {
  Elements elements;
  for (const auto& [node, constant] : group.members) {
    for (int64_t i = 0; i < run.count; ++i) elements[constant + i * step_of(group.index, run.variable)] = nullptr;
  }
  Value* guard = group.guard < 0 ? nullptr : values_.value(group.guard);
  for_each_vector(group, run, elements, [&](llvm::Type* element, Value* address, int64_t distance, int64_t count) {
    if (guard != nullptr) address = e_.CreateSelect(guard, address, e_.arrays()[group.array]);
    llvm::Type* type = packed_type(e_, element, count);
    Value* packed = e_.CreateAlignedLoad(type, address, alignment_of(type));
    for (int64_t i = 0; i < count; ++i) {
      Value* value = unpack(e_, packed, element, i);
      elements[distance + i] = group.type == ScalarType::kBool ? e_.CreateIsNotNull(value) : value;
    }
  });
  return elements;
}

void RunEmitter::assign(const Group& group, const Elements& elements, int64_t shift) {
  for (const auto& [node, constant] : group.members) values_.assign(node, elements.at(constant + shift));
}

void RunEmitter::run(const ThreadSpace& space, Value* first, int64_t count, Value* is_real,
                     const std::function<void(int64_t)>& at_point) {
  const ValueEmitter::Scope scope(values_);
  const std::vector<Value*> places = space.digits.size() == 1 ? std::vector{first} : e_.unflatten(first, space.extents);
  Run run;
  if (count > 1) run = {space.digits.back().back(), places.back(), count};
  for (size_t digit = 0; digit < places.size(); ++digit) {
    for (int variable : space.digits[digit]) {
      if (variable != run.variable)
        values_.bind(variable, {variable == space.digits[digit].back() ? places[digit] : e_.int64(0)});
    }
  }

  std::vector<std::pair<const Group*, Elements>> moving;
  for (const Group& group : loads_) {
    if (!is_regular(group, run)) continue;
    Elements elements = load(group, run);
    if (varies(group.members[0].first, run)) {
      moving.emplace_back(&group, std::move(elements));
    } else {
      assign(group, elements, 0);
    }
  }
  values_.emit_determined();

  std::vector<Elements> stored(stores_.size());
  for (int64_t i = 0; i < count; ++i) {
    const ValueEmitter::Scope point(values_);
    if (count > 1) values_.bind(run.variable, {e_.CreateAdd(run.first, e_.int64(i))});
    for (const auto& [group, elements] : moving) assign(*group, elements, i * step_of(group->index, run.variable));
    values_.emit_determined();
    if (at_point) at_point(i);
    for (size_t number = 0; number < stores_.size(); ++number) {
      const Group& group = stores_[number];
      for (const auto& [node, constant] : group.members) {
        const ValueEmitter::Write write = values_.prepare({group.array, group.index + constant, node});
        if (is_regular(group, run)) {
          stored[number][constant + i * step_of(group.index, run.variable)] = write.value;
        } else {
          writes_.push_back({write.value, write.address.first, is_real});
        }
      }
    }
  }
  for (size_t number = 0; number < stores_.size(); ++number) {
    if (stored[number].empty()) continue;
    for_each_vector(stores_[number], run, stored[number],
                    [&](llvm::Type*, Value* address, int64_t distance, int64_t n) {
                      std::vector<Value*> elements;
                      for (int64_t i = 0; i < n; ++i) elements.push_back(stored[number].at(distance + i));
                      writes_.push_back({pack(e_, elements), address, is_real});
                    });
  }
}

void RunEmitter::emit_stores() {
  for (auto write = writes_.begin(); write != writes_.end();) {
    e_.when(write->condition, [&, condition = write->condition] {
      for (; write != writes_.end() && write->condition == condition; ++write)
        e_.CreateAlignedStore(write->value, write->address, alignment_of(write->value->getType()));
    });
  }
  writes_.clear();
}

}  // namespace stretto::cuda
