#include <cmath>
#include <numbers>
#include <numeric>

#include "engine/diagnose/cut.hpp"
#include "engine/io/tensor_file.hpp"
#include "engine/judge/closeness.hpp"
#include "tests/support/support.hpp"

using namespace ulp;
using namespace ulp::test;

namespace {

// Kernels as their authors would write them, in plain loops that share nothing with the recipes or the replay.

using Row = std::vector<float>;
using RowKernel = std::function<Row(const Row&, int64_t number)>;

Tensor byRows(const Tensor& x, const RowKernel& kernel) {
  std::vector<double> all;
  for (int64_t number = 0; number < x.shape()[0]; ++number) {
    const std::vector<double> values = x.sliceAt({number, 0}, {1}).values();
    std::ranges::copy(kernel(Row(values.begin(), values.end()), number), std::back_inserter(all));
  }
  return {x.dtype(), {x.shape()[0], std::ssize(all) / x.shape()[0]}, all};
}

float plainSum(const Row& terms) { return static_cast<float>(std::accumulate(terms.begin(), terms.end(), 0.0)); }

/// Lane i of `lanes` takes every such term, and all totals are kept in `dtype`.
float laneSum(const Row& terms, size_t lanes, DType dtype) {
  std::vector<double> totals(lanes);
  for (size_t index = 0; index < terms.size(); ++index)
    totals[index % lanes] = roundTo(dtype, totals[index % lanes] + terms[index]);
  return static_cast<float>(
      std::accumulate(totals.begin(), totals.end(), 0.0, [=](double a, double b) { return roundTo(dtype, a + b); }));
}

Row softmaxOf(Row row, bool shifts = true, const std::function<float(const Row&)>& total = plainSum) {
  const float shift = shifts ? std::ranges::max(row) : 0;
  for (float& value : row) value = std::exp(value - shift);
  const float inverse = 1 / total(row);
  for (float& value : row) value *= inverse;
  return row;
}

Row normOf(Row row, const std::function<float(float squares, float count, float mean)>& deviation) {
  const auto count = static_cast<float>(row.size());
  const float mean = plainSum(row) / count;
  Row squares;
  for (float& value : row) squares.push_back(std::pow(value -= mean, 2.0F));
  const float sigma = deviation(plainSum(squares), count, mean);
  for (float& value : row) value /= sigma;
  return row;
}

Row causalSoftmax(Row row, const std::function<bool(int64_t column)>& keeps) {
  for (int64_t column = 0; column < std::ssize(row); ++column) row[column] = keeps(column) ? row[column] : -INFINITY;
  return softmaxOf(row);
}

Row mapped(Row row, float (*function)(float)) {
  std::ranges::transform(row, row.begin(), function);
  return row;
}

Tensor transposed(const Tensor& x) { return x.viewed(x.layout().permuted({1, 0})); }

RunResult checked(const std::string& op, const Tensor& x, const Tensor& y,
                  const std::map<std::string, std::string>& others = {}) {
  Experiment experiment = experimentOf(op, others, {{.subject = Recorded{{{"y", given(y)}}}}});
  experiment.inputs[experiment.op->inputs[0].name] = given(x);
  RunResult result = inspect(experiment, {.keepReference = true})[0];
  if (!result.ran()) throw Error("{}", result.failure);
  return result;
}

}  // namespace

class CheckTest : public QObject {
  Q_OBJECT

  std::string faults_;

  void expect(const std::string& name, const RunResult& result) {
    if ((result.matches.empty() ? "" : result.matches[0].name) != name || result.verdict == Verdict::Rounding)
      faults_ += fmt::format("wanted '{}' for {} {}: {}\n", name, result.setting->problem.op->name,
                             describe(result.setting->problem.first().shape()), result.explanation);
  }

 private slots:
  void cleanup() { VERIFY_CLEAN(std::exchange(faults_, {})); }

