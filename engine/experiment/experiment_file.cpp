#include "engine/experiment/experiment_file.hpp"

#include <set>
#include <sstream>

#include "engine/experiment/experiment_toml.hpp"
#include "engine/io/archive.hpp"

namespace ulp {
namespace {

/// A change that older versions would misread raises this, and adds a fixture to tests/data.
constexpr int formatVersion = 1;
constexpr std::string_view ownOpPrefix = "op ";

/// The user's own ops that `text` names, and those that they name in turn.
void addOwnOps(const Catalog& catalog, const std::string& text, std::map<std::string, std::string>& metadata) {
  for (const std::string& name : catalog.names()) {
    const std::string& own = text.find(name) == std::string::npos ? "" : catalog.find(name)->ownText;
    if (!own.empty() && metadata.emplace(std::string(ownOpPrefix) + name, own).second)
      addOwnOps(catalog, own, metadata);
  }
}

Experiment readExperiment(Archive& archive) {
  const auto version = parseNumber(archive.metadata["ulpscope"]);
  if (!version) throw Error("this is not an experiment");
  if (*version > formatVersion)
    throw Error("it was saved by a newer Ulpscope, in format {}; this one reads up to format {}", *version,
                formatVersion);
  Catalog catalog = Catalog::current();
  for (const auto& [key, text] : archive.metadata) {
    if (key.starts_with(ownOpPrefix)) catalog = catalog.carrying(key.substr(ownOpPrefix.size()), text);
  }
  Experiment experiment{{OpHandle()->name, catalog}};
  applySettings(experiment, parseToml(archive.metadata["experiment"]),
                [&](const std::string& name) { return archive.read(name).tensor; });
  return experiment;
}

}  // namespace

void saveExperiment(const std::filesystem::path& path, const Experiment& experiment) {
  std::map<std::string, Tensor> tensors;
  std::ostringstream text;
  // Without the default flags every string is on one line and escaped, and so reads back as it was.
  text << toml::toml_formatter(settingsOf(experiment, tensors), toml::format_flags::allow_unicode_strings);
  std::map<std::string, std::string> metadata{{"ulpscope", std::to_string(formatVersion)}, {"experiment", text.str()}};
  addOwnOps(experiment.op.catalog(),
            experiment.op->name + joined(experiment.runs, " ", [](const Run& run) { return run.formulaText(); }),
            metadata);
  writeSafetensors(path, tensors, metadata);
}

Experiment openExperiment(const std::filesystem::path& path) {
  try {
    return readExperiment(*openSafetensors(path));
  } catch (const Error& error) {
    throw Error("cannot open the experiment {}: {}", path.string(), error.what());
  }
}

}  // namespace ulp
