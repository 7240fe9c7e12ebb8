#include "engine/graph/plan.hpp"

#include <deque>

#include "engine/graph/build.hpp"
#include "engine/graph/rounding.hpp"
#include "engine/graph/stage_builder.hpp"

namespace ulp {
namespace {

/// A stage before it has instructions. Stages run in order of level.
struct Draft {
  int level;
  StageKind kind;
  Shape domain;
  Axes axes;
  Exprs roots;
};

/// The earliest place where a node's value can be had: in `draft`, or without one in any stage of `level`.
/// Any stage of a higher level can have it too.
struct Readiness {
  int level = 0;
  Draft* draft = nullptr;

  [[nodiscard]] Readiness anywhere() const { return {draft != nullptr ? level + 1 : level}; }
};

Readiness latest(const Readiness& a, const Readiness& b) {
  if (a.level != b.level) return a.level > b.level ? a : b;
  if (a.draft == nullptr || a.draft == b.draft) return b;
  return b.draft == nullptr ? a : a.anywhere();
}

bool isInMemory(const Expr& node) { return node->primitive == Primitive::Input || node->family() == Family::View; }

class Planner {
 public:
  explicit Planner(const Exprs& roots) {
    for (const Expr& node : topologicalOrder(roots)) readiness_[node.get()] = place(node);
    for (const Expr& root : roots) {
      if (root->primitive == Primitive::Observe) homeOf(root).roots.push_back(root);
      const Location location = root->primitive == Primitive::Observe ? Location{-1, {}} : locate(root);
      plan_.outputs.push_back({location.buffer, location.layout});
    }
    // Building a stage asks lower levels for more tensors, so go downwards.
    int top = 0;
    for (const Draft& draft : drafts_) top = std::max(top, draft.level);
    for (int level = top; level >= 0; --level) {
      for (size_t index = 0; index < drafts_.size(); ++index) {  // it may grow
        if (drafts_[index].level == level) build(drafts_[index]);
      }
    }
    std::ranges::reverse(plan_.stages);
    findLifetimes();
  }

  Plan take() { return std::move(plan_); }

 private:
  Draft& draftFor(int level, StageKind kind, const Shape& domain, const Axes& axes) {
    const bool shared = kind <= StageKind::Segments;
    for (Draft& draft : drafts_) {
      if (shared && draft.level == level && draft.kind == kind && draft.domain == domain && draft.axes == axes)
        return draft;
    }
    return drafts_.emplace_back(Draft{level, kind, domain, axes, {}});
  }

  Readiness stored(const Expr& node) {
    const Readiness readiness = readiness_.at(node.get());
    return isInMemory(node) || homes_.contains(node.get()) ? readiness.anywhere() : Readiness{readiness.level + 1};
  }

  /// For a node whose result is complete only when its stage ends.
  Readiness placeAlone(const Expr& node, int level, StageKind kind, const Shape& domain, const Axes& axes) {
    homes_[node.get()] = &draftFor(level, kind, domain, axes);
    return {level + 1};
  }

  Readiness place(const Expr& node) {
    Readiness ready;
    for (const Expr& operand : node->operands) {
      const bool fromMemory = node->family() == Family::View || node->primitive == Primitive::Matmul ||
                              (node->primitive == Primitive::Gather && &operand == node->operands.data());
      ready = latest(ready, fromMemory ? stored(operand) : readiness_.at(operand.get()));
    }
    if (node->primitive == Primitive::Matmul) {
      return placeAlone(node, ready.level, StageKind::Matmul, {node->shape.begin(), node->shape.end() - 2}, {});
    }
    if (node->family() == Family::Compound || node->family() == Family::Reduction) return placeSweep(node, ready);
    const Draft* draft = ready.draft;
    const bool fits =
        draft == nullptr || node->shape == draft->domain || node->shape == reducedShape(draft->domain, draft->axes);
    return fits ? ready : ready.anywhere();
  }

  Readiness placeSweep(const Expr& node, Readiness ready) {
    const Shape domain = domainOf(node->operands);
    const Axes axes = axesOf(*node.get());
    const int level = ready.anywhere().level;
    if (node->primitive == Primitive::Fold) return placeAlone(node, level, StageKind::Fold, domain, axes);
    if (node->primitive == Primitive::Scatter) return placeAlone(node, level, StageKind::Scatter, domain, axes);
    if (node->as<Reduction>().segment != 0) return placeAlone(node, level, StageKind::Segments, domain, axes);
    if (ready.draft == nullptr || ready.draft->domain != domain || ready.draft->axes != axes) {
      ready = {level, &draftFor(level, StageKind::Slices, domain, axes)};
    }
    homes_[node.get()] = ready.draft;
    return ready;
  }

  Draft& homeOf(const Expr& node) {
    if (const auto home = homes_.find(node.get()); home != homes_.end()) return *home->second;
    const Readiness ready = readiness_.at(node.get());
    if (ready.draft != nullptr) return *ready.draft;
    // A stage that reduces the same values, as a test for overflow does, would otherwise compute them a second time.
    const auto sweep = std::ranges::find_if(drafts_, [&](const Draft& draft) {
      return draft.level == ready.level && (draft.kind == StageKind::Slices || draft.kind == StageKind::Segments) &&
             draft.domain == node->shape;
    });
    return sweep != drafts_.end() ? *sweep : draftFor(ready.level, StageKind::Map, node->shape, allAxes(node->rank()));
  }