  void eachKnownFaultComesFirst() {
    uint64_t seed = 0;
    for (const Shape& shape : {Shape{5, 77}, Shape{37, 300}, Shape{3, 1003}}) {
      const int64_t rows = shape[0];
      const int64_t width = shape[1];
      const Tensor x = normalTensor(shape, DType::F32, ++seed, 1);
      const auto run = [&](const std::string& name, const std::string& op, const Tensor& input,
                           const RowKernel& kernel) {
        expect(name, checked(op, input, byRows(input, kernel),
                             op.starts_with("masked") ? std::map<std::string, std::string>{{"mask", "causal"}}
                                                      : std::map<std::string, std::string>()));
      };
      run("naive", "softmax", normalTensor(shape, DType::F32, seed, 50),
          [](const Row& row, auto) { return softmaxOf(row, false); });
      for (const size_t lanes : {1, 32}) {
        run("low-precision accumulator", "softmax", x, [=](const Row& row, auto) {
          return softmaxOf(row, true, [=](const Row& terms) { return laneSum(terms, lanes, DType::F16); });
        });
        run("low-precision accumulator", "sum", x,
            [=](const Row& row, auto) { return Row{laneSum(row, lanes, DType::BF16)}; });
      }
      run("dropped tail", "softmax", x, [](const Row& row, auto) {
        return softmaxOf(
            row, true, [](const Row& terms) { return plainSum({terms.begin(), terms.end() - std::ssize(terms) % 8}); });
      });
      run("dropped tail", "softmax", x, [](const Row& row, auto) {
        Row out = softmaxOf({row.begin(), row.end() - std::ssize(row) % 64});
        out.resize(row.size(), 7);
        return out;
      });
      run("low-precision accumulator", "mean", x,
          [=](const Row& row, auto) { return Row{laneSum(row, 8, DType::F16) / static_cast<float>(width)}; });
      run("dropped tail", "sum", x,
          [](const Row& row, auto) { return Row{plainSum({row.begin(), row.end() - std::ssize(row) % 32})}; });
      run("zero padding counted in", "softmax", x, [=](Row row, auto) {
        row.resize(std::bit_ceil(row.size()));
        const Row out = softmaxOf(row);
        return Row(out.begin(), out.begin() + width);
      });
      run("zero padding counted in", "layer_norm", generate({.seed = seed, .offset = 2}, shape, DType::F32),
          [=](const Row& row, auto) {
            return normOf(row, [=](float squares, float n, float mean) {
              return std::sqrt((squares + static_cast<float>(128 - width % 128) * mean * mean) / n + 1e-5F);
            });
          });
      const RowKernel plain = [](const Row& row, auto) { return softmaxOf(row); };
      expect("wrong axis", checked("softmax", x, transposed(byRows(transposed(x), plain))));
      expect("strides ignored", checked("softmax", x.viewed(Layout::columnMajor(shape)), byRows(x, plain)));
      expect("strides ignored",
             checked("softmax", x.sliced({{0, rows}, {0, 50}}), byRows(x.viewed(Layout::rowMajor({rows, 50})), plain)));
      run("mask inverted", "masked_softmax", x, [=](const Row& row, int64_t line) {
        return causalSoftmax(row, [=](int64_t column) { return column > line + width - rows; });
      });
      run("mask off by one", "masked_softmax", x, [=](const Row& row, int64_t line) {
        return causalSoftmax(row, [=](int64_t column) { return column < line + width - rows; });
      });
      run("mask off by one", "masked_softmax", x, [=](const Row& row, int64_t line) {
        return causalSoftmax(row, [=](int64_t column) { return column <= line + width - rows + 1; });
      });
      run("eps misplaced", "layer_norm", normalTensor(shape, DType::F32, seed, 0.02), [](const Row& row, auto) {
        return normOf(row, [](float squares, float n, float) { return std::sqrt(squares / n) + 1e-5F; });
      });
      run("unbiased variance", "layer_norm", x, [](const Row& row, auto) {
        return normOf(row, [](float squares, float n, float) { return std::sqrt(squares / (n - 1) + 1e-5F); });
      });
      run("tanh GELU for erf GELU", "gelu", x, [](const Row& row, auto) {
        return mapped(row,
                      [](float v) { return v / 2 * (1 + std::tanh(0.7978845608F * v * (1 + 0.044715F * v * v))); });
      });
      run("flushed subnormals", "softmax", generate({Pattern::Uniform, {}, seed, 100}, shape, DType::F32),
          [](const Row& row, auto) {
            return mapped(softmaxOf(row), [](float v) { return std::isnormal(v) ? v : 0; });
          });
    }
  }

