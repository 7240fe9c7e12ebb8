#include "engine/diagnose/blame.hpp"

#include "engine/diagnose/leak.hpp"
#include "engine/diagnose/replay.hpp"
#include "engine/reference/point_evaluator.hpp"
#include "engine/tensor/memory.hpp"

namespace ulp {
namespace {

using P = Primitive;
using Real = long double;

/// One element of one node: what the run computed, and what the same recipe gives without rounding.
struct Point {
  Expr node;
  Coordinates at;
  Real got = 0;
  Real ideal = 0;
};

Real distance(Real a, Real b) {
  if (std::isfinite(a) && std::isfinite(b)) return std::abs(a - b);
  return sameValue(a, b) ? 0 : infinity;
}

/// Whole numbers in full, so that a difference of two large ones can be followed.
std::string shown(const Point& point) {
  const bool whole = point.got == std::trunc(point.got) && std::abs(point.got) < 1e12;
  return shortestDecimal(whole ? DType::F64 : point.node->dtype, static_cast<double>(point.got));
}

class Tracer {
 public:
  Tracer(const Problem& problem, const Program& program, const Computed& where, const Expr& root, const Coordinates& at,
         const std::stop_token& stop)
      : problem_(problem),
        start_(at),
        labels_(*program.labels),
        accumulate_(program.arithmetic.accumulate),
        core_(program.arithmetic.tensorCore),
        replay_(replayPart(program, where, root, sliceThrough(at, root->shape, {}), stop)),
        ideals_(stop),
        stop_(stop) {}

  Point pointAt(const Expr& node, const Coordinates& at) {
    Coordinates within = at;
    const Box& box = replay_.cone.at(node.get()).box;
    for (size_t axis = 0; axis < at.size(); ++axis) within[axis] -= box[axis].start;
    return {node, at, replay_.values.at(node.get()).at(ravel(within, shapeOf(box))),
            ideals_.at(node, ravel(at, node->shape))};
  }

  /// Walks to the operand that brings the most error, until a step's own error outweighs them all.
  Cause traceRounding(Point point) {
    Cause cancellation;
    DType cancelledIn = point.node->dtype;
    while (true) {
      const std::vector<Point> operands = operandsOf(point);
      Real most = distance(point.got, exactResult(point, operands, [](const Point& operand) { return operand.got; }));
      const Point* source = nullptr;
      for (const Point& operand : operands) {
        const Real brought = errorBrought(point, operands, operand);
        if (brought > 0 && (brought > most || (source == nullptr && brought == most))) {
          most = brought;
          source = &operand;
        }
      }
      if (source == nullptr) {
        const bool outOfRange = !std::isfinite(point.got) || point.got == 0;
        // Any sum may cancel. The mistake is to feed it what was rounded far more coarsely than the other steps.
        const bool isCoarse = point.node->primitive == P::Cast && isNarrow(point.node->dtype) && !isNarrow(cancelledIn);
        return cancellation.text.empty() || outOfRange || isCoarse
                   ? withOrigin(point, sentence(point, ownEvent(point, operands)))
                   : cancellation;
      }
      const bool adds = point.node->primitive == P::Add || point.node->primitive == P::Sub;
      if (cancellation.text.empty() && adds && std::isfinite(most) &&
          std::abs(point.ideal) * 64 < std::abs(source->ideal)) {
        cancelledIn = point.node->dtype;
        cancellation =
            sentence(point, fmt::format("cancelled{}, where {}", point.at.empty() ? "" : " at " + describe(point.at),
                                        spelled(point, operands)));
      }
      point = *source;
    }
  }

  /// Walks to where a NaN or an infinity first appears.
  Cause traceSpecial(Point point) {
    while (true) {
      const std::vector<Point> operands = operandsOf(point);
      const auto source = std::ranges::find_if(operands, [&](const Point& operand) {
        return std::isnan(point.got) ? std::isnan(operand.got) : std::isinf(operand.got);
      });
      if (source == operands.end()) return sentence(point, ownEvent(point, operands));
      point = *source;
    }
  }

