#include "engine/subject/shader_description.hpp"

#include <mutex>
#include <ranges>
#include <sstream>

#include "engine/recipe/toml.hpp"
#include "engine/tensor/file.hpp"

namespace ulp {
namespace {

namespace fs = std::filesystem;
using Typed = ShaderDescription::Typed;

Typed typed(const std::string& text) {
  const size_t colon = text.find(':');
  const std::string_view formula = trimmed(std::string_view(text).substr(colon + 1));
  try {
    if (colon == std::string::npos) throw Error("put its type first, as in u32: rows");
    if (formula == "?") throw Error("fill in its value");
    return {text, lowerCase(trimmed(text.substr(0, colon))), parseExpression(fmt::format("({})", formula))};
  } catch (const Error& error) {
    throw Error("\"{}\": {}", excerpt(text), error.what());
  }
}

/// People write numbers with quotes and without.
std::string wordsOf(const toml::node& node, std::string_view key) {
  return node.is_number() ? fmt::format("{}", valueOf<double>(node, key)) : valueOf<std::string>(node, key);
}

ShaderDescription::Dispatch readDispatch(const toml::table& table, const fs::path& folder, std::set<fs::path>& files) {
  if (!table.contains("source") || !table.contains("groups")) throw Error("it needs the keys source and groups");
  ShaderSource source{folder / textAt(table, "source")};
  for (const auto& [name, value] : tableAt(table, "defines"))
    source.defines[std::string(name.str())] = wordsOf(value, name.str());
  for (const std::string& other : listAt<std::string>(table, "include"))
    source.includeFolders.push_back(folder / other);
  ShaderDescription::Dispatch dispatch{loadShader(source, files), listAt<std::string>(table, "bindings")};
  for (const auto& [number, binding] : dispatch.shader.bindings) {
    if (number >= dispatch.bindings.size() || dispatch.bindings[number] == "?")
      throw Error("bindings names no tensor for binding {} ({}); give \"\" if it is unused", number, binding.name);
  }
  for (const std::string& text : listAt<std::string>(table, "push")) dispatch.push.push_back(typed(text));
  for (const auto& [key, value] : tableAt(table, "specialization")) {
    const auto number = static_cast<uint32_t>(std::clamp(parseNumber(key.str()).value_or(-1), -1.0, 1e9) + 1) - 1;
    if (!dispatch.shader.specializations.contains(number))
      throw Error("the shader has no specialization constant {}", excerpt(key.str()));
    dispatch.specialization.emplace(number, typed(valueOf<std::string>(value, key.str())));
  }
  for (const toml::node& node : arrayAt(table, "groups"))
    dispatch.groups.push_back(typed("u32: " + wordsOf(node, "groups")));
  if (dispatch.groups.empty() || dispatch.groups.size() > 3) throw Error("groups takes one to three formulas");
  return dispatch;
}

ShaderDescription readDescription(const fs::path& path, std::set<fs::path>& files) {
  if (const std::string kind = lowerCase(path.extension().string()); kind == ".comp" || kind == ".spv")
    throw Error("give the .toml file that describes this shader; the window drafts one if you open the shader there");
  const toml::table file = parseToml(InputFile(path).rest());
  withKeys(file, {"source", "defines", "include", "bindings", "push", "specialization", "groups", "longest", "scratch",
                  "dispatch"});
  ShaderDescription description{.longest = valueAt<int64_t>(file, "longest", maxElements)};
  for (const auto& [name, value] : tableAt(file, "scratch"))
    description.scratch.emplace(name.str(), typed(valueOf<std::string>(value, name.str())));
  for (const toml::node& node : arrayAt(file, "dispatch")) {
    toml::table own = withKeys(tableOf(node, "dispatch"),
                               {"source", "defines", "include", "bindings", "push", "specialization", "groups"});
    own.insert(file.begin(), file.end());  // what it does not say itself
    description.dispatches.push_back(readDispatch(own, path.parent_path(), files));
  }
  if (description.dispatches.empty()) description.dispatches.push_back(readDispatch(file, path.parent_path(), files));
  return description;
}

struct Reading {
  FileStamps stamps;
  std::shared_ptr<const ShaderDescription> description;
  std::string failure;
};

std::mutex readingsMutex;
std::map<fs::path, Reading> readings;

Reading lastReadingOf(const fs::path& path) {
  const std::scoped_lock lock(readingsMutex);
  return readings[path];
}

std::string quotedText(const std::string& text) {
  const toml::value value(text);
  toml::toml_formatter formatter(value, toml::format_flags::allow_unicode_strings);
  std::ostringstream out;
  out << formatter;
  return out.str();
}

std::string guessFor(const UserShader::PushConstant& constant, const Op& op) {
  static const std::map<std::string, std::string> usual{
      {"rows", "rows"}, {"nrows", "rows"}, {"columns", "columns"}, {"cols", "columns"}, {"ncols", "columns"}};
  std::string name = lowerCase(constant.name);
  if (op.has(name) || (constant.type == "address" && (op.takes(name) || op.isResult(name)))) return name;
  return usual.contains(name) ? usual.at(name) : "?";
}

}  // namespace

std::set<std::string> ShaderDescription::tensorNames() const {
  std::set<std::string> names;
  for (const Dispatch& dispatch : dispatches) {
    names.insert_range(dispatch.bindings);
    for (const Typed& entry : dispatch.push) {
      if (entry.type == "address") names.insert(entry.formula.text);
    }
  }
  return names;
}

std::shared_ptr<const ShaderDescription> describedShader(const fs::path& path) {
  static std::mutex compiling;
  const std::scoped_lock lock(compiling);
  Reading reading = lastReadingOf(path);
  if (reading.stamps.empty() || stampsBehind(path) != reading.stamps) {
    // Stamps from before the reading, where there are any, so that a save during it is not missed.
    reading = {stampsBehind(path)};
    std::set<fs::path> files{path};
    try {
      reading.description = std::make_shared<const ShaderDescription>(readDescription(path, files));
    } catch (const Error& error) {
      reading.failure = fmt::format("{}: {}", path.filename().string(), error.what());
    }
    for (const fs::path& file : files) reading.stamps.try_emplace(file, stampOf(file));
    const std::scoped_lock noting(readingsMutex);
    readings[path] = reading;
  }
  if (!reading.description) throw Error("{}", reading.failure);
  return reading.description;
}

FileStamps stampsBehind(const fs::path& path) {
  FileStamps stamps = lastReadingOf(path).stamps;
  for (auto& [file, stamp] : stamps) stamp = stampOf(file);
  return stamps;
}

std::string draftDescription(const fs::path& path, const Op& op) {
  std::string text = fmt::format(
      "# How to run this shader as {}. Replace each ?. Values are formulas in rows, columns, the op's\n"
      "# parameters and shapes, such as shape(x)[0].\nsource = {}\n",
      op.name, quotedText(path.filename().string()));
  UserShader shader;
  try {
    std::set<fs::path> files;
    shader = loadShader({path}, files);
  } catch (const Error&) {
    text += "defines = {}  # it does not compile as it is, and may need some, as in { A_TYPE = \"float\" }\n";
  }
  std::vector<std::string> bindings;
  auto input = op.inputs.begin();
  text += "bindings = [\n";
  for (const auto& [number, binding] : shader.bindings) {
    while (bindings.size() < std::min(number, 64U)) text += bindings.emplace_back("  \"\",\n");
    std::string name = lowerCase(binding.name);
    if (!op.takes(name) && !op.isResult(name) && name != seedName) {
      const bool isLast = number == shader.bindings.rbegin()->first;
      name = isLast && !binding.isReadOnly ? "y" : (input != op.inputs.end() ? input->name : "?");
    }
    if (input != op.inputs.end() && name == input->name) ++input;
    text += bindings.emplace_back(fmt::format("  \"{}\",  # {}\n", name, excerpt(binding.name)));
  }
  text += "]\npush = [\n";
  for (const UserShader::PushConstant& constant : shader.pushConstants)
    text += fmt::format("  \"{}: {}\",  # {}\n", constant.type.empty() ? "u32" : constant.type, guessFor(constant, op),
                        excerpt(constant.name));
  text += "]\n";
  for (const auto& [number, name] : shader.specializations)
    text += fmt::format("# specialization.{} = \"u32: ?\"  # {}\n", number, excerpt(name));
  const uint32_t lanes = shader.workgroup ? (*shader.workgroup)[0] : 1;
  const bool isByElement = op.axes == AxisUse::None && op.inputs.size() <= 2 && shader.workgroup;
  return text + fmt::format("groups = [\"{}\", \"1\", \"1\"]{}\n",
                            isByElement ? fmt::format("ceil(rows * columns / {})", lanes) : "rows",
                            shader.workgroup
                                ? fmt::format("  # each of {} invocations", joined(*shader.workgroup, " x "))
                                : "");
}

}  // namespace ulp