  void aLargeOffsetExcusesNoBug() {
    const Tensor x = generate({.seed = 1, .offset = 1000}, {13, 517}, DType::F32);
    const auto verdictWith = [&](float fewer) {
      const auto deviation = [=](float squares, float n, float) { return std::sqrt(squares / (n - fewer) + 1e-5F); };
      return checked("layer_norm", x, byRows(x, [=](const Row& row, auto) { return normOf(row, deviation); })).verdict;
    };
    QCOMPARE(verdictWith(0), Verdict::Rounding);
    QCOMPARE(verdictWith(1), Verdict::Wrong);
  }

  void aStepRoundedToTheStorageDtypeIsNoBug() {
    const Tensor x = normalTensor({13, 517}, DType::BF16, 2, 1);
    const auto total = [](const Row& terms) { return static_cast<float>(roundTo(DType::BF16, plainSum(terms))); };
    QCOMPARE(
        checked("softmax", x, byRows(x, [=](const Row& row, auto) { return softmaxOf(row, true, total); })).verdict,
        Verdict::Imprecise);
  }

  void whatNothingReproducesIsLeftUnnamed() {
    const Tensor x = normalTensor({9, 333}, DType::F32, 5, 1);
    const Tensor noise = normalTensor(x.shape(), DType::F32, 6, 1e-3);
    const std::vector<RowKernel> kernels{[](const Row& row, auto) { return Row(row.size()); },
                                         [](const Row& row, auto) { return Row(row.size(), NAN); },
                                         [&](const Row& row, int64_t line) {
                                           Row out = softmaxOf(row);
                                           for (int64_t column = 0; column < 333; ++column)
                                             out[column] *= static_cast<float>(1 + noise.at(line * 333 + column));
                                           return out;
                                         }};
    for (const RowKernel& kernel : kernels) expect("", checked("softmax", x, byRows(x, kernel)));
  }

  /// `./dev bench verdicts --fixture FILE` wrote these outputs. Each name is the op, the dtype and the shape of a
  /// generated input.
  void realPyTorchOutputs() {
    const std::string path = dataPath("pytorch_outputs.safetensors").toStdString();
    int count = 0;
    for (const TensorEntry& entry : listTensors(path)) {
      const auto words = split(entry.name, ' ');
      const std::string op(words[0]);
      const DType dtype = floatNames.parse(words[1]);
      const Shape shape = parseShape(words[2]);
      const Tensor x = normalTensor(shape, dtype);
      const Tensor y = readTensor(path, entry.name).tensor;
      std::map<std::string, std::string> others;
      if (op == "matmul") others["b"] = fmt::format("normal({}, 4, seed=2)", shape[1]);
      const RunResult result = checked(op, x, y, others);
      // PyTorch loses gelu's tail, and keeps the parts of this one sum in f16.
      const bool shortcut = op == "gelu" || entry.name == "sum f16 1x128256";
      QVERIFY2(result.verdict == (shortcut ? Verdict::Imprecise : Verdict::Rounding),
               (entry.name + ": " + result.explanation).c_str());
      QCOMPARE(checked(op, x, Tensor(dtype, y.shape(), std::vector<double>(y.size())), others).verdict, Verdict::Wrong);
      ++count;
      if (dtype != DType::F32) continue;
      const std::vector<double> values = y.values();
      const auto largest = std::ranges::max_element(values, {}, [](double value) { return std::abs(value); });
      y.set(largest - values.begin(), *largest * 1.001);
      QVERIFY2(checked(op, x, y, others).verdict == Verdict::Wrong, entry.name.c_str());
    }
    QVERIFY(count >= 20);
    QCOMPARE(checked("softmax", Tensor(DType::F32, {2, 2}, {-infinity, -infinity, 0, 0}),
                     Tensor(DType::F32, {2, 2}, {notANumber, notANumber, 0.5, 0.5}))
                 .verdict,
             Verdict::Convention);
  }

