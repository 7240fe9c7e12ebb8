#include <unistd.h>

#include <cstring>
#include <mutex>
#include <nlohmann/json.hpp>

#include "engine/io/npy.hpp"
#include "engine/subject/foreign.hpp"
#include "engine/subject/process.hpp"
#include "engine/tensor/file.hpp"
#include "engine/tensor/stopwatch.hpp"

namespace ulp {
namespace {

namespace fs = std::filesystem;
using Kind = Misconduct::Kind;

constexpr double firstSeconds = 60;  // a first run may compile its kernel
constexpr double leastSeconds = 2;
constexpr double timesSlowest = 10;
constexpr double secondsPerElement = 2e-5;
constexpr int notExecutable = 126;  // from the shell, as the next is
constexpr int notFound = 127;

/// How long each command has taken at most, by which a hang is told from slow work.
class Patience {
 public:
  double secondsFor(const std::string& line, int64_t elements) {
    const std::scoped_lock lock(mutex_);
    return (slowest_.contains(line) ? std::max(leastSeconds, timesSlowest * slowest_[line]) : firstSeconds) +
           secondsPerElement * static_cast<double>(elements);
  }
  void note(const std::string& line, double seconds) {
    const std::scoped_lock lock(mutex_);
    slowest_[line] = std::max(slowest_[line], seconds);
  }

 private:
  std::mutex mutex_;
  std::map<std::string, double> slowest_;
};

class CaseFolder {
 public:
  CaseFolder() : path_((fs::temp_directory_path() / "ulpscope-XXXXXX").string()) {
    if (mkdtemp(path_.data()) == nullptr) throw Error("cannot create {}: {}", path_, std::strerror(errno));
  }
  CaseFolder(const CaseFolder&) = delete;
  CaseFolder& operator=(const CaseFolder&) = delete;
  ~CaseFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] fs::path fileOf(const std::string& tensor) const { return fs::path(path_) / (tensor + ".npy"); }

 private:
  std::string path_;
};

std::string caseText(const Problem& problem, const Reference& reference) {
  const Program program = compileInF64(problem, reference.storage());
  nlohmann::ordered_json json{{"op", problem.op->name},
                              {"dtype", nameOf(reference.storage())},
                              {"axes", problem.resolvedAxes()},
                              {"parameters", nlohmann::json::object()}};
  for (const ParameterInfo& parameter : problem.op->parameters) {
    const Value& value = program.scope.at(parameter.name);
    auto& entry = json["parameters"][parameter.name];
    if (value.as<Word>() != nullptr) entry = value.word();
    if (value.as<DType>() != nullptr) entry = nameOf(value.dtype());
    if (value.as<Expr>() != nullptr) entry = value.number();
    if (value.as<Values>() != nullptr) entry = value.integers();
  }
  return json.dump(2) + "\n";
}

class CommandSubject : public Subject {
 public:
  CommandSubject(std::string line, const Arithmetic& declared) : line_(std::move(line)), declared_(declared) {}

  Answer run(const Problem& problem, const Reference& reference, const std::stop_token& stop) override {
    static Patience patience;
    const CaseFolder folder;
    std::map<std::string, std::string> written;
    int64_t elements = 0;
    for (const auto& [name, tensor] : problem.inputs) {
      const bool isWhole = tensor.dtype() != DType::Bool && !isFloatInput(problem, name);
      writeNpy(folder.fileOf(name), tensor, isWhole ? std::optional(IntegerType{8}) : std::nullopt);
      written[name] = InputFile(folder.fileOf(name)).rest();
      elements += tensor.size();
    }
    writeFile(fs::path(folder.path()) / "case.json", caseText(problem, reference));

    Answer answer = blankAnswer(reference, declared_);
    const double seconds = patience.secondsFor(line_, elements);
    const Stopwatch stopwatch;
    ChildProcess child({"/bin/sh", "-c", line_ + " \"$1\"", "sh", folder.path()});
    const std::optional<int> status = child.await(deadlineIn(seconds), stop);
    answer.computeMs = stopwatch.ms();
    if (status == notFound || status == notExecutable)
      throw Error("the command cannot be run: it {}", child.describeEnd(*status));
    if (status == 0) {
      patience.note(line_, answer.computeMs / 1000);
      answer.misconduct = read(folder, written, reference, answer);
    } else {
      answer.misconduct =
          status ? Misconduct{Kind::Crash, fmt::format("It {}.", child.describeEnd(*status))}
                 : Misconduct{Kind::Hang, fmt::format("It hangs: it had not ended after {:.1f} s.", seconds)};
    }
    return answer;
  }

 private:
  static std::optional<Misconduct> read(const CaseFolder& folder, const std::map<std::string, std::string>& inputs,
                                        const Reference& reference, Answer& answer) {
    for (const auto& [name, bytes] : inputs) {
      if (std::error_code absent;
          fs::is_regular_file(folder.fileOf(name), absent) && InputFile(folder.fileOf(name)).rest() != bytes)
        return Misconduct{Kind::ChangedInput, fmt::format("It changes its input {}.npy.", name)};
    }
    for (size_t index = 0; index < reference.outputs().size(); ++index) {
      const Reference::Output& output = reference.outputs()[index];
      if (std::error_code absent; index > 0 && !fs::exists(folder.fileOf(output.name), absent)) continue;
      try {
        InputFile file(folder.fileOf(output.name));
        const Tensor got = readNpy(file).tensor;
        if (!isFloat(got.dtype())) throw Error("it holds no floats");
        answer.take(index, got, output.shape);
      } catch (const Error& error) {
        return Misconduct{Kind::Garbage, fmt::format("Its {}.npy cannot be read: {}.", output.name, error.what())};
      }
    }
    return std::nullopt;
  }

  std::string line_;
  Arithmetic declared_;
};

}  // namespace

std::unique_ptr<Subject> makeSubject(const Foreign::Command& command, const Run& run) {
  return std::make_unique<CommandSubject>(command.line, run.arithmetic);
}

}  // namespace ulp