  Location locate(const Expr& node) {
    if (node->family() == Family::View) {
      const Location source = locate(node->operands[0]);
      return {source.buffer, *viewLayout(*node.get(), source.layout)};
    }
    const bool given = node->primitive == Primitive::Input;
    const auto [entry, added] = buffers_.try_emplace(node.get(), static_cast<int>(plan_.buffers.size()));
    if (added && given) {
      const auto& tensor = node->as<Tensor>();
      plan_.buffers.push_back({tensor.dtype(), tensor.storageSize(), tensor});
    } else if (added) {
      if (sizeOf(node->shape) > maxElements) checkLimits({sizeOf(node->shape)});
      plan_.buffers.push_back({node->dtype, sizeOf(node->shape), {}});
      homeOf(node).roots.push_back(node);
    }
    return {entry->second, given ? node->as<Tensor>().layout() : Layout::rowMajor(node->shape)};
  }

  /// Elementwise work is redone wherever it is needed, unless it is stored anyway or would be redone many times over.
  bool isLoaded(const Expr& node, const Draft& draft) {
    if (isInMemory(node)) return true;
    if (const auto home = homes_.find(node.get()); home != homes_.end()) return home->second != &draft;
    if (readiness_.at(node.get()).level == draft.level || node->operands.empty()) return false;
    const int64_t size = sizeOf(node->shape);
    return buffers_.contains(node.get()) || (size > 1 && size < sizeOf(draft.domain));
  }

  void build(const Draft& draft) {
    if (draft.roots.empty() || sizeOf(draft.domain) == 0) return;
    StageBuilder builder(
        draft.kind, draft.domain, draft.axes, [this](const Expr& node) { return locate(node); },
        [&](const Expr& node) { return isLoaded(node, draft); });
    for (const Expr& root : draft.roots) builder.deliver(root);
    plan_.stages.push_back(builder.finish());
  }

  void findLifetimes() {
    const auto use = [&](int buffer, int stage) {
      if (buffer < 0) return;
      if (plan_.buffers[buffer].firstStage < 0) plan_.buffers[buffer].firstStage = stage;
      plan_.buffers[buffer].lastStage = stage;
    };
    int index = 0;
    for (; index < std::ssize(plan_.stages); ++index) {
      for (const Instruction& instruction : plan_.stages[index].instructions) {
        if (instruction.access) use(instruction.access->buffer, index);
      }
      for (const Store& store : plan_.stages[index].stores) use(store.access.buffer, index);
    }
    for (const Plan::Output& output : plan_.outputs) use(output.buffer, index);
  }

  Plan plan_;
  std::deque<Draft> drafts_;
  NodeMap<Readiness> readiness_;
  NodeMap<Draft*> homes_;
  NodeMap<int> buffers_;
};

/// What `value` only repeats or passes on, with the same values once they are stored as `storage`.
Expr sourceOf(const Expr& value, DType storage) {
  if (value->primitive == Primitive::Copy) return sourceOf(value->operands[0], storage);
  const bool given = value->primitive == Primitive::Input && value->as<Tensor>().dtype() == storage;
  return given ? input(value->as<Tensor>(), storage) : value;
}

/// `value` in a row-major buffer of `storage`. A final reshape stays outside, where it costs no stage.
Expr asOutput(const Expr& value, DType storage) {
  if (value->primitive == Primitive::Observe) return value;
  if (value->primitive == Primitive::Reshape) return reshape(asOutput(value->operands[0], storage), value->shape);
  if (value->dtype != storage) return makeNode(Primitive::Cast, storage, value->shape, {value});
  return isInMemory(value) ? copy(value) : value;
}

}  // namespace

int Stage::passes() const {
  int last = 0;
  for (const Instruction& instruction : instructions) last = std::max(last, instruction.pass);
  return last + 1;
}

Exprs valuesOf(const std::vector<Wanted>& wanted) {
  Exprs values;
  for (const Wanted& output : wanted) values.push_back(output.value);
  return values;
}

Plan makePlan(const std::vector<Wanted>& wanted, const Arithmetic& arithmetic, const Tactics& tactics) {
  Exprs values = valuesOf(wanted);
  for (size_t index = 0; index < wanted.size(); ++index) {
    // A store rounds only as executors do.
    const DType storage = wanted[index].storage;
    if (arithmetic.rounding != Rounding::Nearest || needsSpelling(storage, Rounding::Nearest))
      values[index] = rounded(values[index], storage);
  }
  auto [roots, alarms] = lower(values, arithmetic, tactics);
  for (size_t index = 0; index < roots.size(); ++index) {
    const auto& [value, storage, mayBeView] = wanted[index];
    const Expr source = mayBeView ? sourceOf(roots[index], storage) : roots[index];
    roots[index] = mayBeView && source->primitive == Primitive::Input && source->as<Tensor>().dtype() == storage
                       ? source
                       : asOutput(source, storage);
  }
  for (const Expr& alarm : alarms) roots.push_back(asOutput(alarm, DType::F32));
  Plan plan = Planner(roots).take();
  plan.alarms = alarms.size();
  for (size_t index = 0; index < wanted.size(); ++index) {
    if (roots[index]->shape != wanted[index].value->shape)
      plan.outputs[index].layout = plan.outputs[index].layout.broadcast(wanted[index].value->shape);
  }
  return plan;
}

}  // namespace ulp
