#include "app/server/requests.hpp"

#include <mutex>

#include "app/cli/report.hpp"
#include "app/server/callable.hpp"
#include "app/server/keywords.hpp"
#include "engine/cpu/threads.hpp"
#include "engine/diagnose/error_field.hpp"
#include "engine/diagnose/reproducer.hpp"
#include "engine/display/statistics.hpp"
#include "engine/experiment/experiment_file.hpp"
#include "engine/trace/trace_file.hpp"
#include "engine/trace/trace_report.hpp"
#include "engine/trace/tracer.hpp"

namespace ulp {
namespace {

constexpr int64_t pictureRows = 32;
constexpr int64_t pictureColumns = 96;

struct Judged {
  Experiment experiment;
  RunResult result;
};

using Kept = std::variant<Judged, Trace>;

/// What stands behind the reports that Python still has.
class Shelf {
 public:
  int64_t put(Kept kept) {
    const std::scoped_lock lock(mutex_);
    kept_[++last_] = std::make_shared<const Kept>(std::move(kept));
    return last_;
  }
  std::shared_ptr<const Kept> at(int64_t number) {
    const std::scoped_lock lock(mutex_);
    return kept_.at(number);
  }
  void drop(int64_t number) {
    const std::scoped_lock lock(mutex_);
    kept_.erase(number);
  }

 private:
  std::mutex mutex_;
  std::map<int64_t, std::shared_ptr<const Kept>> kept_;
  int64_t last_ = 0;
};

Shelf shelf;

Json replyOf(const Report& report) {
  return {{"json", report.json}, {"text", report.text}, {"passed", report.exitCode == 0}};
}

Json checkReply(const Message& request, const std::stop_token& stop) {
  const Command command = commandOf("check", request);
  const std::vector<RunResult> results = inspectionFor(command, stop);
  Json reply = replyOf(describeResults(command, results));
  reply["kept"] = shelf.put(Judged{command.experiment, results[0]});
  return reply;
}

Json huntReply(const Message& request, const Wire& wire, const std::stop_token& stop) {
  Command command = commandOf("hunt", request);
  if (request.head.value("callable", false)) {
    command.experiment.runs[0].subject = Foreign{callableAt(wire)};
    command.hunt.views = request.head.at("views");
    command.hunt.demanded = std::exchange(command.hunt.optional, {});
  }
  limitThreads(command.threads);
  const Hunt found = hunt(command.experiment, command.hunt, stop,
                          [&](const Hunt& soFar) { wire.send({{"progress", counted(soFar.cases, "case")}}); });
  Json reply = replyOf(describeHunt(command, found));
  if (!found.failures.empty())
    reply["kept"] = shelf.put(Judged{found.failures[0].experiment, found.failures[0].result});
  return reply;
}

TorchCall callOf(const Message& message) {
  const Json& head = message.head;
  TorchCall call{head.at("operator"), head.at("module"), head.at("backward"), {}, head.at("words")};
  // A tensor that we cannot hold, such as a complex one, is left out.
  const auto isHeld = [&](const Json& place) {
    return !place.is_null() && message.tensors.at(place.get<size_t>()).has_value();
  };
  for (const auto& [name, operand] : head.at("operands").items()) {
    if (!isHeld(operand[0])) {
      call.words[name] = "a tensor";
      continue;
    }
    call.operands[name] = {message.tensorAt(operand[0]),
                           operand[1].is_null() ? std::nullopt : std::optional(operand[1].get<size_t>())};
  }
  const auto tensorAt = [&](const Json& place) {
    return isHeld(place) ? std::get<Tensor>(message.tensorAt(place).source) : Tensor();
  };
  for (const Json& result : head.at("results")) call.results.push_back({tensorAt(result[0]), tensorAt(result[1])});
  return call;
}

Json traceReply(const Message& request, const Wire& wire, const std::stop_token& stop) {
  Tracer tracer(request.head.at("keep").get<std::vector<std::string>>());
  for (Message message = wire.receive(); message.head.contains("operator"); message = wire.receive())
    tracer.add(callOf(message), stop);
  Trace trace = tracer.conclude();
  Json reply = replyOf(describeTrace(trace));
  reply["kept"] = shelf.put(std::move(trace));
  return reply;
}

/// Saves the smallest input that shows the error, and describes it.
Json sliceReply(const Judged& judged, const std::filesystem::path& path, const std::stop_token& stop) {
  const RunResult& result = judged.result;
  // A hunt's failure is small already, and may depend on its strides or on its other rows.
  const bool isCut = result.focus() && result.run.recorded() != nullptr;
  const Experiment small = isCut ? experimentOn(cutFor(result, stop), result) : judged.experiment;
  saveExperiment(path, small);
  std::string text;
  for (const auto& [name, tensor] :
       (isCut ? makeProblem(small, *result.arithmetic.storage) : result.setting->problem).inputs)
    text += describeTensor(name, tensor).text;
  return {{"text", text}};
}

/// The errors of the worst output in ULPs, as a small matrix.
Json pictureReply(const RunResult& result, const std::stop_token& stop) {
  const Tensor& got = result.outputs[result.culpritOutput];
  if (!got || got.size() == 0) return Json::object();
  const ErrorField field = errorFieldOf(result, result.culpritOutput, stop);
  const Tensor errors = compare(field.got, field.truth, Metric::Ulps, field.storage, stop).differences;
  const Shape matrix{errors.size() / errors.shape().back(), errors.shape().back()};
  const Raster raster = rasterise(errors.reshaped(matrix), {}, pictureRows, pictureColumns);
  return {{"output", result.setting->reference.outputs()[result.culpritOutput].name},
          {"shape", matrix},
          {"columns", raster.columns},
          {"ulps", raster.values}};
}

}  // namespace

void answerRequest(const Wire& wire, const std::stop_token& stop) {
  const Message request = wire.receive();
  const Json& head = request.head;
  for (const Json& number : head.at("dropped")) shelf.drop(number);
  std::filesystem::current_path(head.at("folder").get<std::string>());
  const auto wish = head.at("do").get<std::string>();
  if (wish == "check") return wire.send(checkReply(request, stop));
  if (wish == "hunt") return wire.send(huntReply(request, wire, stop));
  if (wish == "trace") return wire.send(traceReply(request, wire, stop));

  const std::shared_ptr<const Kept> kept = shelf.at(head.at("kept"));
  const std::string path = head.value("path", "");

  if (const auto* trace = std::get_if<Trace>(kept.get())) {
    saveTrace(path, *trace);
    return wire.send(Json::object());
  }
  const auto& judged = std::get<Judged>(*kept);
  if (wish == "inputs") return sendInputs(wire, judged.result.setting->problem);
  if (wish == "picture") return wire.send(pictureReply(judged.result, stop));

  if (wish == "slice") return wire.send(sliceReply(judged, path, stop));
  if (!isExperimentPath(path)) throw Error("end the name in {}", experimentExtension);
  saveExperiment(path, judged.experiment);
  wire.send(Json::object());
}

}  // namespace ulp
