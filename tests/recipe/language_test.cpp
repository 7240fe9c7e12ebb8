#include "engine/io/literal.hpp"
#include "tests/support/support.hpp"

using namespace ulp;
using namespace ulp::test;

namespace {

/// `formula` on x = [[1, 2, 3], [4, 5, 6]] must give `literal` exactly, on every backend.
std::string check(const std::string& formula, const std::string& literal, const Run& settings = {},
                  const Tensor& x = Tensor(DType::F32, {2, 3}, {1, 2, 3, 4, 5, 6})) {
  const Tensor wanted = parseLiteral(literal);
  for (const Run& run : everyBackend(settings)) {
    const Tensor got = evaluateFormula(formula, {{"x", x}}, run);
    const std::string fault =
        got.shape() == wanted.shape() ? differenceOf(got.values(), wanted.values()) : describe(got.shape());
    if (!fault.empty()) return fmt::format("{} on {}: {}", formula, backendNames[run.computed()->backend], fault);
  }
  return "";
}

std::string refusal(const std::string& formula) {
  return errorOf(
      [&] { resultOf(experimentOf("softmax", {{"x", "[1,2,3]"}, {"dy", "[1,0,0]"}}, {{Formula{formula}}})); });
}

}  // namespace

class LanguageTest : public QObject {
  Q_OBJECT

 private slots:
  void cleanup() { VERIFY_CLEAN(joined(takeValidationMessages(), "\n")); }

  void operatorsAndReductions() {
    VERIFY_CLEAN(check("-x ** 2 + 2 * x / 4", "[[-0.5,-3,-7.5],[-14,-22.5,-33]]"));
    VERIFY_CLEAN(check("where((x > 1) & ~(x >= 5) | (x == 6), x, 0)", "[[0,2,3],[4,0,6]]"));
    VERIFY_CLEAN(check("sum(x) + min(x, axis=0) * sum(x, axis=(0, 1))", "[[27,48,69],[36,57,78]]"));
    VERIFY_CLEAN(check("x if count(x) % 2 == 0 else position(x) * 2", "[[0,2,4]]"));
  }

  void viewsAndIndexing() {
    VERIFY_CLEAN(check("reshape(transpose(x), -1)", "[1,4,2,5,3,6]"));
    VERIFY_CLEAN(check("(x + 1)[-1, ::-2]", "[7,5]"));
    VERIFY_CLEAN(check("concatenate(pad(x, 1, 0, 9), x[:, :1])", "[[9,1,2,3,1],[9,4,5,6,4]]"));
    VERIFY_CLEAN(check("gather(x, 2 - position(x))", "[[3,2,1],[6,5,4]]"));
    VERIFY_CLEAN(check("scatter_add(x, position(x) > 0, 2)", "[[1,5],[4,11]]"));
  }

  void aCaretIsAPowerAndABareExpressionIsY() {
    VERIFY_CLEAN(check("-x^2 + 2^3^0", "[[1,-2,-7],[-14,-23,-34]]"));
    const RunResult result = resultOf(experimentOf("custom", {{"x", "[1e-4]"}}, {{Formula{"(1 - cos(x)) / x^2"}}}));
    QCOMPARE(result.verdict, Verdict::Wrong);
    VERIFY_HAS(result.explanation, "`y = (1 - cos(x)) / x^2` cancelled");
  }

  void tuplesNewAxesAndArrays() {
    VERIFY_CLEAN(check("x[None, ..., 1, None]", "[[[2],[5]]]"));
    VERIFY_CLEAN(check("reshape(x, shape(x)[::-1] + (1,))[rank(x)]", "[[5],[6]]"));
    VERIFY_CLEAN(check("repeat(x, 2)[0] * len(shape(x))", "[2,2,4,4,6,6]"));
    VERIFY_CLEAN(check("array(((1, 1), (1, -1))) @ x", "[[5,7,9],[-3,-3,-3]]"));
    VERIFY_CLEAN(check("fits((3,), shape(x)) + 2 * fits(shape(x), (3,)) + 4 * broadcasts(shape(x), (3,))", "5"));
    VERIFY_HAS(refusal("array(((1, 2), (3,)))"), "equally long");
    VERIFY_HAS(refusal("x[..., ...]"), "only one index");
  }

