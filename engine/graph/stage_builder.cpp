#include "engine/graph/stage_builder.hpp"

namespace ulp {
namespace {

/// Merges neighbouring axes that every access walks evenly, and drops those of extent 1. One axis always remains.
void collapse(Shape& extents, const std::vector<Access*>& accesses, Shape Access::* strides) {
  extents.insert(extents.begin(), 1);
  for (Access* access : accesses) (access->*strides).insert((access->*strides).begin(), 0);
  for (auto axis = std::ssize(extents) - 1; axis > 0; --axis) {
    const auto even = [&](Access* access) {
      return (access->*strides)[axis - 1] == (access->*strides)[axis] * extents[axis];
    };
    if (extents[axis] != 1 && extents[axis - 1] != 1 && !std::ranges::all_of(accesses, even)) continue;
    const auto dropped = extents[axis] == 1 ? axis : axis - 1;
    for (Access* access : accesses) (access->*strides).erase((access->*strides).begin() + dropped);
    extents[axis - 1] *= extents[axis];
    extents.erase(extents.begin() + axis);
  }
}

}  // namespace

StageBuilder::StageBuilder(StageKind kind, Shape domain, Axes axes, std::function<Location(const Expr&)> locate,
                           std::function<bool(const Expr&)> isLoaded)
    : domain_(std::move(domain)), axes_(std::move(axes)), locate_(std::move(locate)), isLoaded_(std::move(isLoaded)) {
  stage_.kind = kind;
  stage_.sliceExtents = extentsOn(domain_, otherAxes(axes_, rankOf(domain_)));
  stage_.positionExtents = extentsOn(domain_, axes_);
}

bool StageBuilder::isPerSlice(const Shape& shape) const {
  return sizeOf(extentsOn(aligned(shape, rankOf(domain_)), axes_)) == 1;
}

Access StageBuilder::accessTo(int buffer, const Layout& layout) const {
  const Shape strides = layout.broadcast(domain_).strides;
  return {buffer, layout.offset, extentsOn(strides, otherAxes(axes_, rankOf(domain_))), extentsOn(strides, axes_)};
}

int StageBuilder::add(Instruction instruction) {
  for (const int operand : instruction.operands) {
    instruction.pass = std::max(instruction.pass, stage_.instructions[operand].pass);
  }
  if (familyOf(instruction.primitive) == Family::Reduction) ++instruction.pass;
  stage_.instructions.push_back(std::move(instruction));
  return static_cast<int>(stage_.instructions.size()) - 1;
}

Access StageBuilder::indexedAccess(const Location& location, int axis) const {
  Layout start = location.layout;
  start.shape[axis] = 1;
  Access access = accessTo(location.buffer, start);
  access.extraStride = location.layout.strides[axis];
  access.extraExtent = location.layout.shape[axis];
  return access;
}

int StageBuilder::emit(const Expr& root) {
  std::vector<Expr> pending{root};
  while (!pending.empty()) {
    const Expr node = pending.back();
    const size_t waiting = pending.size();
    if (!emitted_.contains(node.get()) && !isLoaded_(node)) {
      // A gather reads its source from memory, at places that only its indices tell.
      const auto end = node->operands.rend() - (node->primitive == Primitive::Gather ? 1 : 0);
      std::copy_if(node->operands.rbegin(), end, std::back_inserter(pending),
                   [&](const Expr& operand) { return !emitted_.contains(operand.get()); });
    }
    if (pending.size() > waiting) continue;
    if (!emitted_.contains(node.get())) emitted_.emplace(node.get(), emitNode(node));
    pending.pop_back();
  }
  return emitted_.at(root.get());
}

int StageBuilder::emitNode(const Expr& node) {
  if (isLoaded_(node)) {
    const Location location = locate_(node);
    return add({Primitive::Input,
                node->dtype,
                {},
                {},
                isPerSlice(node->shape),
                0,
                accessTo(location.buffer, location.layout)});
  }
  Instruction instruction{node->primitive, node->dtype, {}, node->detail};
  instruction.perSlice = node->family() == Family::Reduction || isPerSlice(node->shape);
  if (node->primitive == Primitive::Gather) {
    instruction.operands = {emitted_.at(node->operands[1].get())};
    instruction.access = indexedAccess(locate_(node->operands[0]), node->as<int>());
    return add(std::move(instruction));
  }
  for (const Expr& operand : node->operands) instruction.operands.push_back(emitted_.at(operand.get()));
  if (node->primitive == Primitive::Observe || node->primitive == Primitive::Position)
    instruction.access = accessTo(-1, Layout::rowMajor(node->shape));
  return add(std::move(instruction));
}

void StageBuilder::deliver(const Expr& root) {
  if (stage_.kind == StageKind::Fold) return deliverFold(root);
  if (stage_.kind == StageKind::Scatter) return deliverScatter(root);
  if (stage_.kind == StageKind::Matmul) return deliverMatmul(root);
  const int instruction = emit(root);
  if (root->primitive == Primitive::Observe) return;
  const Location location = locate_(root);
  if (stage_.kind != StageKind::Segments || root->family() != Family::Reduction)
    return stage_.stores.push_back({instruction, accessTo(location.buffer, location.layout)});
  stage_.segment = root->as<Reduction>().segment;
  stage_.stores.push_back({instruction, accessTo(location.buffer, location.layout.withoutFirstAxis(0))});
  stage_.stores.back().access.extraStride = location.layout.strides[0];
}

void StageBuilder::deliverFold(const Expr& fold) {
  const Exprs& next = fold->as<Loop>().next;
  const bool keepsHistory = fold->as<Loop>().keepsHistory;
  const Location location = locate_(fold);
  Layout states = Layout::rowMajor(reducedShape(domain_, axes_));
  states.offset = keepsHistory ? sizeOf(domain_) : 0;
  std::vector<int> slots;
  for (const Expr& operand : fold->operands) slots.push_back(emit(operand));
  for (int64_t state = 0; state < std::ssize(next); ++state) {
    slots[state] = add({Primitive::Slot, fold->dtype, {slots[state]}, {}, true});
    stage_.stores.push_back({slots[state], accessTo(location.buffer, states)});
    states.offset += sizeOf(states.shape);
  }
  NodeMap<int> body;
  for (const Expr& node : topologicalOrder(next)) {
    Instruction instruction{node->primitive, node->dtype, {}, node->detail, node->primitive == Primitive::Constant};
    for (const Expr& operand : node->operands) instruction.operands.push_back(body.at(operand.get()));
    body[node.get()] = node->primitive == Primitive::Slot ? slots[node->as<int>()] : add(std::move(instruction));
  }
  // Copies, so that one state may take another's old value.
  for (const Expr& state : next)
    stage_.nextStates.push_back(add({Primitive::Copy, fold->dtype, {body.at(state.get())}}));
  if (keepsHistory) {
    const int history = add({Primitive::Copy, fold->dtype, {body.at(next[0].get())}});
    stage_.stores.push_back({history, accessTo(location.buffer, Layout::rowMajor(domain_))});
  }
}

void StageBuilder::deliverScatter(const Expr& scatter) {
  Instruction instruction{Primitive::Scatter, scatter->dtype, {emit(scatter->operands[1]), emit(scatter->operands[0])}};
  instruction.access = indexedAccess(locate_(scatter), scatter->as<int>());
  add(std::move(instruction));
}

void StageBuilder::deliverMatmul(const Expr& matmul) {
  const auto batchAccess = [&](const Expr& node) {
    Location location = locate_(node);
    location.layout.shape.resize(node->rank() - 2);
    location.layout.strides.resize(node->rank() - 2);
    return accessTo(location.buffer, location.layout);
  };
  for (const Expr& operand : matmul->operands)
    add({Primitive::Input, matmul->dtype, {}, {}, true, 0, batchAccess(operand)});
  stage_.stores.push_back({add({Primitive::Matmul, matmul->dtype, {0, 1}}), batchAccess(matmul)});
  stage_.matrix = {matmul->shape[matmul->rank() - 2], matmul->shape.back(), matmul->operands[0]->shape.back()};
}

Stage StageBuilder::finish() {
  std::vector<Access*> accesses;
  for (Instruction& instruction : stage_.instructions) {
    if (instruction.access) accesses.push_back(&*instruction.access);
  }
  for (Store& store : stage_.stores) accesses.push_back(&store.access);
  if (stage_.kind == StageKind::Segments && stage_.segment == 0) stage_.segment = longestSlice;  // none was needed
  collapse(stage_.sliceExtents, accesses, &Access::sliceStrides);
  collapse(stage_.positionExtents, accesses, &Access::positionStrides);
  return std::move(stage_);
}

}  // namespace ulp
