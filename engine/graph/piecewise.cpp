#include "engine/graph/piecewise.hpp"

#include <cstring>
#include <unordered_set>

#include "engine/graph/build.hpp"
#include "engine/graph/cone.hpp"
#include "engine/tensor/stopwatch.hpp"

namespace ulp {
namespace {

using Nodes = std::unordered_set<const Node*>;

constexpr double mostRepeatedWork = 1.5;

/// Results that are cut alike, on one axis counted from the end. Their extents there may differ, as those of query
/// heads and key heads do.
struct Cut {
  int fromEnd = 0;
  Exprs results;
  int64_t units = maxElements;  ///< the least of those extents
  int64_t pieces = 0;

  [[nodiscard]] std::vector<Demand> piece(int64_t number) const {
    std::vector<Demand> demands;
    for (const Expr& result : results) {
      Box box = wholeBox(result->shape);
      Range& range = *(box.end() - fromEnd);
      const auto boundary = [&](int64_t before) { return before * units / pieces * range.count / units; };
      range = {boundary(number), boundary(number + 1) - boundary(number)};
      demands.push_back({result, box});
    }
    return demands;
  }
};

/// Which nodes of a graph are too large, and where it can be cut to shrink them.
class Survey {
 public:
  Survey(const Exprs& roots, int64_t largestStep)
      : roots_(roots), order_(topologicalOrder(roots)), limit_(largestStep) {
    for (const Expr& node : order_) {
      const bool isData = node->primitive == Primitive::Input && isFloat(node->as<Tensor>().dtype());
      if (isData || std::ranges::contains(roots, node)) limit_ = std::max(limit_, sizeOf(node->shape));
    }
  }

  [[nodiscard]] bool needsPieces() const {
    return std::ranges::any_of(order_, [&](const Expr& node) {
      return node->primitive == Primitive::Matmul &&
             (isLarge(*node.get()) || isLarge(*node->operands[0].get()) || isLarge(*node->operands[1].get()));
    });
  }

  /// The small nodes nearest to the roots that can be computed in pieces together. For a gradient by the keys those are
  /// at first each query's sums; once they are known, the gradient itself can be cut.
  [[nodiscard]] std::optional<Cut> bestCut() const {
    Nodes dear;
    int rank = 0;
    for (const Expr& node : order_) {
      const auto isDear = [&](const Expr& operand) { return dear.contains(operand.get()); };
      if (isLarge(*node.get()) || std::ranges::any_of(node->operands, isDear)) dear.insert(node.get());
      rank = std::max(rank, node->rank());
    }
    for (int fromEnd = rank; fromEnd > 0; --fromEnd) {
      if (Cut cut = cutOn(fromEnd, dear); !cut.results.empty()) return cut;
    }
    return std::nullopt;
  }

 private:
  [[nodiscard]] bool isLarge(const Node& node) const { return sizeOf(node.shape) > limit_; }

  [[nodiscard]] Cut cutOn(int fromEnd, const Nodes& dear) const {
    Cut cut{fromEnd};
    topologicalOrder(roots_, [&](const Expr& node) {
      if (!dear.contains(node.get())) return true;
      const bool isValue = node->primitive != Primitive::Observe && node->family() != Family::Marker;
      if (!isValue || isLarge(*node.get()) || !joined({fromEnd}, node)) return false;
      // Rows and columns of the same scores cannot be cut at once, so one of them waits.
      cut = joined(cut, node).value_or(cut);
      return true;
    });
    return cut;
  }

  /// Nothing unless the pieces then share out the large nodes among them.
  [[nodiscard]] std::optional<Cut> joined(Cut cut, const Expr& node) const {
    cut.units = std::min(cut.units, *(aligned(node->shape, cut.fromEnd).end() - cut.fromEnd));
    if (cut.units < 2) return std::nullopt;
    cut.results.push_back(node);
    int64_t largest = 0;
    for (const Expr& part : topologicalOrder(cut.results)) largest = std::max(largest, sizeOf(part->shape));
    cut.pieces = std::min(cut.units, divideUp(largest, limit_));
    double whole = 0;
    double first = 0;
    for (const auto& [part, box] : boxesBehind(cut.piece(0))) {
      if (!isLarge(*part)) continue;
      whole += static_cast<double>(sizeOf(part->shape));
      first += static_cast<double>(sizeOf(shapeOf(box)));
    }
    const int64_t firstUnits = cut.units / cut.pieces;
    const double share = static_cast<double>(firstUnits) / static_cast<double>(cut.units);
    return first <= mostRepeatedWork * share * whole ? std::optional(cut) : std::nullopt;
  }