  void scansCarryTensorsAndHaveGradients() {
    VERIFY_CLEAN(check("scan(x, 0, lambda s, b: 10 * s + b @ transpose(b), 2)", "[[59,158],[158,446]]"));
    VERIFY_CLEAN(check("scan(x, 1, lambda s, v: (s * v, s + 0 * v))[1]", "[[1,1,2],[1,4,20]]"));
    VERIFY_CLEAN(check("grad(scan(x, 1, lambda s, v: s * v), x)", "[[6,3,2],[30,24,20]]"));
    VERIFY_HAS(refusal("scan(broadcast(x[0], (600,)), 0, lambda s, v: s + v)"), "use a block of at least 3");
  }

  void aCallMayNameItsRecipe() {
    VERIFY_CLEAN(check("isnan(softmax(20 * x, recipe=\"naive\")) + isnan(softmax(20 * x))", "[[0,0,0],[0,1,1]]"));
    // The recipe brings its order of summation along.
    addOp("looped",
          "axes = 'any'\n[[recipe]]\nname = 'stable'\nsteps = 'sum(x)'\n[[recipe]]\nname = 'plain'\nsum = "
          "'sequential'\nsteps = 'sum(x)'");
    for (const auto& [recipe, total] : {std::pair("stable", 300), {"plain", 256}}) {
      const Run run{Formula{fmt::format("looped(x, recipe=\"{}\")", recipe)}, {.accumulate = DType::BF16}};
      for (const RunResult& result : inspect(experimentOf("sum", {{"x", "constant(300)"}}, everyBackend(run))))
        QCOMPARE(result.outputs.at(0).at(0), total);
    }
    VERIFY_HAS(refusal("softmax(x, recipe=\"quick\")"), "softmax has no recipe 'quick'");
  }

  void attentionsFifthArgumentIsItsScale() { VERIFY_CLEAN(check("attention(x, x, x, None, 0)[0]", "[2.5,3.5,4.5]")); }

  void customTakesInputsOfAnyName() {
    const std::string root = "(-b + sqrt(b^2 - 4 * a * c)) / (2 * a)";
    for (const RunResult& result :
         inspect(experimentOf("custom", {{"a", "[1, 1]"}, {"b", "[-3, 1e4]"}, {"c", "[2, 1]"}, {"dy", "[1, 0]"}},
                              everyBackend({Formula{root}})))) {
      QCOMPARE(result.outputs[0].at(0), 2.0);
      QCOMPARE(result.setting->reference.outputs().back().name, "dc");
      QCOMPARE(result.outputs.back().at(0), -1.0);
      VERIFY_HAS(result.explanation, "y[1] is 0 in place of -0.0001");
    }
    const auto run = [](const std::map<std::string, std::string>& sources, const std::string& formula) {
      return resultOf(experimentOf("custom", sources, {{Formula{formula}}})).outputs[0].values();
    };
    VERIFY_CLEAN(differenceOf(run({{"W", "[1, 2]"}, {"mask", "[[1], [0], [1]]"}}, "sum(W * mask, axis=0)"), {2, 4}));
    VERIFY_HAS(errorOf([&] { run({{"c", "[1]"}, {"dc", "[1]"}}, "c"); }), "one names the other's gradient");
    VERIFY_HAS(errorOf([&] { run({{"x", "[1]"}, {"a b", "[1]"}}, "x"); }), "'a b' cannot name an input");
  }

  void slidingWindows() {
    VERIFY_CLEAN(check("windows(x, 2)", "[[[1,2],[2,3]],[[4,5],[5,6]]]"));
    VERIFY_CLEAN(check("windows(x, 2, axis=0)", "[[[1,4],[2,5],[3,6]]]"));
    VERIFY_CLEAN(check("windows(reshape(x, -1), 2, step=2, dilation=3)", "[[1,4],[3,6]]"));
    VERIFY_CLEAN(check("grad(windows(reshape(x, -1), 3, 2) ** 2, x)", "[[2,4,12],[8,10,0]]"));
    VERIFY_HAS(refusal("y = windows(x, 2, 1, 3)"), "a window of 2 with dilation 3 does not fit in 3 elements");
  }

