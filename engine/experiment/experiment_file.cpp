#include "engine/experiment/experiment_file.hpp"

#include <set>
#include <sstream>

#include "engine/experiment/experiment_toml.hpp"
#include "engine/io/archive.hpp"

namespace ulp {
namespace {

namespace fs = std::filesystem;

/// A change that older versions would misread raises this, and adds a fixture to tests/data.
constexpr int formatVersion = 2;
constexpr std::string_view ownOpPrefix = "op ";

/// The user's own ops that `text` names, and those that they name in turn.
void addOwnOps(const Catalog& catalog, const std::string& text, std::map<std::string, std::string>& metadata) {
  for (const std::string& name : catalog.names()) {
    const std::string& own = !text.contains(name) ? "" : catalog.find(name)->ownText;
    if (!own.empty() && metadata.emplace(std::string(ownOpPrefix) + name, own).second)
      addOwnOps(catalog, own, metadata);
  }
}

/// Where the experiment's file itself lies, if `path` is a link to it.
fs::path folderOf(const fs::path& path) {
  std::error_code ignored;
  return (fs::is_symlink(path, ignored) ? fs::weakly_canonical(path, ignored) : fs::absolute(path)).parent_path();
}

fs::path withoutLinks(const fs::path& folder) {
  std::error_code failure;
  const fs::path real = fs::weakly_canonical(folder, failure);
  return failure ? folder : real;
}

/// A way out of the folder must be found without links, since `..` does not lead back through one.
fs::path relativeTo(const fs::path& folder, const fs::path& source) {
  fs::path inside = source.lexically_relative(folder);
  if (!inside.empty() && *inside.begin() != "..") return inside;
  return (withoutLinks(source.parent_path()) / source.filename()).lexically_proximate(withoutLinks(folder));
}

}  // namespace

void PackedExperiments::add(const Experiment& experiment, const std::string& prefix) {
  std::map<std::string, Tensor> own;
  std::ostringstream text;
  // Without the default flags every string is on one line and escaped, and so reads back as it was.
  text << toml::toml_formatter(settingsOf(experiment, own), toml::format_flags::allow_unicode_strings);
  for (const auto& [name, tensor] : own) tensors[prefix + name] = tensor;
  metadata[prefix + "ulpscope"] = std::to_string(formatVersion);
  metadata[prefix + "experiment"] = text.str();
  addOwnOps(experiment.op.catalog(),
            experiment.op->name + joined(experiment.runs, " ", [](const Run& run) { return run.formulaText(); }),
            metadata);
}

Experiment unpackExperiment(Archive& archive, const std::string& prefix) {
  const auto version = parseNumber(archive.metadata[prefix + "ulpscope"]);
  if (!version && archive.metadata.contains("ulpscope_trace")) throw Error("it is a trace, which `show` lists");
  if (!version) throw Error("this is not an experiment");
  if (*version > formatVersion)
    throw Error("it was saved by a newer Ulpscope, in format {}; this one reads up to format {}", *version,
                formatVersion);
  Catalog catalog = Catalog::current();
  for (const auto& [key, text] : archive.metadata) {
    if (key.starts_with(ownOpPrefix)) catalog = catalog.carrying(key.substr(ownOpPrefix.size()), text);
  }
  Experiment experiment{{OpHandle()->name, catalog}};
  applySettings(experiment, parseToml(archive.metadata[prefix + "experiment"]),
                [&](const std::string& name) { return archive.read(prefix + name).tensor; });
  return experiment;
}

void saveExperiment(const fs::path& path, const Experiment& experiment, const std::string& view) {
  Experiment portable = experiment;
  forEachFile(portable, [&](InputSpec& spec) { spec.path = relativeTo(folderOf(path), spec.path); });
  forEachShader(portable, [&](Foreign::Shader& shader) { shader.path = relativeTo(folderOf(path), shader.path); });
  PackedExperiments packed;
  packed.add(portable);
  if (!view.empty()) packed.metadata["view"] = view;
  writeSafetensors(path, packed.tensors, packed.metadata);
}

std::string viewSavedIn(const fs::path& path) { return openSafetensors(path)->metadata["view"]; }

Experiment openExperiment(const fs::path& path) {
  try {
    Experiment experiment = unpackExperiment(*openSafetensors(path));
    // The absolute paths of format 1 stay as they are.
    const fs::path folder = withoutLinks(folderOf(path));
    forEachFile(experiment, [&](InputSpec& spec) { spec.path = (folder / spec.path).lexically_normal(); });
    forEachShader(experiment,
                  [&](Foreign::Shader& shader) { shader.path = (folder / shader.path).lexically_normal(); });
    return experiment;
  } catch (const Error& error) {
    throw Error("cannot open the experiment {}: {}", path.string(), error.what());
  }
}

}  // namespace ulp