 private:
  /// If the largest operand behind `point` comes from another slice, the step that fetched it is the one at fault.
  Cause withOrigin(Point point, const Cause& cause) {
    const StepLabels::Label* fetcher = nullptr;
    for (auto operands = operandsOf(point); !operands.empty(); operands = operandsOf(point)) {
      if (point.node->primitive != P::Copy) fetcher = labels_.labelOf(point.node.get());
      point = *std::ranges::max_element(operands, {}, [](const Point& operand) { return std::abs(operand.got); });
    }
    const Shape& shape = problem_.first().shape();
    const Axes axes = problem_.resolvedAxes();
    const bool comparable = !axes.empty() && !problem_.op->isOpen && point.node->primitive == P::Input &&
                            point.node->shape == shape && start_.size() == shape.size();
    if (!comparable || fetcher == nullptr || sliceThrough(point.at, shape, axes) == sliceThrough(start_, shape, axes))
      return cause;
    return {fmt::format("{} took {}{} = {} from another slice, so {}", quoted(*fetcher),
                        labels_.nameOf(point.node.get()), describe(point.at), shown(point), cause.text),
            *fetcher};
  }

  std::vector<Point> operandsOf(const Point& point) {
    const Node& node = *point.node.get();
    std::vector<Point> operands;
    if (node.family() == Family::View) {
      const Shape& shape = node.operands[0]->shape;
      return {
          pointAt(node.operands[0],
                  unravel(viewLayout(node, Layout::rowMajor(shape))->offsetOf(ravel(point.at, node.shape)), shape))};
    }
    if (node.primitive == P::Gather || (node.family() == Family::Compound && node.primitive != P::Matmul)) return {};
    for (size_t index = 0; index < operandsUsed(node); ++index) {
      const Shape& shape = node.operands[index]->shape;
      const Layout part = Layout::rowMajor(shape).sliced(demandOn(node, index, sliceThrough(point.at, node.shape, {})));
      checkMemory(4 * sizeof(Point) * sizeOf(part.shape));  // with their coordinates, in two walks at once
      operands.reserve(operands.size() + sizeOf(part.shape));
      for (int64_t element = 0; element < sizeOf(part.shape); ++element) {
        throwIfStopped(stop_);
        operands.push_back(pointAt(node.operands[index], unravel(part.offsetOf(element), shape)));
      }
    }
    if (node.primitive == P::Select && operands[0].got == operands[0].ideal)
      return {operands[operands[0].got != 0 ? 1 : 2]};
    return operands;
  }

  template <class ValueOf>
  static Real exactResult(const Point& point, const std::vector<Point>& operands, ValueOf valueOf) {
    const P primitive = point.node->primitive;
    if (operands.empty()) return point.ideal;
    if (primitive == P::Select && operands.size() == 1) return valueOf(operands[0]);
    Real total = primitive == P::Max ? -infinity : 0;
    if (primitive == P::Matmul) {
      for (size_t k = 0; k < operands.size() / 2; ++k)
        total += valueOf(operands[k]) * valueOf(operands[operands.size() / 2 + k]);
      return total;
    }
    if (familyOf(primitive) != Family::Reduction) {
      return applyScalar<Real>(primitive, valueOf(operands[0]), valueOf(operands[operands.size() / 2]),
                               valueOf(operands.back()));
    }
    for (const Point& operand : operands) total = applyScalar<Real>(combinerOf(primitive), total, valueOf(operand), 0);
    return total;
  }

  static Real errorBrought(const Point& point, const std::vector<Point>& operands, const Point& operand) {
    if (operands.size() > 3) return distance(operand.got, operand.ideal);
    return distance(point.ideal, exactResult(point, operands, [&](const Point& other) {
                      return &other == &operand ? other.got : other.ideal;
                    }));
  }

  static std::string spelled(const Point& point, const std::vector<Point>& operands) {
    const P primitive = point.node->primitive;
    const std::string_view name = infoOf(primitive).name;
    if (familyOf(primitive) != Family::Arithmetic) return fmt::format("the {} = {}", name, shown(point));
    if (primitive < P::Add || primitive > P::Div)
      return fmt::format("{}({}) = {}", name, joined(operands, ", ", shown), shown(point));
    return fmt::format("{} {} {} = {}", shown(operands[0]),
                       "+-*/"[static_cast<int>(primitive) - static_cast<int>(P::Add)], shown(operands[1]),
                       shown(point));
  }

  /// "k[3, 5] = 280", looking through views for a name; else just the value.
  std::string cited(Point point) {
    while (labels_.nameOf(point.node.get()).empty() &&
           (point.node->family() == Family::View || point.node->primitive == P::Copy))
      point = operandsOf(point)[0];
    const std::string name = labels_.nameOf(point.node.get());
    return name.empty() ? shown(point) : fmt::format("{}{} = {}", name, describe(point.at), shown(point));
  }