  void positionsMeetOtherValuesWithoutLoss() {
    VERIFY_CLEAN(check("concatenate(position(x[0]), x[0] / 2)", "[0,1,2,0.5,1,1.5]"));
    VERIFY_CLEAN(check("pad(position(x[0]), 1, 0, 0.5)", "[0.5,0,1,2]"));
    VERIFY_CLEAN(check("concatenate(cast(x[0, :1], f16), x[0, :1] * 1e6)", "[1,1e6]"));
    VERIFY_CLEAN(check("where(x[0] / 8, position(x[0]), 0)", "[0,1,2]"));
    VERIFY_CLEAN(check("position(x[0]) * 65536 * 65536", "[0,4294967296,8589934592]"));
    const Tensor ones = generate({Pattern::Constant}, {65537}, DType::F32);
    VERIFY_CLEAN(check("(position(x) * position(x))[-1]", "4294967296", {}, ones));
  }

  void anythingToThePowerZeroIsOne() { VERIFY_CLEAN(check("(x[0] - 2) ** (x[0] * 0)", "[1,1,1]")); }

  void aFoldNeedsAStep() { VERIFY_HAS(refusal("y = fold(x, 0, merge=lambda a, b: a, lanes=2)"), "a step"); }

  void aFoldsItemsBroadcast() { VERIFY_CLEAN(check("fold((x[0], x), 0, lambda s, a, b: s + a * b)", "[[14],[32]]")); }

  void matrixProducts() {
    VERIFY_CLEAN(check("x @ transpose(x)", "[[14,32],[32,77]]"));
    VERIFY_CLEAN(check("reshape(x, (2, 1, 3)) @ x[0]", "[[14],[32]]", {.arithmetic = {.compute = DType::F16}}));
    const Tensor ones = generate({Pattern::Constant}, {70, 70001}, DType::F32);
    VERIFY_CLEAN(check("min(x @ transpose(x[:33]), axis=(0, 1))", "[[70001]]", {}, ones));
  }

  void derivedGradients() {
    VERIFY_CLEAN(check("grad(grad(x ** 3, x), x)", "[[6,12,18],[24,30,36]]"));
    VERIFY_CLEAN(check("grad(max(minimum(x, 5)) + sum(x[:, ::2]), x)", "[[1,0,2],[1,0.25,1]]"));
    VERIFY_CLEAN(check("grad(x @ transpose(detach(x)), x)", "[[5,7,9],[5,7,9]]"));
    VERIFY_CLEAN(check("grad(gather(x, position(x) > 0), x)", "[[1,2,0],[1,2,0]]"));
    // Backward steps may build on the derived gradient of their own result.
    const Run doubled{Formula{"y = x * x; dx = 2 * grad(y + 1, x, dy)"}};
    QCOMPARE(resultOf(experimentOf("tanh", {{"x", "[3]"}, {"dy", "[1]"}}, {doubled})).outputs[1].at(0), 12);
  }

  void anOwnMatmulStandsForTheOperator() {
    const Run doubled{Formula{"matmul(a, b) = 2 * matmul(a, b); y = a @ b"}};
    QCOMPARE(resultOf(experimentOf("matmul", {{"a", "[[1,2]]"}, {"b", "[[3],[4]]"}}, {doubled})).outputs[0].at(0), 22);
  }

  void folds() {
    VERIFY_CLEAN(check("fold(x, 0, lambda s, v: 10 * s + v)", "[[123],[456]]"));
    VERIFY_CLEAN(check("fold(x, 0, lambda s, v: 10 * s + v, lambda a, b: 100 * a + b, lanes=2)", "[[1302],[4605]]"));
    VERIFY_CLEAN(
        check("fold(x, 0, lambda s, v: s + v)", "[200000]", {}, generate({Pattern::Constant}, {200000}, DType::F32)));
  }

  void summationOrdersAndAccumulators() {
    const Tensor ones = generate({Pattern::Constant}, {300}, DType::F32);
    const auto in = [](SumOrder order) { return Run{.arithmetic = {.accumulate = DType::BF16, .order = order}}; };
    VERIFY_CLEAN(check("sum(x)", "[256]", in(SumOrder::Sequential), ones));
    for (const SumOrder order : {SumOrder::Auto, SumOrder::Pairwise, SumOrder::Kahan})
      VERIFY_CLEAN(check("sum(x)", "[300]", in(order), ones));
  }