  void assertCloseIsTooLaxAndTooStrict() {
    const RunResult zeros = checked("softmax", generate({Pattern::Constant}, {128256}, DType::F32),
                                    Tensor(DType::F32, {128256}, std::vector<double>(128256)));
    const Closeness lax = zeros.tallies[0].audit->closeness();
    QVERIFY(zeros.verdict == Verdict::Wrong && lax.failing == 0 && lax.zerosPass);

    // Against 100, PyTorch allows 1e-5 + 1.3e-4.
    const auto closenessOf = [](const std::vector<double>& got, const std::vector<double>& truth) {
      const Tensor exact(DType::F64, {std::ssize(got)}, truth);
      return Audit::of(Tensor(DType::F32, exact.shape(), got), exact, DType::F32).closeness();
    };
    const Closeness strict = closenessOf({100 + 0x1p-12, 1}, {100, 1});
    QVERIFY(strict.failing == 1 && !strict.zerosPass);
    QCOMPARE(strict.tightestAtol, 1.2e-4);
    QCOMPARE(strict.tightestRtol, 2.5e-6);
    QVERIFY(!closenessOf({notANumber}, {notANumber}).passable);
    QCOMPARE(closenessOf({infinity, 0}, {infinity, 0}).tightestRtol, 0);
  }

  void gradientsAndNarrowerOutputsAreJudged() {
    // The slope of softmax at two equal entries is 1/4.
    Experiment experiment = experimentOf("softmax", {{"x", "[3,3]"}, {"dy", "[1,0]"}},
                                         {{.subject = Recorded{{{"dx", parseSource("[0.25,-0.25]")}}}}});
    QCOMPARE(resultOf(experiment).verdict, Verdict::Rounding);
    experiment.runs[0].subject = Recorded{{{"dx", parseSource("[0.25,0.25]")}}};
    VERIFY_HAS(resultOf(experiment).explanation, "dx[1] is 0.25 in place of -0.25");
    experiment.inputs.erase("dy");
    VERIFY_HAS(errorOf([&] { resultOf(experiment); }), "needs the input dy");
    QCOMPARE(checked("exp", Tensor(DType::F32, {1}, {1}), Tensor(DType::F16, {1}, {std::numbers::e})).verdict,
             Verdict::Rounding);
  }

  void problemsAreCutToOneSlice() {
    const auto shapesAfterCut = [](const std::string& op, const std::map<std::string, std::string>& sources,
                                   int64_t element) {
      const Problem problem = resultOf(experimentOf(op, sources)).setting->problem;
      return joined(cutAround(problem, DType::F32, 0, element, 0, {}).problem.inputs, " ",
                    [](const auto& input) { return input.first + describe(input.second.shape()); });
    };
    QCOMPARE(shapesAfterCut("layer_norm", {{"x", "normal(6,6,6)"}, {"weight", "normal"}}, 100), "weight[6] x[1, 1, 6]");
    QCOMPARE(shapesAfterCut("matmul", {{"a", "normal(5,5)"}, {"b", "normal(seed=1)"}}, 7), "a[1, 5] b[5, 5]");
    QCOMPARE(shapesAfterCut("cross_entropy", {{"x", "normal(3,3)"}, {"labels", "[0,2,1]"}}, 1), "labels[1] x[1, 3]");
    QCOMPARE(
        shapesAfterCut(
            "attention",
            {{"q", "normal(2,4,4)"}, {"k", "normal(seed=1)"}, {"v", "normal(seed=2)"}, {"mask", "causal(4,4)"}}, 26),
        "k[1, 4, 4] mask[1, 4] q[1, 1, 4] v[1, 4, 4]");
  }
};

QTEST_GUILESS_MAIN(CheckTest)
#include "check_test.moc"
