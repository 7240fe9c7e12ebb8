#include "tests/support/formulas.hpp"

#include "engine/io/literal.hpp"
#include "tests/support/numbers.hpp"

namespace ulp::test {
namespace {

/// A problem as a formula reads it.
struct Given {
  const Problem& problem;
  std::map<std::string, Numbers> inputs;
  Axes axes = problem.resolvedAxes();

  const Numbers& operator[](const std::string& name) const { return inputs.at(name); }
  [[nodiscard]] bool has(const std::string& name) const { return inputs.contains(name); }
  [[nodiscard]] Number optional(const std::string& name, At at, double fallback) const {
    return has(name) ? inputs.at(name)(at) : fallback;
  }
  [[nodiscard]] std::string word(const std::string& name, const std::string& fallback) const {
    return problem.parameters.contains(name) ? problem.parameters.at(name) : fallback;
  }
  [[nodiscard]] Number number(const std::string& name, const std::string& fallback) const {
    return Number::parse(word(name, fallback));
  }
  /// One of a pair, which may be written as one number.
  [[nodiscard]] int64_t side(const std::string& name, const std::string& fallback, int64_t which) const {
    const Tensor pair = parseLiteral(replaced(replaced(word(name, fallback), "(", "["), ")", "]"));
    return static_cast<int64_t>(pair.at(which % pair.size()));
  }
};
using In = const Given&;
using Term = std::function<Number(At)>;

/// y, and then any statistics.
using Formula = std::function<std::vector<Numbers>(In)>;

/// Over the slice of `x` through `at`.
Number sumOver(const Numbers& x, const Axes& axes, At at, const Term& term) {
  Number sum;
  forEach(extentsOn(x.shape, axes), [&](At within) {
    Coordinates place = at;
    for (size_t index = 0; index < axes.size(); ++index) place[axes[index]] = within[index];
    sum = sum + term(place);
  });
  return sum;
}
Number meanOver(const Numbers& x, const Axes& axes, At at, const Term& term) {
  return sumOver(x, axes, at, term) / whole(sizeOf(extentsOn(x.shape, axes)));
}
Number meanOf(const Numbers& x, const Axes& axes, At at) { return meanOver(x, axes, at, std::cref(x)); }
Number spreadAbout(const Number& centre, const Numbers& x, const Axes& axes, At at) {
  return meanOver(x, axes, at, [&](At other) { return (x(other) - centre) * (x(other) - centre); });
}
Number logSumExp(const Numbers& x, const Axes& axes, At at) {
  return log(sumOver(x, axes, at, [&](At other) { return exp(x(other)); }));
}

/// An op whose y has the shape of x.
Formula likeX(const std::function<Number(In, const Numbers&, At)>& formula) {
  return [=](In in) { return std::vector{tabulated(in["x"].shape, [&](At at) { return formula(in, in["x"], at); })}; };
}

Formula reduction(const std::function<Number(In, const Numbers&, At)>& formula) {
  return [=](In in) {
    return std::vector{
        tabulated(reducedShape(in["x"].shape, in.axes), [&](At at) { return formula(in, in["x"], at); })};
  };
}

Formula elementwise(Number (*function)(const Number&)) {
  return likeX([=](In in, const Numbers& x, At at) {
    const double step = 0x1p-100;
    return in.word("derivative", "0") == "0" ? function(x(at))
                                             : (function(x(at) + step) - function(x(at) - step)) / (2 * step);
  });
}

Formula binary(const std::function<Number(const Number&, const Number&)>& operation) {
  return [=](In in) {
    return std::vector{tabulated(broadcastShapes(in["a"].shape, in["b"].shape),
                                 [&](At at) { return operation(in["a"](at), in["b"](at)); })};
  };
}

Number sigmoid(const Number& x) { return 1 / (1 + exp(-x)); }
Number gelu(const Number& x) { return x / 2 * (1 + erf(x / sqrt(Number(2)))); }
Number geluTanh(const Number& x) {
  return x / 2 * (1 + tanh(sqrt(2 / Number::parse("pi")) * (x + Number::parse("0.044715") * x * x * x)));
}

Number softmax(In in, const Numbers& x, At at) {
  const auto term = [&](At other) { return exp(x(other)) * in.optional("mask", other, 1); };
  return term(at) / sumOver(x, in.axes, at, term);
}
Number logSoftmax(In in, const Numbers& x, At at) { return log(softmax(in, x, at)); }

Number largest(In in, const Numbers& x, At at) {
  Number most = -infinity;
  sumOver(x, in.axes, at, [&](At other) { return most = std::max(most, x(other)); });
  return most;
}

Number standardised(In in, const Numbers& x, const Axes& axes, At at, bool centres = true) {
  const Number centre = centres ? meanOf(x, axes, at) : 0;
  return (x(at) - centre) / sqrt(spreadAbout(centre, x, axes, at) + in.number("eps", "1e-5"));
}
Number weighted(In in, const Number& unit, At at) {
  return unit * in.optional("weight", at, 1) + in.optional("bias", at, 0);
}

Formula norm(bool centres) {
  return likeX([=](In in, const Numbers& x, At at) {
    return weighted(in, standardised(in, x, in.axes, at, centres), extentsOn(at, in.axes));
  });
}

Number batchNorm(In in, const Numbers& x, At at) {
  return weighted(in, standardised(in, x, otherAxes({1}, rankOf(at)), at), {at[1]});
}

Number groupNorm(In in, const Numbers& x, At at) {
  const int64_t members = sizeOf(x.shape) / x.shape[0] / integerOf(in.number("groups", "1"));
  const Numbers groups{{sizeOf(x.shape) / members, members}, x.values};
  return weighted(in, standardised(in, groups, {1}, unravel(ravel(at, x.shape), groups.shape)), {at[1]});
}

Number l2Normalize(In in, const Numbers& x, At at) {
  const Number length = sqrt(sumOver(x, in.axes, at, [&](At other) { return x(other) * x(other); }));
  return x(at) / std::max(length, in.number("eps", "1e-12"));
}

Number crossEntropy(In in, const Numbers& x, At at) {
  const Numbers& labels = in["labels"];
  const int axis = in.axes[0];
  const bool isSoft = labels.shape == x.shape;
  const Number label = isSoft ? Number(-1) : labels(extentsOn(at, otherAxes({axis}, rankOf(at))));
  if (!isSoft && label == in.number("ignore_index", "-100")) return 0;
  const Number share = in.number("label_smoothing", "0");
  return sumOver(x, in.axes, at, [&](At other) {
    const Number p = isSoft ? labels(other) : Number(label == whole(other[axis]) ? 1 : 0);
    return (p * (1 - share) + share / whole(x.shape[axis])) * (logSumExp(x, in.axes, at) - x(other));
  });
}

Number binaryCrossEntropy(In in, const Numbers& x, At at) {
  return -(in["labels"](at) * log(sigmoid(x(at))) + (1 - in["labels"](at)) * log(1 - sigmoid(x(at))));
}

Number rope(In in, const Numbers& x, At at) {
  const int64_t half = x.last(1) / 2;
  const bool interleaves = in.word("layout", "half") == "interleaved";
  const int64_t pair = interleaves ? at.back() / 2 : at.back() % half;
  const int64_t first = interleaves ? 2 * pair : pair;
  const Number& a = x(with(at, -1, first));
  const Number& b = x(with(at, -1, first + (interleaves ? 1 : half)));
  const int64_t row = at[at.size() - 2];
  const Number place = in.optional("positions", {at[0], row}, static_cast<double>(row));
  const Number angle = place * exp(-log(in.number("base", "10000")) * whole(pair) / whole(half));
  return at.back() == first ? a * cos(angle) - b * sin(angle) : a * sin(angle) + b * cos(angle);
}

std::vector<Numbers> matmulSum(In in) {
  const Numbers& a = in["a"];
  const Numbers& b = in["b"];
  return {tabulated(broadcastShapes(with(a.shape, -1, 1), with(b.shape, -2, 1)), [&](At at) {
    const Number product = total(a.last(1), [&](int64_t k) { return a(with(at, -1, k)) * b(with(at, -2, k)); });
    return in.number("alpha", "1") * product + in.number("beta", "1") * in.optional("c", at, 0);
  })};
}

std::vector<Numbers> takeAlongAxis(In in) {
  const int64_t length = in["x"].shape[in.axes[0]];
  return {tabulated(in["indices"].shape, [&](At at) {
    return in["x"](with(at, in.axes[0], (integerOf(in["indices"](at)) + length) % length));
  })};
}

bool attends(In in, At pair) {
  const std::string causal = in.word("causal", "none");
  const int64_t behind =
      pair[pair.size() - 2] - pair.back() + (causal == "top_left" ? 0 : in["k"].last(2) - in["q"].last(2));
  const int64_t own = in.word("window", "()").starts_with('(') ? 0 : 1;  // a single width counts the query's own key
  return in.optional("mask", pair, 1) != 0 && (causal == "none" || behind >= 0) &&
         behind <= in.side("window", "1000", 0) - own && -behind <= in.side("window", "1000", 1) - own;
}

std::vector<Numbers> attention(In in) {
  const Numbers& q = in["q"];
  const Numbers& k = in["k"];
  const auto shared = [&](const Numbers& keys, Coordinates at) -> const Number& {
    if (at.size() > 2) at[at.size() - 3] /= q.last(3) / keys.last(3);
    return keys(at);
  };
  const Number scale = in.word("scale", "").empty() ? 1 / sqrt(whole(q.last(1))) : in.number("scale", "");
  const Number cap = in.number("softcap", "0");
  const Numbers e = tabulated(with(q.shape, -1, k.last(2)), [&](At pair) {
    const Number dot = scale * total(q.last(1), [&](int64_t i) {
                         return q(with(pair, -1, i)) * shared(k, with(with(pair, -2, pair.back()), -1, i));
                       });
    return attends(in, pair) ? exp((cap == 0 ? dot : cap * tanh(dot / cap)) + in.optional("bias", pair, 0)) : 0;
  });
  const auto sumAt = [&](At at) { return total(k.last(2), [&](int64_t j) { return e(with(at, -1, j)); }); };
  const auto mixture = [&](At at) {
    return total(k.last(2), [&](int64_t j) { return e(with(at, -1, j)) * shared(in["v"], with(at, -2, j)); }) /
           sumAt(at);
  };
  return {tabulated(with(q.shape, -1, in["v"].last(1)), mixture),
          tabulated(with(q.shape, -1, 1), [&](At at) { return log(sumAt(at)); })};
}

/// Over `sides` axes. y always gets a batch axis.
std::vector<Numbers> convolution(In in, int sides) {
  const Numbers x{aligned(in["x"].shape, sides + 2), in["x"].values};
  const Numbers& weight = in["weight"];
  Shape shape{x.shape[0], weight.shape[0]};
  std::vector<std::array<int64_t, 3>> settings;
  for (int side = 0; side < sides; ++side) {
    const auto [stride, padding, dilation] = settings.emplace_back(
        std::array{in.side("stride", "1", side), in.side("padding", "0", side), in.side("dilation", "1", side)});
    shape.push_back((x.shape[2 + side] + 2 * padding - dilation * (weight.shape[2 + side] - 1) - 1) / stride + 1);
  }
  const int64_t filtersInGroup = weight.shape[0] / integerOf(in.number("groups", "1"));
  return {tabulated(shape, [&](At at) {
    const auto term = [&](At tap) {
      Coordinates source{at[0], at[1] / filtersInGroup * weight.shape[1] + tap[1]};
      for (int side = 0; side < sides; ++side) {
        const auto [stride, padding, dilation] = settings[side];
        source.push_back(at[2 + side] * stride - padding + tap[2 + side] * dilation);
        if (source.back() < 0 || source.back() >= x.shape[2 + side]) return Number(0);
      }
      return weight(tap) * x(source);
    };
    return in.optional("bias", {at[1]}, 0) + sumOver(weight, otherAxes({0}, sides + 2), with(at, 0, at[1]), term);
  })};
}

using X = const Numbers&;
const std::map<std::string, Formula> formulas{
    {"softmax", likeX(softmax)},
    {"masked_softmax", likeX(softmax)},
    {"log_softmax", likeX(logSoftmax)},
    {"masked_log_softmax", likeX(logSoftmax)},
    {"sigmoid", elementwise(sigmoid)},
    {"silu", elementwise([](const Number& x) { return x * sigmoid(x); })},
    {"softplus", elementwise([](const Number& x) { return log(1 + exp(x)); })},
    {"gelu", elementwise(gelu)},
    {"gelu_tanh", elementwise(geluTanh)},
    {"tanh", elementwise([](const Number& x) { return (exp(2 * x) - 1) / (exp(2 * x) + 1); })},
    {"relu", elementwise([](const Number& x) { return x > 0 ? x : Number(0); })},
    {"exp", elementwise([](const Number& x) { return exp(x); })},
    {"log", elementwise([](const Number& x) { return log(x); })},
    {"cast", elementwise([](const Number& x) { return x; })},
    {"affine", likeX([](In in, X x, At at) { return x(at) * in.number("scale", "1") + in.number("shift", "0"); })},
    {"add", binary(std::plus())},
    {"sub", binary(std::minus())},
    {"mul", binary(std::multiplies())},
    {"div", binary(std::divides())},
    {"swiglu", binary([](const Number& a, const Number& b) { return a * sigmoid(a) * b; })},
    {"geglu", binary([](const Number& a, const Number& b) { return gelu(a) * b; })},
    {"sum", reduction([](In in, X x, At at) { return sumOver(x, in.axes, at, std::cref(x)); })},
    {"mean", reduction([](In in, X x, At at) { return meanOf(x, in.axes, at); })},
    {"max", reduction(largest)},
    {"variance", reduction([](In in, X x, At at) { return spreadAbout(meanOf(x, in.axes, at), x, in.axes, at); })},
    {"logsumexp", reduction([](In in, X x, At at) { return logSumExp(x, in.axes, at); })},
    {"cumsum", likeX([](In in, X x, At at) {
       return total(at[in.axes[0]] + 1, [&](int64_t place) { return x(with(at, in.axes[0], place)); });
     })},
    {"layer_norm", norm(true)},
    {"rms_norm", norm(false)},
    {"group_norm", likeX(groupNorm)},
    {"batch_norm", likeX(batchNorm)},
    {"l2_normalize", likeX(l2Normalize)},
    {"rope", likeX(rope)},
    {"attention", attention},
    {"cross_entropy", reduction(crossEntropy)},
    {"binary_cross_entropy", likeX(binaryCrossEntropy)},
    {"matmul", matmulSum},
    {"matmul_sum", matmulSum},
    {"conv1d", [](In in) { return convolution(in, 1); }},
    {"conv2d", [](In in) { return convolution(in, 2); }},
    {"take_along_axis", takeAlongAxis}};

}  // namespace

std::vector<std::vector<long double>> oracleOutputs(const Problem& problem) {
  if (problem.op->isOpen) return {};
  if (!formulas.contains(problem.op->name)) throw Error("{} has no oracle", problem.op->name);
  const Formula& formula = formulas.at(problem.op->name);
  BigFloat::setPrecision(448);  // each of two central differences loses 100 of these bits
  Given in{problem};
  for (const auto& [name, tensor] : problem.inputs) {
    const std::vector<double> values = tensor.values();
    in.inputs[name] = {tensor.shape(), {values.begin(), values.end()}};
  }
  const auto lossAt = [&](Number& entry, const Number& step) {
    const Number usual = std::exchange(entry, entry + step);
    const std::vector<Number> y = formula(in)[0].values;
    entry = usual;
    return total(std::ssize(y), [&](int64_t i) { return isinf(y[i]) ? Number(0) : y[i] * in["dy"].values[i]; });
  };
  std::vector<std::vector<long double>> outputs;
  for (const Numbers& result : formula(in)) {
    outputs.emplace_back();
    for (const Number& value : result.values) outputs.back().push_back(static_cast<long double>(value));
  }
  for (const InputInfo& input : problem.op->inputs) {
    if (!in.has(input.name) || !isFloatInput(problem, input.name)) continue;
    outputs.emplace_back();
    for (Number& entry : in.inputs.at(input.name).values) {
      const Number slope = (lossAt(entry, 0x1p-100) - lossAt(entry, -0x1p-100)) / 0x1p-99;
      outputs.back().push_back(abs(slope) < 0x1p-190 ? 0 : static_cast<long double>(slope));  // the method's own error
    }
  }
  return outputs;
}

}  // namespace ulp::test