  void runningTotals() {
    VERIFY_CLEAN(check("cumsum(x) + 100 * cumsum(x, axis=0)", "[[101,203,306],[504,709,915]]"));
    VERIFY_CLEAN(check("grad(cumsum(x), x, x)", "[[6,5,3],[15,11,6]]"));
    const Tensor ones = generate({Pattern::Constant}, {2, 70001}, DType::F32);
    for (const SumOrder order : {SumOrder::Auto, SumOrder::Sequential, SumOrder::Pairwise, SumOrder::Kahan}) {
      VERIFY_CLEAN(check("max(abs(cumsum(x) - position(x) - 1))", "[[0],[0]]", {.arithmetic = {.order = order}}, ones));
      VERIFY_CLEAN(check("cumsum(x[0, :320])[-1]", order == SumOrder::Sequential ? "256" : "320",
                         {.arithmetic = {.accumulate = DType::BF16, .order = order}}, ones));
    }
  }

  void rescuedStepsHaveNoLimitToTheirRange() {
    const std::string huge = "ldexp(ldexp(x, 100), 100)";
    for (const auto& [steps, wanted] :
         std::map<std::string, std::string>{{"sqrt(H * H) / H + x", "[[2,3,4],[5,6,7]]"},
                                            {"(H @ transpose(H)) / H[0, 0] / -max(-H[0])", "[[14,32],[32,77]]"},
                                            {"ldexp(cumsum(H) + sum(H) - maximum(H, x), -200)", "[[6,7,9],[15,19,24]]"},
                                            {"round(log(exp(100 * x)))", "[[100,200,300],[400,500,600]]"}}) {
      VERIFY_CLEAN(check("rescued(" + replaced(steps, "H", huge) + ")", wanted));
    }
  }

  void switchesThatChangeRounding() {
    VERIFY_CLEAN(check("(x + 1e8) - 1e8", "[[1,2,3],[4,5,6]]", {.arithmetic = {.foldScalars = true}}));
    VERIFY_CLEAN(check("ldexp(x, -128) > 0", "[[0,0,0],[1,1,1]]", {.arithmetic = {.flushToZero = true}}));
  }

  void fusedEqualsStepwise() {
    for (const Run& run : everyBackend({.arithmetic = {.compute = DType::F16}})) {
      const Tensor x = normalTensor({9, 333}, DType::F16);
      Tensor step = evaluateFormula("a - b", {{"a", x}, {"b", evaluateFormula("max(a)", {{"a", x}}, run)}}, run);
      step = evaluateFormula("exp(a)", {{"a", step}}, run);
      step = evaluateFormula("a / b", {{"a", step}, {"b", evaluateFormula("sum(a)", {{"a", step}}, run)}}, run);
      VERIFY_CLEAN(differenceOf(evaluateFormula("exp(x - max(x)) / sum(exp(x - max(x)))", {{"x", x}}, run).values(),
                                step.values()));
    }
  }

  void errorsNameTheirPlace() {
    VERIFY_HAS(refusal("e = exp(x)\ny = e / summ(e)"), "line 2, column 9: unknown function 'summ'");
    VERIFY_HAS(refusal("y = (x + 1"), "expected ',' or ')'");
    VERIFY_HAS(refusal("y = x + x[:2]"), "column 7: shapes [3] and [2] do not broadcast");
    VERIFY_HAS(refusal("e = exp(x)"), "no step that sets y");
    VERIFY_HAS(refusal("assert count(x) > 3, \"too short\"; y = x"), "too short");
    VERIFY_HAS(refusal("y = x * fold(x, 0, lambda s, v: s + v)"), "no derived gradient");
    VERIFY_HAS(refusal("y = " + std::string(300, '(') + "x" + std::string(300, ')')), "200 levels");
    VERIFY_HAS(refusal("y = x #" + std::string(70000, ' ')), "64 KiB");
  }
};

QTEST_GUILESS_MAIN(LanguageTest)
#include "language_test.moc"
