#include "engine/trace/trace.hpp"

#include <ranges>

namespace ulp {
namespace {

/// A list of blocks, such as "layers", says nothing without the number after it, so the two are one level.
std::vector<std::string> levelsOf(const std::string& path) {
  std::vector<std::string> levels;
  bool isList = false;
  bool hadNumber = false;
  for (const std::string_view part : path.empty() ? std::vector<std::string_view>() : split(path, '.')) {
    const bool isNumber = !part.empty() && part.find_first_not_of("0123456789") == std::string_view::npos;
    (isList && isNumber ? levels.back() += "." : levels.emplace_back()) += part;
    hadNumber |= isNumber;
    isList = !hadNumber;
  }
  return levels;
}

}  // namespace

std::string Trace::Node::headroomText(DType dtype) const {
  const double times = headroomIn(dtype);
  if (std::isinf(times)) return "";
  return (times >= 10 && times < 1e6 ? withThousands(std::llround(times)) : fmt::format("{:.2g}", times)) + "x";
}

std::string Trace::Node::label() const {
  return fmt::format("{}{}{}{}", module, module.empty() ? "" : ": ", name, isBackward ? " (backward)" : "");
}

std::string Trace::Node::rangeText() const {
  std::string text = description;
  if (range.lowest <= range.highest) text += fmt::format(", from {:.4g} to {:.4g}", range.lowest, range.highest);
  for (const std::string& special : specialCounts(range)) text += ", " + special;
  if (largest == 0) return text;
  return text + ", headroom " + joined(std::array{DType::F16, DType::E4M3}, " and ", [&](DType dtype) {
           return fmt::format("{} in {}", headroomText(dtype), nameOf(dtype));
         });
}

std::optional<size_t> Trace::firstProblem() const {
  const auto found = std::ranges::find_if(nodes, [](const Node& node) { return node.trouble.has_value(); });
  return found == nodes.end() ? std::nullopt : std::optional<size_t>(found - nodes.begin());
}

std::vector<std::string> Trace::modulesPast(DType dtype) const {
  std::vector<std::string> modules;
  for (const Node& node : nodes) {
    if (node.headroomIn(dtype) < 1 && !std::ranges::contains(modules, node.module)) modules.push_back(node.module);
  }
  return modules;
}

std::string Trace::headline() const {
  if (const auto first = firstProblem())
    return fmt::format("The first problem is at {}. {}", nodes[*first].label(), nodes[*first].explanation);
  if (origin == Origin::File)
    return fmt::format("There is no NaN or +inf in {}.", counted(std::ssize(nodes), "tensor"));
  const auto judged = std::ranges::count_if(nodes, [](const Node& node) { return node.verdict.has_value(); });
  const auto last = std::ranges::find_last(nodes, false, &Node::isBackward);
  return fmt::format("There is no problem in {}, of which {} could be judged.{}", counted(std::ssize(nodes), "op"),
                     withThousands(judged),
                     last.empty() || !last[0].drift
                         ? ""
                         : fmt::format(" The forward pass ends with a drift of {:.2g}.", *last[0].drift));
}

std::vector<Span> spansOf(const Trace& trace, int depths) {
  auto paths = trace.nodes | std::views::transform([](const Trace::Node& node) { return levelsOf(node.module); }) |
               std::ranges::to<std::vector>();
  const auto isDeep = [](const auto& path) { return path.size() > 1; };
  for (auto deep = std::ranges::find_if(paths, isDeep); deep != paths.end();
       deep = std::ranges::find_if(paths, isDeep)) {
    const std::string shared = deep->front();
    if (std::ranges::any_of(paths, [&](const auto& path) { return isDeep(path) && path.front() != shared; })) break;
    for (auto& path : paths) {
      if (!path.empty() && path.front() == shared) path.erase(path.begin());
    }
  }
  std::vector<Span> spans;
  for (int depth = 0; depth < depths; ++depth) {
    for (size_t index = 0; index < paths.size(); ++index) {
      if (std::ssize(paths[index]) <= depth) continue;
      const auto top = std::views::take(depth + 1);
      const bool goesOn = index > 0 && trace.nodes[index - 1].isBackward == trace.nodes[index].isBackward &&
                          std::ranges::equal(paths[index - 1] | top, paths[index] | top);
      ++(goesOn ? spans.back() : spans.emplace_back(paths[index][depth], depth, index, 0)).count;
    }
  }
  return spans;
}

}  // namespace ulp
