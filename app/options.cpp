#include "app/options.hpp"

#include <CLI/CLI.hpp>

namespace ulp {
namespace {

using Assign = std::function<void(const std::string& name, const std::string& value)>;

void addAssignments(CLI::App& app, const std::string& flag, const std::string& form, const std::string& help,
                    const Assign& assign) {
  const auto assignAll = [=](const CLI::results_t& items) {
    std::set<std::string> seen;
    for (const std::string& item : items) {
      const size_t equals = item.find('=');
      if (equals == std::string::npos) throw Error("{} takes {}, but got '{}'", flag, form, excerpt(item));
      const std::string name(trimmed(item.substr(0, equals)));
      if (!seen.insert(name).second) throw Error("{} names {} twice", flag, excerpt(name));
      try {
        assign(name, item.substr(equals + 1));
      } catch (const Error& error) {
        throw EntryError(excerpt(name), error);
      }
    }
    return true;
  };
  app.add_option(flag, assignAll, help)->type_name(form)->expected(1, -1)->allow_extra_args()->take_all();
}

template <class Target, class Enum, size_t Count>
void addChoice(CLI::App& app, const std::string& flag, Target& target, const Names<Enum, Count>& names,
               const std::string& help) {
  app.add_option_function<std::string>(
         flag, [&](const std::string& word) { target = names.parse(word); }, help)
      ->type_name(joined(names.words, "|"));
}

void addBackendOptions(CLI::App& app, Run& run) {
  addChoice(app, "--dtype", run.arithmetic.storage, floatNames,
            "Storage; by default the first input's own, f32 for text");
  addChoice(app, "--compute", run.arithmetic.compute, floatNames,
            "What every primitive rounds to; f32, or f64 for f64 storage");
  addChoice(app, "--accumulate", run.arithmetic.accumulate, floatNames,
            "What sums round to; by default the compute dtype");
  addChoice(app, "--sum", run.arithmetic.order, sumOrderNames, "Summation order");
  app.add_flag("--flush-to-zero", run.arithmetic.flushToZero, "Treat subnormal inputs and results as zero");
  app.add_flag("--fold-scalars", run.arithmetic.foldScalars,
               "Compute (x + a) + b as x + (a + b), and likewise products");
  addChoice(app, "--backend", run.backend, backendNames, "Where to run");
  addChoice(app, "--math", run.vulkan.math, mathNames, "Vulkan's elementary functions: ours or the driver's");
  app.add_option_function<int>(
      "--device", [&](int index) { run.vulkan.device = index; }, "A Vulkan device's index; by default the best");
}

void addExperimentOptions(CLI::App& app, Experiment& experiment) {
  Run& run = experiment.runs[0];
  app.add_option("OP", experiment.op, "The op; `list` shows them")->required();
  addAssignments(
      app, "--in", "NAME=SOURCE",
      "An input: a .npy file, a literal such as [[1,-inf],[2,3]], or a generator such as normal(64,256). Give dy for "
      "gradients",
      [&](const std::string& name, const std::string& source) { experiment.inputs[name] = parseSource(source); });
  addAssignments(app, "--view", "NAME=FORMULA", "A view on an input, such as x=transpose(x)",
                 [&](const std::string& name, const std::string& view) {
                   if (!experiment.inputs.contains(name)) throw Error("there is no such input to view");
                   experiment.inputs[name].view = view;
                 });
  addAssignments(app, "--set", "NAME=VALUE", "A parameter of the op",
                 [&](const std::string& name, const std::string& value) { experiment.parameters[name] = value; });
  app.add_option("--axis", experiment.axes, "-1 by default; several as 0,2; all; none");
  app.add_flag("--keepdims", experiment.keepDims, "Keep reduced axes");
  CLI::Option* recipe = app.add_option("--recipe", run.recipe, "stable by default");
  app.add_option("--formula", run.formula, "Your own steps for OP, parted by ; or newlines")->excludes(recipe);
  addBackendOptions(app, run);
}

void addRunOptions(CLI::App& app, Command& command) {
  addExperimentOptions(app, command.experiment);
  app.add_option("--out", command.outputFolder, "Write y.npy and each dNAME.npy there")->type_name("DIR");
  app.add_flag("--steps", command.steps, "Show each step on the worst slice, and what would cure it");
  app.add_option("--repeat", command.repeat, "Time this many warm runs and report the medians")
      ->check(CLI::Range(1, 100000));
  app.add_option("--threads", command.threads, "Use at most this many threads")->check(CLI::Range(1, 4096));
}

}  // namespace

Command parseCommand(std::vector<std::string> arguments) {
  Command command;
  command.experiment.runs.emplace_back();
  CLI::App app("Shows what a tensor op computed, what it should have, and which step made the difference.",
               "ulpscope-cli");
  app.set_version_flag("--version", "Ulpscope " ULPSCOPE_VERSION);
  app.require_subcommand(0, 1);
  const auto addVerb = [&](const std::string& name, Command::Verb verb, const std::string& help) {
    CLI::App* sub = app.add_subcommand(name, help)->callback([&command, verb] { command.verb = verb; });
    sub->add_flag("--json", command.json, "Print one JSON object");
    return sub;
  };
  addRunOptions(*addVerb("run", Command::Verb::Run, "Compute an op and judge the result"), command);
  CLI::App* sweep = addVerb("sweep", Command::Verb::Sweep, "Find where a run breaks as its input grows");
  addExperimentOptions(*sweep, command.experiment);
  addChoice(*sweep, "--over", command.knob, knobNames, "What to vary in the first input");
  CLI::App* edges = addVerb("edges", Command::Verb::Edges, "Put edge cases through every recipe of an op");
  edges->add_option("OP", command.experiment.op)->required();
  addBackendOptions(*edges, command.experiment.runs[0]);
  CLI::App* show = addVerb("show", Command::Verb::Show, "Describe a tensor");
  show->add_option("SOURCE", command.subject, "A .npy file, a literal or a generator")->required();
  show->add_option("--out", command.outputFolder, "Write x.npy there")->type_name("DIR");
  addVerb("list", Command::Verb::List, "List the ops, or one op's recipes in full")->add_option("OP", command.subject);
  addVerb("devices", Command::Verb::Devices, "List the Vulkan devices");
  if (!arguments.empty() && !arguments[0].starts_with('-') &&
      app.get_subcommands([&](const CLI::App* sub) { return sub->check_name(arguments[0]); }).empty()) {
    throw Error("unknown command '{}' (see --help)", excerpt(arguments[0]));
  }
  try {
    std::ranges::reverse(arguments);
    app.parse(arguments);
    if (command.verb == Command::Verb::Help) command.subject = app.help();
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() != 0) throw Error("{} (see --help)", error.what());
    std::ostringstream text;
    app.exit(error, text);
    return {Command::Verb::Help, text.str()};
  }
  return command;
}

}  // namespace ulp
