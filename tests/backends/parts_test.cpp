#include <random>

#include "engine/cpu/executor.hpp"
#include "engine/graph/build.hpp"
#include "engine/graph/cone.hpp"
#include "engine/graph/piecewise.hpp"
#include "tests/support/support.hpp"

using namespace ulp;
using namespace ulp::test;

namespace {

/// Of whole numbers, whose sums are the same in any order.
Expr graphOf(const std::string& formula) {
  const Scope scope{{"x", input(generate({Pattern::Integers}, {4, 6, 10}, DType::F32), DType::F32)}};
  return interpret(parseExpression(formula), scope, {DType::F32, DType::F32, {-1}}).tensor();
}

Box randomBox(const Shape& shape, std::mt19937& random) {
  Box box;
  for (const int64_t extent : shape) {
    const int64_t start = random() % extent;
    box.push_back({start, 1 + static_cast<int64_t>(random() % (extent - start))});
  }
  return box;
}

}  // namespace

class PartsTest : public QObject {
  Q_OBJECT

 private slots:
  void aPartHoldsWhatTheWholeDoes() {
    std::mt19937 random(1);
    for (const char* formula :
         {"reshape(x * 2, (6, 4, 1, 5, 2))", "reshape(sum(x) + x, (8, 30))", "(x + 1)[::-2, 1::3, 8:1:-3]",
          "scatter_add(x, 5 - position(x), 12)", "cumsum(x, axis=1)", "windows(x + 1, 3, 2, 2)",
          "grad(windows(x, 2, 3, axis=1) ** 2, x)", "grad(x[:, ::2] * x[:, 1::2], x)",
          "reshape(transpose(x) @ x, (2, 2, 100))"}) {
      const Expr root = graphOf(formula);
      const Tensor whole = evaluate({{root, DType::F32}})[0];
      for (int draw = 0; draw < 30; ++draw) {
        const Box box = randomBox(root->shape, random);
        VERIFY_CLEAN(differenceOf(evaluate({{partOf(root, box), DType::F32}})[0].values(), whole.sliced(box).values()));
      }
    }
  }

  void piecesGiveWhatTheWholeDoes() {
    const auto tensor = [](const Shape& shape, uint64_t seed) { return normalTensor(shape, DType::F64, seed, 1); };
    for (const auto& [queries, keys] :
         {std::pair(Shape{2, 3, 37, 2}, Shape{2, 3, 41, 2}), {{5, 30, 2}, {33, 2}}, {{50, 2}, {50, 2}}}) {
      const Problem problem{
          "attention",
          {{"q", tensor(queries, 1)}, {"k", tensor(keys, 2)}, {"v", tensor(keys, 3)}, {"dy", tensor(queries, 4)}}};
      const Program program = compileInF64(problem, DType::F64);
      int64_t largest = 0;
      const GraphPreparer noting = [&](const std::vector<Wanted>& piece) {
        for (const Expr& node : topologicalOrder(valuesOf(piece))) largest = std::max(largest, sizeOf(node->shape));
        return prepareOnCpu(piece);
      };
      const auto whole = evaluate(wantedOf(program));
      const auto pieces = prepareInPieces(wantedOf(program), 400, noting)->run({}).outputs;
      QVERIFY2(largest <= 600, std::to_string(largest).c_str());
      for (size_t output = 0; output < whole.size(); ++output) {
        // A matrix product of another size adds in another order.
        QVERIFY(std::ranges::equal(whole[output].values(), pieces[output].values(),
                                   [](double a, double b) { return std::abs(a - b) < 1e-14; }));
      }
    }
  }

  void aPartOfAReshapedTensorNeedsOnlyItsOwnRows() {
    const Expr root = graphOf("sum(reshape(x, (4, 3, 20)))");
    for (const auto& [node, box] : boxesBehind({{root, {{2, 1}, {1, 1}, {0, 1}}}})) {
      if (node->primitive == Primitive::Input) QVERIFY(box == Box({{2, 1}, {2, 2}, {0, 10}}));
    }
  }
};

QTEST_GUILESS_MAIN(PartsTest)
#include "parts_test.moc"