  std::string largestTerm(const std::vector<Point>& operands) {
    const size_t terms = operands.size() / 2;
    const auto sizeOfTerm = [&](size_t term) { return std::abs(operands[term].got * operands[terms + term].got); };
    size_t largest = 0;
    for (size_t term = 1; term < terms; ++term) largest = sizeOfTerm(term) > sizeOfTerm(largest) ? term : largest;
    return fmt::format("; its largest term is {} times {}", cited(operands[largest]), cited(operands[terms + largest]));
  }

  std::string ownEvent(const Point& point, const std::vector<Point>& operands) {
    const DType dtype = addsUp(point.node->primitive) ? accumulate_.value_or(point.node->dtype) : point.node->dtype;
    const Format& format = formatOf(dtype);
    const std::string place = point.at.empty() ? "" : " at " + describe(point.at);
    const Real exact = exactResult(point, operands, [](const Point& operand) { return operand.got; });
    const std::string sum = spelled(point, operands);
    if (point.node->primitive == P::Input && !std::isfinite(point.ideal))
      return fmt::format("holds {}{}", shown(point), place);
    if (!std::isfinite(point.got) && point.node->primitive == P::Exp) {
      const std::string name = labels_.nameOf(operands[0].node.get());
      return fmt::format("overflowed {}{}, where {} = {} > {:.4g}", format.name, place,
                         name.empty() ? "its argument" : name, shown(operands[0]), std::log(format.largest));
    }

    if (!std::isfinite(exact)) return fmt::format("computed {}{}", sum, place);
    if (!std::isfinite(point.got))
      return fmt::format("overflowed {}{}, where {} in place of {:.6g}{}", format.name, place, sum, exact,
                         point.node->primitive == P::Matmul ? largestTerm(operands) : "");
    if (core_ && point.node->primitive == P::Matmul)
      return fmt::format("ran as {}{}, where {} in place of {}", core_->name(), place, sum, trueDecimal(dtype, exact));
    if (std::abs(point.got) < format.smallestNormal() && exact != 0)
      return fmt::format("underflowed {}{}, where {}", format.name, place, sum);
    const bool absorbed = point.node->primitive == P::Sum || point.node->primitive == P::Cumsum ||
                          std::ranges::contains(operands, point.got, &Point::got);
    return fmt::format("{} in {}{}, where {} in place of {}", absorbed ? "absorbed small terms" : "rounded",
                       format.name, place, sum, trueDecimal(dtype, exact));
  }

  [[nodiscard]] Cause sentence(const Point& point, const std::string& event) const {
    const auto* label = labels_.labelOf(point.node.get());
    if (label == nullptr || point.node->primitive == P::Input)
      return {fmt::format("the input {} {}", labels_.nameOf(point.node.get()), event)};
    return {fmt::format("{} {}", quoted(*label), event), *label};
  }

  const Problem& problem_;
  Coordinates start_;
  const StepLabels& labels_;
  std::optional<DType> accumulate_;
  std::optional<TensorCore> core_;
  Replay replay_;
  PointEvaluator<Real> ideals_;
  std::stop_token stop_;
};

}  // namespace

Cause findCause(const Problem& problem, const Program& program, const Computed& where, size_t output,
                const Finding& finding, const std::stop_token& stop) {
  const Expr& root = program.outputs[output].value;
  const Coordinates at = unravel(finding.element, root->shape);
  Tracer tracer(problem, program, where, root, at, stop);
  const Point start = tracer.pointAt(root, at);
  const Real byDesign = distance(start.ideal, finding.truth);
  try {
    if (std::isfinite(start.got) && 16 * byDesign > distance(start.got, finding.truth)) {
      if (Cause leak = findLeak(problem, program, output, at, stop); !leak.text.empty()) return leak;
    }
  } catch (const Error&) {  // a fold has no slopes to compare
  }
  if (byDesign < distance(start.got, start.ideal)) return tracer.traceRounding(start);
  if (!std::isfinite(start.got)) return tracer.traceSpecial(start);
  if (byDesign == 0) return {};
  return {fmt::format("the recipe's own steps give {:.6g} there, even with 64-bit mantissas", start.ideal)};
}

}  // namespace ulp
