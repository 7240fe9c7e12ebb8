#include "app/options.hpp"

#include <CLI/CLI.hpp>
#include <filesystem>

#include "engine/experiment/experiment_file.hpp"

namespace ulp {
namespace {

constexpr Names<Verdict, 3> acceptable{"requirement", {"rounding", "imprecise", "convention"}};

using Handed = std::map<std::string, InputSpec>;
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

void addDtype(CLI::App& app, const std::string& flag, std::optional<DType>& target, const std::string& help) {
  app.add_option_function<std::string>(
         flag, [&](const std::string& word) { target = floatNames.parse(word); }, help)
      ->type_name("DTYPE");
}

InputSpec sourceOf(const std::string& text, const CLI::App& app, const Handed& handed) {
  if (handed.contains(text)) return handed.at(text);
  // --dtype is applied later, but says what opaque bytes are.
  const CLI::results_t& words = app.get_option("--dtype")->results();
  return parseSource(text, words.empty() ? std::nullopt : floatNames.find(words[0]));
}

void addDeviceOption(CLI::App& app, RunSettings& run) {
  app.add_option_function<int>(
      "--device", [&](int index) { run.computed.vulkan.device = index; },
      "A Vulkan device's index; by default the best");
}

void addBackendOptions(CLI::App& app, RunSettings& run) {
  addDtype(app, "--dtype", run.arithmetic.storage,
           fmt::format("Storage: {} or any eXmY. By default the first input's own, f32 for text",
                       joined(floatNames.listed())));
  addDtype(app, "--compute", run.arithmetic.compute, "What every primitive rounds to; f32, or f64 for f64 storage");
  addDtype(app, "--accumulate", run.arithmetic.accumulate, "What sums round to; by default the compute dtype");
  addChoice(app, "--sum", run.arithmetic.order, sumOrderNames, "Summation order");
  app.add_flag("--flush-to-zero", run.arithmetic.flushToZero, "Treat subnormal inputs and results as zero");
  app.add_flag("--fold-scalars", run.arithmetic.foldScalars,
               "Compute (x + a) + b as x + (a + b), and likewise products");
  addChoice(app, "--round", run.arithmetic.rounding, roundingNames, "How results and steps round to a narrower format");
  app.add_option_function<std::string>(
         "--tensor-core", [&](const std::string& text) { run.arithmetic.tensorCore = TensorCore::parse(text); },
         "Multiply matrices as that unit does, such as h100:bf16")
      ->type_name("UNIT:FORMAT");
  addChoice(app, "--backend", run.computed.backend, backendNames, "Where to run");
  addChoice(app, "--math", run.computed.vulkan.math, mathNames, "Vulkan's elementary functions: ours or the driver's");
  addDeviceOption(app, run);
}

void addParameterOption(CLI::App& app, Experiment& experiment) {
  addAssignments(app, "--set", "NAME=VALUE", "A parameter of the op",
                 [&](const std::string& name, const std::string& value) { experiment.parameters[name] = value; });
}

void addProblemOptions(CLI::App& app, Experiment& experiment, const Handed& handed) {
  addAssignments(
      app, "--in", "NAME=SOURCE",
      "An input: a file, FILE:NAME, a literal such as [[1,-inf],[2,3]], or a generator such as normal(64,256). Give dy "
      "for gradients",
      [&](const std::string& name, const std::string& source) {
        experiment.inputs[name] = sourceOf(source, app, handed);
      });
  addAssignments(app, "--view", "NAME=FORMULA", "A view on an input, such as k=transpose(k)",
                 [&](const std::string& name, const std::string& view) {
                   if (!experiment.inputs.contains(name)) throw Error("there is no such input to view");
                   experiment.inputs[name].view = viewInX(view, name);
                 });
  addAssignments(app, "--quantize", "NAME=FORMAT", "Quantise an input first, as in b=mxfp4 or b=mxfp4:rceil",
                 [&](const std::string& name, const std::string& scheme) {
                   if (!experiment.inputs.contains(name)) throw Error("there is no such input to quantise");
                   experiment.inputs[name].scheme = Scheme::parse(scheme);
                 });
  addParameterOption(app, experiment);
  app.add_option("--axis", experiment.axes, "-1 by default; several as 0,2; all; none");
  app.add_flag("--keepdims", experiment.keepDims, "Keep reduced axes");
}

void addRecipeOptions(CLI::App& app, RunSettings& run) {
  CLI::Option* recipe = app.add_option("--recipe", run.recipe, "stable by default");
  app.add_option("--formula", run.formula, "Your own steps for OP, parted by ; or newlines")->excludes(recipe);
  CLI::Option* shader = app.add_option_function<std::string>(
                               "--shader",
                               [&](const std::string& path) {
                                 run.foreign = {Foreign::Shader{std::filesystem::absolute(path).lexically_normal()}};
                               },
                               "Your compute shader, by the file that describes it")
                            ->type_name("FILE.toml")
                            ->excludes(recipe);
  app.add_option_function<std::string>(
         "--command", [&](const std::string& line) { run.foreign = {Foreign::Command{line}}; },
         "Your program, which gets a folder of .npy files and writes y.npy there")
      ->excludes(recipe, shader);

  addBackendOptions(app, run);
}

void addGotOption(CLI::App& app, RunSettings& run, const Handed& handed) {
  addAssignments(app, "--got", "NAME=SOURCE", "An output made elsewhere: y, attention's lse, or a gradient such as dx",
                 [&](const std::string& name, const std::string& source) {
                   run.recorded.outputs[name] = sourceOf(source, app, handed);
                 });
}

/// The options that describe an experiment go into a group, since a saved experiment takes none of them.
CLI::App& addExperimentOptions(CLI::App& verb, Experiment& experiment, const Handed& handed) {
  const CLI::Option* op = verb.add_option("OP", "The op, which `list` shows, or a saved .ulpscope file")->required();
  CLI::App* group = verb.add_option_group("Experiment");
  addProblemOptions(*group, experiment, handed);
  verb.parse_complete_callback([&experiment, group, op] {
    const auto name = op->as<std::string>();
    if (!isExperimentPath(name)) {
      experiment.op = name;
    } else if (group->count_all() == 0) {
      experiment = openExperiment(name);
    } else {
      throw Error("a saved experiment takes no options that would change it");
    }
  });
  return *group;
}

void addJudgingOptions(CLI::App& app, Command& command) {
  app.add_option("--out", command.outputFolder, "Write each output there, such as y.npy and dx.npy")->type_name("DIR");
  app.add_option("--save", command.outputFile, "Save the experiment, to open in the window")
      ->type_name("FILE.ulpscope");
  app.add_option("--reproducer", command.reproducerFolder, "Write the worst slice and a PyTorch script there")
      ->type_name("DIR");
  app.add_option("--repeat", command.repeat, "Time this many warm runs and report the medians")
      ->check(CLI::Range(1, 100000));
  app.add_option("--threads", command.threads, "Use at most this many threads")->check(CLI::Range(1, 4096));
}

/// The help text, if that was asked for.
std::string parse(CLI::App& app, std::vector<std::string> arguments) {
  app.set_version_flag("--version", "Ulpscope " ULPSCOPE_VERSION);
  try {
    std::ranges::reverse(arguments);
    app.parse(arguments);
    return "";
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() != 0) throw Error("{} (see --help)", error.what());
    std::ostringstream text;
    app.exit(error, text);
    return text.str();
  }
}

void addOpOption(CLI::App& verb, Experiment& experiment) {
  verb.add_option_function<std::string>("OP", [&](const std::string& name) { experiment.op = name; })->required();
}

void addHuntOptions(CLI::App& app, Command& command) {
  HuntOptions& hunt = command.hunt;
  addParameterOption(app, command.experiment);
  app.add_flag("--gradients", hunt.gradients, "Give dy, and judge the gradients too");
  app.add_option("--optional", hunt.optional, "Optional inputs that your command can take")->type_name("NAME");
  addChoice(app, "--range", hunt.reach, reachNames, "The values that a model meets, or all that the dtype holds");
  app.add_option("--seconds", hunt.seconds, "How long to search; 10 by default")->check(CLI::Range(0.0, 1e6));
  app.add_option("--cases", hunt.mostCases, "Stop after so many")->check(CLI::Range(1, INT32_MAX));
  app.add_option("--longest", hunt.longest, "Try no longer slice")->check(CLI::Range(1, INT32_MAX));
  app.add_option("--seed", hunt.seed, "The same seed tries the same cases");
  addChoice(app, "--require", hunt.required, acceptable, "The worst verdict that is no failure; imprecise by default");
  app.add_option("--out", command.outputFolder, "Write the smallest failure's inputs and a reproducer there")
      ->type_name("DIR");
  app.add_option("--threads", command.threads, "Use at most this many threads")->check(CLI::Range(1, 4096));
}

void addVerbs(CLI::App& app, Command& command, RunSettings& first, const Handed& handed) {
  const auto addVerb = [&](const std::string& name, Command::Verb verb, const std::string& help) -> CLI::App& {
    CLI::App* sub = app.add_subcommand(name, help)->final_callback([&command, verb] { command.verb = verb; });
    sub->add_flag("--json", command.json, "Print one JSON object");
    return *sub;
  };
  CLI::App& run = addVerb("run", Command::Verb::Run, "Compute an op and judge the result");
  addRecipeOptions(addExperimentOptions(run, command.experiment, handed), first);
  addJudgingOptions(run, command);
  run.add_flag("--steps", command.steps, "Show each step on the worst slice, and what would cure it");
  run.add_flag_callback(
      "--open-calls", [&] { command.steps = command.opensCalls = true; },
      "Like --steps, with the steps inside each op that is called");
  run.add_flag("--glsl", command.glsl, "Show the generated shaders");
  run.add_option("--starter", command.starterFolder, "Write the steps there as a shader to start from")
      ->type_name("DIR");

  CLI::App& check = addVerb("check", Command::Verb::Check, "Judge an output made elsewhere, and name its fault");
  CLI::App& checked = addExperimentOptions(check, command.experiment, handed);
  addGotOption(checked, first, handed);
  addRecipeOptions(checked, first);
  addJudgingOptions(check, command);

  addChoice(check, "--require", command.required, acceptable, "The worst verdict that exits 0; imprecise by default");

  CLI::App& hunt = addVerb("hunt", Command::Verb::Hunt, "Find the smallest input that breaks a kernel");
  addOpOption(hunt, command.experiment);
  addRecipeOptions(hunt, first);
  addHuntOptions(hunt, command);

  CLI::App& sweep = addVerb("sweep", Command::Verb::Sweep, "Find where a run breaks as its input grows");
  addRecipeOptions(addExperimentOptions(sweep, command.experiment, handed), first);
  addChoice(sweep, "--over", command.knob, knobNames, "What to vary in the first input");

  CLI::App& edges = addVerb("edges", Command::Verb::Edges, "Put edge cases through every recipe of an op, and yours");
  addOpOption(edges, command.experiment);
  addRecipeOptions(edges, first);
  edges.remove_option(edges.get_option("--recipe"));
  edges.add_option("--out", command.outputFolder, "Write each case's inputs into a folder of its own there")
      ->type_name("DIR");
  for (CLI::App* verb : {&run, &sweep})
    verb->add_flag("--trust", command.trusts, "Run the shader or command that a saved experiment names");

  CLI::App& show = addVerb("show", Command::Verb::Show, "Describe a tensor, those in a file, or a saved trace");
  show.add_option("SOURCE", command.subject, "A file, FILE:NAME, a literal or a generator")->required();
  addDtype(show, "--dtype", first.arithmetic.storage, "Round it to this; by default its own, f32 for text");
  show.add_option("--out", command.outputFolder, "Write x.npy there")->type_name("DIR");
  show.add_option("--to", command.outputFile, "Write it as .npy, .csv or .tsv")->type_name("FILE");

  addVerb("list", Command::Verb::List, "List the ops, or one op's recipes in full").add_option("OP", command.subject);

  CLI::App& devices = addVerb("devices", Command::Verb::Devices, "List the Vulkan devices");
  devices.add_flag("--report", command.report, "Measure what a device's own arithmetic does");
  devices.add_flag("--self-test", command.selfTest, "Check and time every op on a device, for a report to send us");
  addDeviceOption(devices, first);

  addVerb("serve", Command::Verb::Serve, "Answer the Python package").group("");
}

}  // namespace

