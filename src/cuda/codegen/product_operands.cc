#include "cuda/codegen/product_operands.h"

#include <fmt/core.h>

#include "cuda/codegen/scalar_function.h"

namespace stretto::cuda {
namespace {

constexpr unsigned kGlobalSpace = 1;

std::array<Int, 2> own_line_and_term(GpuEmitter& e, const Panel& panel) {
  const Int thread = Int{&e, e.thread()}.resized(32);
  const Int along = thread % panel.threads_along * panel.run, across = thread / panel.threads_along;
  return panel.fetches_terms ? std::array{across, along} : std::array{along, across};
}

}  // namespace

OperandAddresses::OperandAddresses(const MatrixProduct& product, int side, Int batch)
    : e_(*batch.e),
      matrix_(product.operands[side]),
      type_(stored_type(e_, product.operand_type)),
      array_(e_.arrays()[side]),
      start_(part_of(matrix_.batches, batch, 0).offset + matrix_.offset) {}

OperandAddresses::Part OperandAddresses::part_of(const Axis& axis, Int first, int64_t further) const {
  Part part{first.constant(0), 0, std::vector(matrix_.edges.size(), first.constant(0))};
  Dims extents;
  for (const Axis::Digit& digit : axis.digits) extents.push_back(digit.extent);
  const std::vector<Int> digits = (first + further).digits(extents);
  for (size_t i = 0; i < digits.size(); ++i) {
    const Axis::Digit& digit = axis.digits[i];
    if (axis.is_linear()) part.constant = further * digit.stride;
    part.offset = part.offset + (axis.is_linear() ? first : digits[i]) * digit.stride;
    for (size_t edge = 0; edge < digit.steps.size(); ++edge)
      part.coordinates[edge] = part.coordinates[edge] + digits[i] * digit.steps[edge];
  }
  return part;
}

OperandAddresses::Part OperandAddresses::line(Int first, int64_t further) const {
  Part part = part_of(matrix_.lines, first, further);
  part.offset = part.offset + start_;
  for (size_t i = 0; i < matrix_.edges.size(); ++i) part.coordinates[i] = part.coordinates[i] + matrix_.edges[i].start;
  return part;
}

OperandAddresses::Element OperandAddresses::element(const Part& line, const Part& term) const {
  Int offset = line.offset + term.offset;
  Value* exists = nullptr;
  for (size_t i = 0; i < matrix_.edges.size(); ++i) {
    const Edge& edge = matrix_.edges[i];
    const Int coordinate = line.coordinates[i] + term.coordinates[i];
    exists = both(e_, exists, coordinate < edge.extent);
    if (edge.dilation == 1) continue;
    exists = both(e_, exists, coordinate % edge.dilation < 1);
    offset = offset + coordinate / edge.dilation * edge.stride;
  }
  Value* address = e_.CreateGEP(type_, array_, e_.CreateSExt(offset.value, e_.getInt64Ty()));
  return {e_.CreateGEP(type_, address, e_.int64(line.constant + term.constant)), exists};
}

// A choice of address leaves nothing to do to the value, so the thread need not wait for it.
Values OperandAddresses::load(const Element& element, int64_t count) const {
  if (element.exists == nullptr) return load_adjacent(e_, type_, element.address, count);
  if (zeros_ == nullptr) {
    zeros_ = e_.table_address(std::array<uint64_t, 2>{});
    llvm::cast<llvm::GlobalVariable>(zeros_)->setAlignment(llvm::Align(kArrayAlignment));
  }
  return load_adjacent(e_, type_, e_.CreateSelect(element.exists, element.address, zeros_), count);
}

PanelPlace::PanelPlace(const Panel& panel, int64_t panel_start, Int line, Int term)
    : panel_(panel), panel_start_(panel_start), offset_(offset_of(line, term)) {}

Int PanelPlace::offset_of(Int line, Int term) const {
  const Int row = panel_.has_adjacent_terms ? line : term, column = panel_.has_adjacent_terms ? term : line;
  const Int plain = row * panel_.pitch + column * panel_.element_bytes;
  if (panel_.swizzled_bytes == 0) return plain;
  // Rows that share the banks between them have the same order.
  const int64_t width = std::min(panel_.pitch, kBankBytes);
  return plain ^ (row / (kBankBytes / width) % (width / panel_.swizzled_bytes) * panel_.swizzled_bytes);
}

// A swizzled offset is linear in the bits of the line and the term, so the distance's can be worked out here.
Value* PanelPlace::at(Int stage, int64_t lines, int64_t terms) const {
  GpuEmitter& e = *stage.e;
  const Int distance = offset_of(stage.constant(lines), stage.constant(terms));
  const int64_t bytes = llvm::cast<llvm::ConstantInt>(distance.value)->getSExtValue();
  const int64_t flipped = panel_.swizzled_bytes == 0 ? 0 : bytes % kBankBytes / kArrayAlignment * kArrayAlignment;
  Value* address = e.CreateGEP(e.getInt8Ty(), e.dynamic_shared(), (stage + (offset_ ^ flipped)).wide());
  return e.CreateGEP(e.getInt8Ty(), address, e.int64(panel_start_ + bytes - flipped));
}

PanelCopier::PanelCopier(const MatrixProduct& product, const Tiling& tiling, int side, int64_t panel_start, Int batch,
                         Int corner)
    : e_(*batch.e),
      panel_(product, tiling, side),
      has_whole_steps_(product.tree.has_whole_steps(tiling.step)),
      addresses_(product, side, batch),
      own_(own_line_and_term(e_, panel_)),
      target_(panel_, panel_start, own_[0], own_[1]) {
  const int64_t active = panel_.threads_along * panel_.threads_across;
  if (active < tiling.threads(product)) is_active_ = e_.is_below(e_.thread(), active);
  const Int first = corner + own_[0].resized(product.index_bits());
  for (int64_t further : panel_.line_offsets) {
    Value* exists = product.lines[side] % tiling.lines[side] == 0 ? nullptr : first + further < product.lines[side];
    lines_.emplace_back(addresses_.line(first, further), exists);
  }
}

void PanelCopier::if_active(const std::function<void()>& body) {
  is_active_ == nullptr ? body() : e_.when(is_active_, body);
}

void PanelCopier::start(const Step& step, int64_t share, int64_t shares) {
  // Loads into registers need the whole step to arrive.
  if (!panel_.is_copied_async() && share > 0) return;
  if (!panel_.is_copied_async()) shares = 1;
  const int64_t begin = ceil_div(share * panel_.copies(), shares),
                end = ceil_div((share + 1) * panel_.copies(), shares);
  const int64_t bytes = panel_.run * panel_.element_bytes;
  const Int first = step.first_term + own_[1].resized(step.first_term.value->getType()->getIntegerBitWidth());
  const auto copy_all = [&] {
    for (int64_t copy = begin; copy < end; ++copy) {
      const int64_t line = copy % std::ssize(lines_), further = panel_.term_offsets[copy / std::ssize(lines_)];
      auto source = addresses_.element(lines_[line].first, addresses_.term(first, further));
      Value* is_in_leaf = (has_whole_steps_ ? step.first_term - step.leaf : first - step.leaf + further) < step.terms;
      source.exists = both(e_, both(e_, is_in_leaf, lines_[line].second), source.exists);
      Value* target = target_.at(step.stage, panel_.line_offsets[line], further);
      if (!panel_.is_copied_async()) {
        source.exists = both(e_, source.exists, is_active_);
        held_.emplace_back(addresses_.load(source, 1)[0], target);
        continue;
      }
      // With a size of 0 the source is not read. Only whole chunks may pass the first cache by.
      e_.assembly(
          e_.getVoidTy(),
          fmt::format("cp.async.{}.shared.global.L2::128B [$0], [$1], {}, $2;", bytes == 16 ? "cg" : "ca", bytes),
          "r,l,r,~{memory}",
          {e_.CreatePtrToInt(target, e_.getInt32Ty()),
           e_.CreateAddrSpaceCast(source.address, e_.getPtrTy(kGlobalSpace)),
           e_.CreateSelect(source.exists, e_.getInt32(bytes), e_.getInt32(0))});
    }
  };
  if (begin < end) panel_.is_copied_async() ? if_active(copy_all) : copy_all();
}

void PanelCopier::finish() {
  if (held_.empty()) return;
  if_active([&] {
    for (const auto& [value, address] : held_) e_.CreateStore(value, address);
  });
  held_.clear();
}

}  // namespace stretto::cuda
