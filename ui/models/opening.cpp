#include "ui/models/opening.hpp"

#include "engine/io/tensor_file.hpp"
#include "ui/models/edits.hpp"

namespace ulp::ui {
namespace {

using Source = Opening::Source;

constexpr size_t mostForOneOp = 3;  // tensors whose names say nothing

std::vector<Source> sourcesIn(const std::string& text) {
  const auto [path, part] = findFile(text).value_or(std::pair(text, ""));
  const std::string file = std::filesystem::path(path).filename();
  std::vector<Source> sources;
  for (const TensorEntry& entry : part.empty() ? listTensors(path) : std::vector<TensorEntry>())
    sources.push_back({path, entry.name, fmt::format("{}: {}, {}", file, entry.name, entry.description)});
  if (sources.empty()) sources.push_back({path, part, file});
  return sources;
}

/// What people call a tensor, as the name that ops know it by.
std::string usualName(const Source& source) {
  static const std::map<std::string, std::string> aliases{{"query", "q"},
                                                          {"key", "k"},
                                                          {"value", "v"},
                                                          {"gamma", "weight"},
                                                          {"beta", "bias"},
                                                          {"target", "labels"},
                                                          {"grad_output", seedName},
                                                          {"grad_out", seedName},
                                                          {"dout", seedName},
                                                          {"grad_input", "dx"},
                                                          {"grad_x", "dx"}};
  const std::string part = source.part.substr(0, source.part.find(':'));
  const bool named = !part.empty() && !part.contains('[') && !floatNames.find(part);
  std::string name = lowerCase(named ? part : std::filesystem::path(source.path).stem().string());
  if (aliases.contains(name)) return aliases.at(name);
  const std::string words = replaced(replaced(replaced(name, "-", "_"), ".", "_"), " ", "_");
  for (const std::string_view word : split(words, '_')) {
    if (word == "mask") return "mask";
    if (word == "y" || word == "out" || word == "output" || word == "got" || word == "actual" || word == "result")
      return "y";
    if (word == "in" || word == "input") return "x";
  }
  return name;
}

OpHandle opFor(const OpHandle& current, const std::vector<Source>& sources) {
  for (const Source& source : sources) {
    const std::string name = usualName(source);
    std::vector<std::string> takers = current.catalog().names();
    std::erase_if(takers, [&](const std::string& op) { return !current.catalog().find(op)->takes(name); });
    if (takers.size() == 1 && !current->takes(name)) return current.sibling(takers[0]);
  }
  return current;
}

std::vector<Opening::Place> placesOf(const OpHandle& op) {
  std::vector<Opening::Place> places;
  for (const InputInfo& input : op->inputs) places.push_back({input.name});
  if (!op->maskedForm.empty()) places.push_back({"mask"});
  places.push_back({seedName});
  places.push_back({"y", true});
  for (const Statistic& statistic : op->statistics) places.push_back({statistic.name, true});
  for (const InputInfo& input : op->inputs) {
    if (input.holdsFloats()) places.push_back({"d" + input.name, true});
  }
  return places;
}

bool isBoolean(const Source& source) {
  try {
    return readTensor(source.path, source.part).tensor.dtype() == DType::Bool;
  } catch (const Error&) {  // it is reported if the tensor is given a place
    return false;
  }
}

/// Whether a tensor would become the first input only for want of a name, beside inputs from earlier files.
bool mixesFiles(const Experiment& experiment, const Opening& opening) {
  const Opening::Place& first = opening.places[0];
  return opening.op == experiment.op && first.source && usualName(opening.sources[*first.source]) != first.name &&
         std::ranges::any_of(opening.places, [&](const Opening::Place& place) {
           const auto input = experiment.inputs.find(place.name);
           return !place.source && input != experiment.inputs.end() && !input->second.path.empty();
         });
}

/// Nobody's own run is the textbook form, so show what people do write.
void leaveTheTextbook(Experiment& experiment) {
  const std::vector<Recipe>& recipes = experiment.op->recipes;
  const auto usual = std::ranges::find(recipes.begin() + 1, recipes.end(), true, &Recipe::isUsual);
  for (Run& run : experiment.runs) {
    const auto own = std::ranges::find(recipes, run.listed(), &Recipe::name);
    if (own->kind == Recipe::Kind::Textbook && usual != recipes.end()) run.steps = usual->name;
  }
}

}  // namespace

void placeSources(Opening& opening, const OpHandle& op) {
  opening.op = op;
  opening.places = placesOf(op);
  const auto put = [&](size_t source, const std::string& name) {
    const auto place = std::ranges::find(opening.places, name, &Opening::Place::name);
    if (place == opening.places.end() || place->source) return false;
    place->source = source;
    return true;
  };
  std::vector<size_t> unnamed;
  for (size_t source = 0; source < opening.sources.size(); ++source) {
    if (!put(source, usualName(opening.sources[source]))) unnamed.push_back(source);
  }
  // Many tensors of a checkpoint are not read just to guess.
  const bool few = opening.wholeFiles;
  std::erase_if(unnamed,
                [&](size_t source) { return few && isBoolean(opening.sources[source]) && put(source, "mask"); });
  const bool asInput = !unnamed.empty() && put(unnamed[0], opening.places[0].name);
  opening.certain = unnamed.empty() || (asInput && few && unnamed.size() == 1);
  if (few && !opening.certain) put(unnamed.back(), "y");
}

Opening planOpening(const Experiment& experiment, const std::vector<std::string>& files) {
  Opening opening{experiment.op};
  for (const std::string& file : files) std::ranges::copy(sourcesIn(file), std::back_inserter(opening.sources));
  opening.wholeFiles = opening.sources.size() == files.size();
  placeSources(opening, opFor(experiment.op, opening.sources));
  opening.certain = opening.certain && !mixesFiles(experiment, opening);
  return opening;
}

bool isDump(const Experiment& experiment, const std::string& file) {
  try {
    const Opening opening = planOpening(experiment, {file});
    const auto placed =
        std::ranges::count_if(opening.places, [](const Opening::Place& place) { return place.source.has_value(); });
    return opening.sources.size() > mostForOneOp && 2 * placed < std::ssize(opening.sources);
  } catch (const Error&) {  // it is reported when the file is opened
    return false;
  }
}

Opening planOpening(const Experiment& experiment, const std::string& file, const Opening::Place& place) {
  Opening opening{experiment.op, sourcesIn(file), {{place.name, place.isOutput, 0}}};
  opening.certain = opening.sources.size() == 1;
  return opening;
}

void applyOpening(Experiment& experiment, const Opening& opening) {
  if (opening.op != experiment.op) {
    switchOp(experiment, opening.op->name);
    leaveTheTextbook(experiment);
    std::erase_if(experiment.runs,
                  [](const Run& run) { return run.recorded() != nullptr; });  // they were the old op's outputs
    if (experiment.runs.empty()) experiment.runs.emplace_back();
  }
  for (const Opening::Place& place : opening.places) {
    if (!place.source) continue;
    const Source& source = opening.sources.at(*place.source);
    (place.isOutput ? setOutsideOutput : setInput)(experiment, place.name, loadInput(source.path, source.part));
  }
  // Beside inputs from files, a generated dy is not the one that an outside gradient came of.
  const auto bringsGradient = [&](const Opening::Place& place) {
    return place.source && place.isOutput && !opening.op->isResult(place.name);
  };
  const auto isGenerated = [&](const std::string& name) {
    return experiment.inputs.contains(name) && std::holds_alternative<Generator>(experiment.inputs[name].source);
  };
  if (std::ranges::any_of(opening.places, bringsGradient) && isGenerated(seedName) &&
      !isGenerated(firstInputOf(experiment)))
    experiment.inputs.erase(seedName);
}

}  // namespace ulp::ui
