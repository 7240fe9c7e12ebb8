#include <random>

#include "engine/cpu/fused_loop.hpp"
#include "engine/cpu/summary.hpp"
#include "engine/cpu/threads.hpp"
#include "engine/diagnose/replay.hpp"
#include "tests/support/support.hpp"

using namespace ulp;
using namespace ulp::test;

namespace {

/// Random formulas on random shapes, views and dtypes.
class Inventor {
 public:
  explicit Inventor(uint64_t seed) : random_(seed) {}

  /// A `tame` formula stays finite and away from every jump, so that backends can be held to a budget.
  Experiment experiment(bool tame) {
    tame_ = tame;
    const std::vector<int64_t> extents{1, 2, 3, 7, 16, 17, 32, 48, 67, 256, 300, 1024, 2500, 17000};
    Shape shape(1 + below(3));
    do {
      for (int64_t& extent : shape) extent = pick(extents);
    } while (sizeOf(shape) > (tame ? 20'000 : 150'000) || sizeOf(shape) < (tame ? 1 : 500));
    Shape thin = shape;
    for (int64_t& extent : thin) extent = below(2) == 0 ? 1 : extent;
    const DType dtype = pick(std::vector{DType::F32, DType::F32, DType::F64, DType::F16, DType::BF16, DType::E4M3});
    Run run{Formula{fmt::format("t = {}; y = x + t * {}", formula(3), formula(2))}, {dtype}};
    if (!tame && below(3) == 0) run.arithmetic.compute = pick(std::vector{DType::F16, DType::BF16, DType::F64});
    if (!tame && below(4) == 0) run.arithmetic.accumulate = pick(std::vector{DType::F16, DType::F64});
    if (!tame && below(6) == 0) run.arithmetic.order = static_cast<SumOrder>(below(4));
    return {"custom",
            {{"x", viewOf(shape, dtype)},
             {"a", viewOf(thin, dtype)},
             {"dy", {Generator{.seed = 3}}},
             {"mask", {Generator{Pattern::Random}}}},
            below(5) == 0 ? "all" : std::to_string(below(shape.size())),
            false,
            {},
            {run}};
  }

 private:
  size_t below(size_t count) { return random_() % count; }

  template <class List>
  List::value_type pick(const List& list) {
    return list[below(list.size())];
  }

  std::string formula(int depth) {
    if (depth == 0) return pick(std::vector<std::string>{"x", "x", "x", "a", "0.3", "mask"});
    static const std::vector<std::string> smooth{"(A + B)",
                                                 "(A * B)",
                                                 "(A - B)",
                                                 "tanh(A)",
                                                 "erf(A)",
                                                 "erfc(tanh(A))",
                                                 "exp(tanh(A))",
                                                 "expm1(tanh(A))",
                                                 "(A / (2 + tanh(B)))",
                                                 "sqrt(1 + abs(A))",
                                                 "log(2 + tanh(A))",
                                                 "log1p(abs(A))",
                                                 "where(mask, A, B)",
                                                 "average(x * A)",
                                                 "softmax(x + A)",
                                                 "(-A)"};
    static const std::vector<std::string> rough{
        "exp(A)",           "log(A)",        "(A / B)",           "where(A < B, A, 0)",
        "maximum(A, B)",    "max(x * A)",    "sum(x + A)",        "ldexp(A, exponent(B))",
        "cast(A, f16)",     "cast(A, e5m2)", "(position(x) * A)", "(A <= B)",
        "layer_norm(x * A)"};
    const std::string form = pick(tame_ || below(2) == 0 ? smooth : rough);
    const std::string first = formula(depth - 1);
    return replaced(replaced(form, "A", first), "B", formula(static_cast<int>(below(depth))));
  }

  InputSpec viewOf(const Shape& shape, DType dtype) {
    Shape larger = shape;
    Box box = wholeBox(shape);
    const size_t axis = below(shape.size());
    if (below(3) == 0)
      box[axis] = pick(std::vector<Range>{{1, shape[axis], 1}, {0, shape[axis], 2}, {shape[axis], shape[axis], -1}});
    if (box != wholeBox(shape)) larger[axis] = 2 * shape[axis] + 1;
    const Tensor values = normalTensor(larger, dtype, random_(), 1);
    for (const double special : {notANumber, infinity, -infinity, 0.0, 1e-40}) {
      if (!tame_ && below(4) == 0) values.set(static_cast<int64_t>(below(values.size())), special);
    }
    return given((below(4) == 0 ? values.viewed(Layout::columnMajor(larger)) : values).sliced(box));
  }