Command parseCommand(const std::vector<std::string>& arguments, const Handed& handed) {
  Command command;
  CLI::App app("Shows what a tensor op computed, what it should have, and which step made the difference.",
               "ulpscope-cli");
  app.require_subcommand(0, 1);
  RunSettings first;
  addVerbs(app, command, first, handed);
  if (!arguments.empty() && !arguments[0].starts_with('-') &&
      app.get_subcommands([&](const CLI::App* sub) { return sub->check_name(arguments[0]); }).empty()) {
    throw Error("unknown command '{}' (see --help)", excerpt(arguments[0]));
  }
  const std::string help = parse(app, arguments);
  if (command.experiment.runs.empty()) command.experiment.runs = {first.run()};
  if (command.trusts) std::ranges::for_each(command.experiment.runs, trust);
  if (help.empty() && command.verb != Command::Verb::Help) return command;
  return {Command::Verb::Help, help.empty() ? app.help() : help};
}

WindowCommand parseWindowCommand(const std::vector<std::string>& arguments) {
  WindowCommand command;
  const Handed none;
  Experiment experiment;
  RunSettings run;
  CLI::App app("Opens the window, or draws a figure with no display.", "ulpscope");
  app.add_option("OP|FILE", command.files, "An op, a saved experiment, or tensor files");
  CLI::App* described = app.add_option_group("With an op");
  addProblemOptions(*described, experiment, none);
  addGotOption(*described, run, none);
  addRecipeOptions(*described, run);
  app.add_option(
      "--tab", command.tab,
      "values, plot, compare, gradient, jacobian, steps, table, edges, sweep, check, formats, blocks or hunt");
  app.add_option("--figure", command.figure, "Write that tab as .png, .svg or .pdf, or its numbers as .csv, and exit")
      ->type_name("FILE");
  app.add_option("--page", command.page, "The figure's size: screen, slide, column or wide");
  app.add_option("--title", command.title, "The figure's title");
  app.add_flag("--whole-window", command.wholeWindow, "Draw the whole window in place of one tab");
  app.add_option_function<std::string>(
         "--size", [&](const std::string& text) { command.size = parseShape(text); }, "Of the window")
      ->type_name("1280x720");
  app.add_flag_function("--dark,!--light", [&](int64_t count) { command.dark = count > 0; }, "The theme");
  app.add_flag("--large-type", command.largeType, "For projectors");
  command.help = parse(app, arguments);

  const auto isSide = [](int64_t pixels) { return pixels >= 200 && pixels <= 8192; };
  if (!command.size.empty() && (command.size.size() != 2 || !std::ranges::all_of(command.size, isSide)))
    throw Error("--size takes a width and a height from 200 to 8192, as in 1280x720");
  if (!command.files.empty() &&
      (described->count_all() > 0 ||
       (Catalog::current().find(lowerCase(command.files[0])) != nullptr && !findFile(command.files[0])))) {
    experiment.op = command.files[0];
    command.files.erase(command.files.begin());
    experiment.runs = {run.run()};
    command.experiment = experiment;
  } else if (described->count_all() > 0 && command.help.empty()) {
    throw Error("name an op before its options (see --help)");
  }
  return command;
}

}  // namespace ulp
