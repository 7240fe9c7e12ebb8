#include "tests/support/formulas.hpp"

#include "engine/reference/big_float.hpp"

namespace ulp::test {
namespace {

using Number = BigFloat;
using Row = std::vector<Number>;
using Matrix = std::vector<Row>;
using Inputs = std::map<std::string, Matrix>;

/// Row r of the result.
using RowFormula = std::function<Row(const Inputs&, size_t r)>;

template <class Term>
Row rowOf(size_t length, Term term) {
  Row row;
  for (size_t i = 0; i < length; ++i) row.push_back(term(i));
  return row;
}

template <class Term>
Number total(size_t length, Term term) {
  Number sum;
  for (size_t i = 0; i < length; ++i) sum = sum + term(i);
  return sum;
}

Number meanOf(const Row& x) {
  return total(x.size(), [&](size_t i) { return x[i]; }) / static_cast<double>(x.size());
}
Number spreadAbout(const Row& x, const Number& centre) {
  return meanOf(rowOf(x.size(), [&](size_t i) { return (x[i] - centre) * (x[i] - centre); }));
}
Number logSumExp(const Row& x) {
  return log(total(x.size(), [&](size_t i) { return exp(x[i]); }));
}

Row softmaxOf(const Row& x, const Row& keep) {
  const Number sum = total(x.size(), [&](size_t i) { return exp(x[i]) * keep[i]; });
  return rowOf(x.size(), [&](size_t i) { return exp(x[i]) * keep[i] / sum; });
}

Row times(const Row& a, const Matrix& b) {
  return rowOf(b[0].size(), [&](size_t j) { return total(a.size(), [&](size_t k) { return a[k] * b[k][j]; }); });
}

RowFormula elementwise(Number (*function)(const Number&)) {
  return [=](const Inputs& in, size_t r) {
    return rowOf(in.at("x")[r].size(), [&](size_t i) { return function(in.at("x")[r][i]); });
  };
}

template <class Operation>
RowFormula binary(Operation operation) {
  return [=](const Inputs& in, size_t r) {
    return rowOf(in.at("a")[r].size(), [&](size_t i) { return operation(in.at("a")[r][i], in.at("b")[r][i]); });
  };
}

RowFormula reduction(Number (*function)(const Row&)) {
  return [=](const Inputs& in, size_t r) { return Row{function(in.at("x")[r])}; };
}

RowFormula norm(bool centres) {
  return [=](const Inputs& in, size_t r) {
    const Row& x = in.at("x")[r];
    const Number centre = centres ? meanOf(x) : 0;
    const Number sigma = sqrt(spreadAbout(x, centre) + Number::parse("1e-5"));
    return rowOf(x.size(),
                 [&](size_t i) { return (x[i] - centre) / sigma * in.at("weight")[0][i] + in.at("bias")[0][i]; });
  };
}

Row attention(const Inputs& in, size_t r) {
  const Row& q = in.at("q")[r];
  const Row scores = rowOf(in.at("k").size(), [&](size_t j) {
    return total(q.size(), [&](size_t i) { return q[i] * in.at("k")[j][i]; }) /
           sqrt(Number(static_cast<double>(q.size())));
  });
  return times(softmaxOf(scores, in.at("mask")[r]), in.at("v"));
}

Row crossEntropy(const Inputs& in, size_t r) {
  const Row& x = in.at("x")[r];
  return {total(x.size(), [&](size_t i) { return in.at("labels")[r][i] * (logSumExp(x) - x[i]); })};
}

Row matmulSum(const Inputs& in, size_t r) {
  const Row product = times(in.at("a")[r], in.at("b"));
  return rowOf(product.size(), [&](size_t j) { return in.contains("c") ? product[j] + in.at("c")[r][j] : product[j]; });
}

Row takeAlongAxis(const Inputs& in, size_t r) {
  const Row& indices = in.at("indices")[r];
  return rowOf(indices.size(),
               [&](size_t i) { return in.at("x")[r][static_cast<size_t>(static_cast<double>(indices[i]))]; });
}

Number geluTanh(const Number& x) {
  return x / 2 * (1 + tanh(sqrt(2 / Number::parse("pi")) * (x + Number::parse("0.044715") * x * x * x)));
}

RowFormula softmaxForm(bool logarithmic) {
  return [=](const Inputs& in, size_t r) {
    const Row& x = in.at("x")[r];
    const Row p = softmaxOf(x, in.contains("mask") ? in.at("mask")[r] : Row(x.size(), 1));
    return rowOf(x.size(), [&](size_t i) { return logarithmic ? log(p[i]) : p[i]; });
  };
}

const std::map<std::string, RowFormula> formulas{
    {"softmax", softmaxForm(false)},
    {"masked_softmax", softmaxForm(false)},
    {"log_softmax", softmaxForm(true)},
    {"masked_log_softmax", softmaxForm(true)},
    {"sigmoid", elementwise([](const Number& x) { return 1 / (1 + exp(-x)); })},
    {"silu", elementwise([](const Number& x) { return x / (1 + exp(-x)); })},
    {"softplus", elementwise([](const Number& x) { return log(1 + exp(x)); })},
    {"gelu", elementwise([](const Number& x) { return x / 2 * (1 + erf(x / sqrt(Number(2)))); })},
    {"gelu_tanh", elementwise(geluTanh)},
    {"tanh", elementwise([](const Number& x) { return (exp(2 * x) - 1) / (exp(2 * x) + 1); })},
    {"relu", elementwise([](const Number& x) { return x > 0 ? x : Number(0); })},
    {"exp", elementwise([](const Number& x) { return exp(x); })},
    {"log", elementwise([](const Number& x) { return log(x); })},
    {"affine", elementwise([](const Number& x) { return x; })},
    {"cast", elementwise([](const Number& x) { return x; })},
    {"add", binary(std::plus())},
    {"sub", binary(std::minus())},
    {"mul", binary(std::multiplies())},
    {"div", binary(std::divides())},
    {"sum", reduction([](const Row& x) { return total(x.size(), [&](size_t i) { return x[i]; }); })},
    {"mean", reduction(meanOf)},
    {"max", reduction([](const Row& x) { return *std::max_element(x.begin(), x.end()); })},
    {"variance", reduction([](const Row& x) { return spreadAbout(x, meanOf(x)); })},
    {"logsumexp", reduction(logSumExp)},
    {"layer_norm", norm(true)},
    {"rms_norm", norm(false)},
    {"attention", attention},
    {"cross_entropy", crossEntropy},
    {"matmul", matmulSum},
    {"matmul_sum", matmulSum},
    {"take_along_axis", takeAlongAxis}};

}  // namespace

std::vector<std::vector<long double>> oracleOutputs(const Problem& problem) {
  if (problem.op->isOpen) return {};
  if (!formulas.contains(problem.op->name)) throw Error("{} has no oracle", problem.op->name);
  BigFloat::setPrecision(640);  // a central difference over 2^-200 loses 200 of these bits
  Inputs in;
  for (const auto& [name, tensor] : problem.inputs) {
    for (int64_t element = 0; element < tensor.size(); ++element) {
      if (element % tensor.shape().back() == 0) in[name].emplace_back();
      in[name].back().emplace_back(tensor.at(element));
    }
  }
  const auto result = [&] {
    Row all;
    for (size_t r = 0; r < in.at(problem.op->inputs[0].name).size(); ++r)
      std::ranges::copy(formulas.at(problem.op->name)(in, r), std::back_inserter(all));
    return all;
  };
  const auto lossAt = [&](Number& entry, const Number& step) {
    const Number usual = std::exchange(entry, entry + step);
    const Row y = result();
    entry = usual;
    return total(y.size(), [&](size_t i) {
      return isinf(y[i]) ? Number(0) : y[i] * problem.inputs.at("dy").at(static_cast<int64_t>(i));
    });
  };
  std::vector<std::vector<long double>> outputs(1);
  for (const Number& value : result()) outputs[0].push_back(static_cast<long double>(value));
  for (const InputInfo& input : problem.op->inputs) {
    if (input.role == Role::Mask || input.role == Role::Indices) continue;
    outputs.emplace_back();
    for (Row& row : in.at(input.name)) {
      for (Number& entry : row)
        outputs.back().push_back(
            static_cast<long double>((lossAt(entry, 0x1p-200) - lossAt(entry, -0x1p-200)) / 0x1p-199));
    }
  }
  return outputs;
}

}  // namespace ulp::test