  std::mt19937_64 random_;
  bool tame_ = false;
};

Program programOf(const Experiment& experiment) {
  const Run& run = experiment.runs[0];
  Problem problem = makeProblem(experiment, *run.arithmetic.storage);
  problem.ownDefinition = std::make_shared<const Recipe>(recipeOf(*problem.op, run));
  addSeed(problem, experiment, *run.arithmetic.storage);
  return compile(problem, problem.definition(), settle(run.arithmetic, {}, DType::F32));
}

std::vector<double> valuesOf(const Program& program) {
  std::vector<double> all;
  for (const Tensor& output : prepare(wantedOf(program), program.arithmetic, {})->run({}).outputs)
    std::ranges::copy(output.values(), std::back_inserter(all));
  return all;
}

std::string told(uint64_t seed, const Experiment& experiment, const std::string& fault) {
  return fault.empty() ? "" : fmt::format("seed {}, {}: {}", seed, experiment.runs[0].formulaText(), fault);
}

/// By a tolerance that owes nothing to the engine's budget: an ULP, and 256 roundoffs of the largest value or of 1.
std::string grossErrorOf(const RunResult& result) {
  const double roundoff = formatOf(*result.arithmetic.compute).unitRoundoff();
  for (size_t output = 0; output < result.outputs.size(); ++output) {
    const Tensor& truth = result.setting->truths[output].value;
    const Summary range = summarise(truth);
    const double tolerance = 256 * roundoff * std::max({1.0, range.highest, -range.lowest});
    for (int64_t element = 0; element < truth.size(); ++element) {
      const double got = result.outputs[output].at(element);
      if (std::abs(got - truth.at(element)) > ulpAt(*result.arithmetic.storage, got) + tolerance)
        return fmt::format("output {} has {} in place of {}", output, got, truth.at(element));
    }
  }
  return "";
}

}  // namespace

class PropertyTest : public QObject {
  Q_OBJECT

  int64_t usualLeast_ = leastFusedElements;

 private slots:
  void cleanup() {
    leastFusedElements = usualLeast_;
    limitThreads(0);
    VERIFY_CLEAN(joined(takeValidationMessages(), "\n"));
  }

  void neitherCompiledLoopsNorThreadsChangeABit() {
    forEachSimdTarget([](const char* target) {
      for (uint64_t seed = 0; seed < (canCompileLoops() ? 250 : 20); ++seed) {
        leastFusedElements = 0;
        const Experiment experiment = Inventor(seed).experiment(false);
        const Program program = programOf(experiment);
        limitThreads(0);
        const std::vector<double> compiled = valuesOf(program);
        leastFusedElements = maxElements;
        limitThreads(1);
        const std::string fault = told(seed, experiment, differenceOf(compiled, valuesOf(program)));
        VERIFY_CLEAN(fault.empty() ? "" : target + (": " + fault));
      }
    });
  }

  void fusedEqualsStepwise() {
    for (uint64_t seed = 1000; seed < 1060; ++seed) {
      const Experiment experiment = Inventor(seed).experiment(false);
      const Program program = programOf(experiment);
      // Each node is computed by a plan of its own, from its operands' stored values.
      const auto stepwise = [&](const Expr& node, Exprs operands) {
        const Expr step = withOperands(node, std::move(operands));
        if (node->operands.empty() || node->family() == Family::Marker)
          return node->operands.empty() ? node : step->operands[0];
        return makeNode(Primitive::Input, node->dtype, node->shape, {},
                        prepare({{step, node->dtype}}, program.arithmetic, {})->run({}).outputs[0]);
      };
      const Expr& dx = program.outputs[1].value;
      const Tensor fused = prepare({{dx, dx->dtype}}, program.arithmetic, {})->run({}).outputs[0];
      VERIFY_CLEAN(
          told(seed, experiment, differenceOf(fused.values(), rewrite({dx}, stepwise)[0]->as<Tensor>().values())));
    }
  }

  void backendsAgreeWithTheReference() {
    for (uint64_t seed = 2000; seed < 2030; ++seed) {
      Experiment experiment = Inventor(seed).experiment(true);
      const std::string formula = experiment.runs[0].formulaText();
      // A random formula may well cancel. As an op's definition it is held to its own steps, and not to its condition.
      addOp("invented", fmt::format("axes = 'any'\ninputs = [{{name = 'x'}}, {{name = 'a'}}, {{name = 'mask', role = "
                                    "'mask'}}]\n[[recipe]]\nname = 'stable'\nsteps = '{}'",
                                    formula));
      experiment.op = "invented";
      experiment.runs = everyBackend({"stable", experiment.runs[0].arithmetic});
      experiment.runs.emplace_back(experiment.runs[1]).subject = Computed{Backend::Vulkan, {.likeHardware = true}};
      for (const RunResult& result : inspect(experiment, {.keepReference = true})) {
        const std::string fault = result.ran() && result.verdict == Verdict::Rounding
                                      ? grossErrorOf(result)
                                      : result.failure + result.explanation;
        VERIFY_CLEAN(fault.empty() ? "" : fmt::format("seed {}, {}: {}", seed, formula, fault));
      }
    }
  }
};

QTEST_GUILESS_MAIN(PropertyTest)
#include "engine/cpu/summary.hpp"
#include "property_test.moc"
