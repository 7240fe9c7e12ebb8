#include "engine/trace/trace_report.hpp"

#include <ranges>

namespace ulp {
namespace {

constexpr std::string_view notJudged = "not judged";
constexpr size_t mostModulesNamed = 12;

std::string_view verdictOf(const Trace::Node& node) { return node.verdict ? verdictNames[*node.verdict] : notJudged; }

/// JSON has no infinity, which is written as null.
std::optional<double> numberAt(const Json& entry, const char* key) {
  return entry.at(key).is_null() ? std::nullopt : std::optional(entry[key].get<double>());
}

std::string lineOf(const Trace::Node& node) {
  if (const auto* source = std::get_if<Trace::Source>(&node.contents))
    return fmt::format("{}: {}{}", source->part, node.rangeText(),
                       node.trouble || node.explanation.empty() ? "" : ". " + node.explanation);
  return fmt::format("{} {:<10}  {:>8}  {}, {}", node.trouble ? '>' : ' ', verdictOf(node),
                     node.drift ? fmt::format("{:.1e}", *node.drift) : "", node.label(), node.rangeText());
}

}  // namespace

Json jsonOf(const Trace::Node& node) {
  Json entry{{"module", node.module},
             {"op", node.op},
             {"operator", node.name},
             {"backward", node.isBackward},
             {"verdict", verdictOf(node)},
             {"explanation", node.explanation},
             {"problem", node.trouble ? Json(Trace::troubleNames[*node.trouble]) : Json()},
             {"description", node.description},
             {"min", node.range.lowest},
             {"max", node.range.highest},
             {"nan", node.range.nans},
             {"posinf", node.range.positiveInfinities},
             {"neginf", node.range.negativeInfinities},
             {"largest", node.largest},
             {"drift", node.drift.value_or(notANumber)},
             {"inherited", node.inherited},
             {"made", node.made.value_or(notANumber)}};
  for (const DType dtype : headroomDtypes) entry["headroom"][nameOf(dtype)] = node.headroomIn(dtype);
  return entry;
}

Trace::Node nodeFrom(const Json& entry) {
  const auto text = [&](const char* key) { return entry.at(key).get<std::string>(); };
  return {text("module"),
          text("operator"),
          text("op"),
          entry.at("backward"),
          text("description"),
          {numberAt(entry, "min").value_or(infinity), numberAt(entry, "max").value_or(-infinity), entry.at("nan"),
           entry.at("posinf"), entry.at("neginf")},
          entry.at("largest"),
          verdictNames.find(text("verdict")),
          text("explanation"),
          numberAt(entry, "drift"),
          entry.at("inherited"),
          numberAt(entry, "made"),
          entry.at("problem").is_null() ? std::nullopt : std::optional(Trace::troubleNames.parse(text("problem")))};
}

Report describeTrace(const Trace& trace) {
  const std::optional<size_t> first = trace.firstProblem();
  Report report{
      trace.origin == Trace::Origin::Model ? fmt::format("  {:<10}  {:>8}  op\n", "verdict", "drift") : "",
      {{"explanation", trace.headline()}, {"first_problem", first ? Json(*first) : Json()}, {"nodes", Json::array()}}};
  for (const Trace::Node& node : trace.nodes) {
    report.text += replaced(lineOf(node), "\n", " ") + "\n";
    report.json["nodes"].push_back(jsonOf(node));
    if (const auto* source = std::get_if<Trace::Source>(&node.contents))
      report.json["tensors"][source->part] = node.description;
  }
  std::string summary = trace.headline();
  for (const DType dtype : headroomDtypes) {
    const std::vector<std::string> modules = trace.modulesPast(dtype);
    report.json["must_stay_wide"][nameOf(dtype)] = modules;
    if (modules.empty() || trace.origin == Trace::Origin::File || dtype == DType::E5M2) continue;  // it ends near f16
    summary += fmt::format(
        " These modules go past the range of {}: {}{}.", nameOf(dtype),
        joined(modules | std::views::take(mostModulesNamed), ", ",
               [](const std::string& module) { return module.empty() ? "the model itself" : module; }),
        modules.size() > mostModulesNamed ? fmt::format(" and {} more", modules.size() - mostModulesNamed) : "");
  }
  report.json["summary"] = summary;
  report.text += replaced(summary, "\n", " ") + "\n";
  return report;
}

}  // namespace ulp