  Exprs roots_;
  Exprs order_;
  int64_t limit_;
};

/// A device is sent all of an input's storage, however little of it a piece reads.
Expr compacted(const Expr& node, Exprs operands) {
  const auto* tensor = std::get_if<Tensor>(&node->detail);
  const bool isPart = tensor != nullptr && tensor->storageSize() > 2 * tensor->size();
  return isPart ? input(tensor->copy(), node->dtype) : withOperands(node, std::move(operands));
}

void paste(const Tensor& piece, const Tensor& place, int fromEnd) {
  const int64_t run = sizeOf({piece.shape().end() - fromEnd, piece.shape().end()});
  for (int64_t element = 0; element < piece.size(); element += run)
    std::memcpy(place.address(element), piece.address(element), run * bytesOf(piece.dtype()));
}

class PiecewiseExecutable : public Executable {
 public:
  PiecewiseExecutable(std::vector<Wanted> wanted, int64_t largestStep, GraphPreparer prepare)
      : wanted_(std::move(wanted)), largestStep_(largestStep), prepare_(std::move(prepare)) {}

  Result run(const std::stop_token& stop) override {
    Result result;
    result.outputs = compute(wanted_, result, stop);
    return result;
  }

 private:
  std::vector<Tensor> compute(std::vector<Wanted> wanted, Result& times, const std::stop_token& stop) const {
    while (true) {
      const Survey survey(valuesOf(wanted), largestStep_);
      const std::optional<Cut> cut = survey.needsPieces() ? survey.bestCut() : std::nullopt;
      if (!cut) break;
      const NodeMap<Tensor> known = assemble(*cut, times, stop);
      const Exprs rest = rewrite(valuesOf(wanted), [&](const Expr& node, Exprs operands) {
        return known.contains(node.get()) ? input(known.at(node.get()), node->dtype)
                                          : withOperands(node, std::move(operands));
      });
      for (size_t index = 0; index < wanted.size(); ++index) wanted[index].value = rest[index];
    }
    Result last = prepare_(wanted)->run(stop);
    times.addTimesOf(last);
    return std::move(last.outputs);
  }

  NodeMap<Tensor> assemble(const Cut& cut, Result& times, const std::stop_token& stop) const {
    size_t bytes = 0;
    for (const Expr& result : cut.results) bytes += sizeOf(result->shape) * bytesOf(result->dtype);
    checkMemory(bytes);
    NodeMap<Tensor> wholes;
    for (const Expr& result : cut.results) wholes[result.get()] = Tensor(result->dtype, result->shape);
    for (int64_t number = 0; number < cut.pieces; ++number) {
      const std::vector<Demand> demands = cut.piece(number);
      std::vector<Wanted> wanted;
      for (const Expr& part : rewrite(partsFor(demands), compacted)) wanted.push_back({part, part->dtype});
      const std::vector<Tensor> pieces = compute(wanted, times, stop);
      const Stopwatch pasting;
      for (size_t index = 0; index < pieces.size(); ++index)
        paste(pieces[index], wholes[demands[index].root.get()].sliced(demands[index].box), cut.fromEnd);
      times.computeMs += pasting.ms();
    }
    return wholes;
  }

  std::vector<Wanted> wanted_;
  int64_t largestStep_;
  GraphPreparer prepare_;
};

}  // namespace

bool needsPieces(const std::vector<Wanted>& wanted, int64_t largestStep) {
  return Survey(valuesOf(wanted), largestStep).needsPieces();
}

std::unique_ptr<Executable> prepareInPieces(const std::vector<Wanted>& wanted, int64_t largestStep,
                                            const GraphPreparer& prepare) {
  if (!needsPieces(wanted, largestStep)) return prepare(wanted);
  return std::make_unique<PiecewiseExecutable>(wanted, largestStep, prepare);
}

}  // namespace ulp
