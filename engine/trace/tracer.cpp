#include "engine/trace/tracer.hpp"

#include <ranges>

#include "engine/diagnose/reproducer.hpp"

namespace ulp {
namespace {

constexpr int64_t mostNotableBytes = 256 << 20;
constexpr int64_t mostOrdinaryBytes = 64 << 20;
constexpr int64_t mostBytesOfOne = 256 << 10;  // ordinary node
// Where the true value is 0, as a key's bias has for a gradient, each run holds only its own noise. f32's is 2^29 times
// f64's.
constexpr double driftOfNoise = 1e6;

Surroundings surroundingsOf(const TorchCall& call) {
  Surroundings around;
  std::optional<int64_t> leastSize;
  for (const auto& [name, operand] : call.operands) {
    if (!isFloat(operand.tensor().dtype())) continue;
    const Summary values = summarise(operand.tensor());
    around.inputs.add(values);
    ++around.inputCount;
    if (operand.maker) around.makers.push_back(*operand.maker);
    around.takesOutsideSpecials |= values.nans + values.positiveInfinities > 0 && !operand.maker;
    leastSize = std::min(leastSize.value_or(maxElements), operand.tensor().size());
  }
  around.leastInputSize = leastSize.value_or(0);
  // A fill with -inf is meant.
  for (const auto& [name, word] : call.words) {
    if (const auto number = parseNumber(word); number && !std::isfinite(*number) && !name.contains('.'))
      around.inputs.add(summarise(Tensor(DType::F64, {}, {*number})));
  }
  return around;
}

void measure(const TorchCall::Result& result, Trace::Node& node, Surroundings& around) {
  if (node.description.empty()) {
    node.description = fmt::format("{} {}", nameOf(result.got.dtype()), describe(result.got.shape()));
    around.dtype = result.got.dtype();
  }
  around.size = std::max(around.size, result.got.size());
  node.range.add(summarise(result.got));
  if (!result.shadow || result.shadow.shape() != result.got.shape()) return;
  around.shadow.add(summarise(result.shadow));
  if (const double drift = momentsBetween(result.got, result.shadow).relativeRms(); drift < driftOfNoise)
    node.drift = std::max(node.drift.value_or(0), drift);
}

/// A mask is often filled with -1e9, or with the lowest value of its dtype. It would be as good in a narrower one.
double largestBesideMasks(const Summary& values) {
  const bool isFill = values.lowest < -0.99e9 || std::abs(values.lowest / formatOf(DType::F16).largest + 1) < 0.01;
  return isFill ? std::max(0.0, values.highest) : values.largest();
}

std::optional<RunResult> judged(const Experiment& experiment, Trace::Node& node, const std::stop_token& stop) {
  try {
    RunResult result = inspect(experiment, {}, stop)[0];
    if (!result.ran()) throw Error("{}", result.failure);
    if (!experiment.op->isOpen) node.op = experiment.op->name;
    node.verdict = result.verdict;
    node.explanation = result.explanation;
    for (const Tally& tally : result.tallies) node.made = std::max(node.made.value_or(0), tally.moments.relativeRms());
    return result;
  } catch (const Error& error) {
    node.explanation = fmt::format("It is not judged: {}.", error.what());
    return std::nullopt;
  }
}

/// For a call that is none of our ops, there are only its values to look at.
Experiment valuesOnly(const Tensor& got, const Catalog& catalog) {
  return {
      .op = {"custom", catalog}, .inputs = {{"x", {.source = got, .hasOwnDtype = true}}}, .runs = {{Formula{"y = x"}}}};
}

bool liesIn(const Trace::Node& node, const std::string& module) {
  return module.empty() || (node.module + ".").starts_with(module + ".");
}

int64_t bytesIn(const Experiment& experiment) {
  int64_t bytes = 0;
  for (const auto& specs : {experiment.inputs, RunSettings::of(experiment.runs[0]).recorded.outputs}) {
    for (const auto& [name, spec] : specs) bytes += static_cast<int64_t>(std::get<Tensor>(spec.source).storageBytes());
  }
  return bytes;
}

}  // namespace

void Tracer::add(TorchCall call, const std::stop_token& stop) {
  words_.push_back(call.words);
  // A backward call may lack what the forward one was told, such as a norm's eps.
  for (const auto& [name, operand] : call.operands) {
    if (!operand.maker) continue;
    for (const auto& [key, word] : words_.at(*operand.maker)) call.words[fmt::format("{}.{}", name, key)] = word;
  }
  Trace::Node& node = trace_.nodes.emplace_back(call.module, call.name, call.name, call.isBackward);
  node.explanation = "It is not judged, as no op has a form for this call.";
  const std::optional<Translation> translation = translate(call, catalog_);
  const std::optional<RunResult> result = translation ? judged(translation->experiment, node, stop) : std::nullopt;

  Surroundings around = surroundingsOf(call);
  Tensor first;
  for (size_t index = 0; index < call.results.size(); ++index) {
    // What an op saves for its backward pass, such as a norm's mean, is not the model's own value.
    if (!call.results[index].got || (result && !std::ranges::contains(translation->results, index))) continue;
    measure(call.results[index], node, around);
    if (!first) first = call.results[index].got;
  }
  node.largest = std::max(largestBesideMasks(node.range), largestBesideMasks(around.shadow));
  const bool isNotable = troubles_.add(around);
  if (first)
    keep(result ? translation->experiment : valuesOnly(first, catalog_), result ? &*result : nullptr, isNotable, stop);
}

void Tracer::keep(const Experiment& whole, const RunResult* result, bool isNotable, const std::stop_token& stop) {
  Trace::Node& node = trace_.nodes.back();

  const bool isFirstProblem = node.trouble && !std::exchange(hasKeptProblem_, true);
  if (isFirstProblem || std::ranges::any_of(keptModules_, std::bind_front(liesIn, std::cref(node)))) {
    node.contents = whole;
  } else if (isNotable && notableBytes_ + bytesIn(whole) <= mostNotableBytes) {
    notableBytes_ += bytesIn(whole);
    node.contents = whole;
  } else if (ordinaryBytes_ < mostOrdinaryBytes) {
    const bool isCut = bytesIn(whole) > mostBytesOfOne && result != nullptr && result->focus();
    const Experiment small = isCut ? experimentOn(cutFor(*result, stop), *result) : whole;
    if (bytesIn(small) > mostBytesOfOne) return;
    ordinaryBytes_ += bytesIn(small);
    node.contents = small;
  }
}

Trace Tracer::conclude() {
  for (const std::string& module : keptModules_) {
    if (std::ranges::none_of(trace_.nodes, [&](const Trace::Node& node) { return liesIn(node, module); }))
      throw Error("keep names '{}', but no op ran in such a module", excerpt(module));
  }
  troubles_.conclude();
  return std::move(trace_);
}

}  // namespace ulp
