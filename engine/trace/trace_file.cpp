#include "engine/trace/trace_file.hpp"

#include "engine/experiment/experiment_file.hpp"
#include "engine/io/archive.hpp"
#include "engine/io/tensor_file.hpp"
#include "engine/trace/trace_report.hpp"

namespace ulp {
namespace {

namespace fs = std::filesystem;

/// A change that older versions would misread raises this, and adds a fixture to tests/data.
constexpr int traceVersion = 1;
constexpr int64_t mostSurveyed = int64_t{1} << 31;  // elements; a checkpoint may have far more, and take minutes

std::string prefixOf(size_t node) { return fmt::format("{}/", node); }

Trace readTrace(Archive& archive) {
  const auto version = parseNumber(archive.metadata["ulpscope_trace"]);
  if (!(version <= traceVersion))
    throw Error("it was saved by a newer Ulpscope, in format {}; this one reads up to format {}", *version,
                traceVersion);
  Trace trace;
  try {
    for (const Json& entry : Json::parse(archive.metadata["nodes"])) trace.nodes.push_back(nodeFrom(entry));
  } catch (const Json::exception& error) {
    throw Error("its list of nodes is damaged: {}", error.what());
  }
  for (size_t index = 0; index < trace.nodes.size(); ++index) {
    if (archive.metadata.contains(prefixOf(index) + "experiment"))
      trace.nodes[index].contents = unpackExperiment(archive, prefixOf(index));
  }
  return trace;
}

Trace survey(const fs::path& path, const std::stop_token& stop) {
  Trace trace{Trace::Origin::File};
  const std::unique_ptr<Archive> archive = openArchive(path);
  if (!archive) throw Error("it holds one tensor, not several");
  int64_t elements = 0;
  for (const TensorEntry& entry : listTensors(path)) {
    throwIfStopped(stop);
    const size_t dot = entry.name.find_last_of("./");
    const std::string last = entry.name.substr(dot + 1);
    Trace::Node& node = trace.nodes.emplace_back(
        dot == std::string::npos ? "" : replaced(entry.name.substr(0, dot), "/", "."), last, last);
    node.description = entry.description;
    node.contents = Trace::Source{fs::absolute(path), entry.name};
    try {
      if (elements >= mostSurveyed) throw Error("only the first 2^31 elements of a file are");
      const Tensor tensor = archive->read(entry.name).tensor;
      elements += tensor.size();
      node.range = summarise(tensor);
      node.largest = node.range.positiveInfinities > 0 ? infinity : node.range.largest();
    } catch (const Error& error) {  // the others may still be of use
      node.explanation = fmt::format("It is not read: {}.", error.what());
    }
    if (node.range.nans + node.range.positiveInfinities == 0) continue;
    node.trouble = Trace::Trouble::BringsSpecials;
    node.explanation = fmt::format("It holds {}.", joined(specialCounts(node.range), " and "));
  }
  return trace;
}

}  // namespace

void saveTrace(const fs::path& path, const Trace& trace) {
  PackedExperiments packed;
  Json nodes = Json::array();
  for (size_t index = 0; index < trace.nodes.size(); ++index) {
    nodes.push_back(jsonOf(trace.nodes[index]));
    if (const auto* experiment = std::get_if<Experiment>(&trace.nodes[index].contents))
      packed.add(*experiment, prefixOf(index));
  }
  packed.metadata["ulpscope_trace"] = std::to_string(traceVersion);
  packed.metadata["nodes"] = nodes.dump(-1, ' ', false, Json::error_handler_t::replace);
  writeSafetensors(path, packed.tensors, packed.metadata);
}

bool isTraceFile(const fs::path& path) {
  try {
    return openSafetensors(path)->metadata.contains("ulpscope_trace");
  } catch (const Error&) {  // whoever opens it as something else says why
    return false;
  }
}

Trace openTrace(const fs::path& path, const std::stop_token& stop) {
  try {
    return isTraceFile(path) ? readTrace(*openSafetensors(path)) : survey(path, stop);
  } catch (const Error& error) {
    throw Error("cannot open {}: {}", path.string(), error.what());
  }
}

}  // namespace ulp
