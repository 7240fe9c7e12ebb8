#include "engine/io/onnx.hpp"

#include <QDir>
#include <QRegularExpression>
#include <QTemporaryDir>
#include <set>

#include "engine/io/protobuf.hpp"
#include "engine/io/tensor_file.hpp"
#include "tests/support/support.hpp"

using namespace ulp;
using namespace ulp::test;

namespace {

const QDir allTests("/usr/share/libonnx-testdata/data");

Tensor tensorIn(const QString& path) { return readTensor(path.toStdString()).tensor; }

const std::map<std::string, std::string> renamed{{"LogSoftmax", "log_softmax"},
                                                 {"ReduceSum", "sum"},
                                                 {"ReduceMean", "mean"},
                                                 {"ReduceMax", "max"},
                                                 {"ReduceLogSumExp", "logsumexp"},
                                                 {"Gemm", "matmul_sum"},
                                                 {"BatchNormalization", "batch_norm"},
                                                 {"InstanceNormalization", "group_norm"},
                                                 {"LayerNormalization", "layer_norm"},
                                                 {"GatherElements", "take_along_axis"},
                                                 {"SoftmaxCrossEntropyLoss", "cross_entropy"}};

void applyPads(Experiment& experiment, const std::vector<int64_t>& pads) {
  const size_t sides = pads.size() / 2;
  if (std::equal(pads.begin(), pads.begin() + static_cast<int64_t>(sides),
                 pads.begin() + static_cast<int64_t>(sides))) {
    experiment.parameters["padding"] = joined(std::span(pads).first(sides));
    return;
  }
  throw Error("the op pads both ends alike");
}

void applyAttribute(Experiment& experiment, const ProtobufMessage& attribute, int rank) {
  const std::string name = attribute.bytes(1);
  const int64_t number = attribute.items(3).empty() ? 0 : attribute.integers(3)[0];
  if (name == "axis") experiment.axes = std::to_string(number);
  if (name == "axis" && experiment.op->name == "layer_norm") {
    const Axes all = allAxes(rank);
    experiment.axes = joined(Axes(all.begin() + resolveAxis(number, rank), all.end()));
  }
  if (name == "axes") experiment.axes = joined(attribute.integers(8));
  if (name == "strides") experiment.parameters["stride"] = joined(attribute.integers(8));
  if (name == "dilations") experiment.parameters["dilation"] = joined(attribute.integers(8));
  if (name == "group") experiment.parameters["groups"] = std::to_string(number);
  if (name == "ignore_index") experiment.parameters[name] = std::to_string(number);
  if (name == "pads") applyPads(experiment, attribute.integers(8));
  if (name == "keepdims") experiment.keepDims = number != 0;
  if (name == "noop_with_empty_axes" && number != 0 && experiment.axes == "all") experiment.axes = "none";
  if (name == "to") experiment.parameters[name] = onnxEncoding(number).name();
  if (name.starts_with("trans") && number != 0) experiment.inputs[name == "transA" ? "a" : "b"].view = "transpose(x)";
  if (attribute.items(2).empty()) return;
  const double value = readElement(DType::F32, reinterpret_cast<const std::byte*>(attribute.items(2)[0].data()));
  experiment.parameters[name == "epsilon" ? "eps" : name] = fmt::format("{}", value);
}

/// Those that a recipe would call as functions.
const std::set<std::string> functions{"sin", "cos", "tan", "atan", "sinh", "cosh", "floor", "ceil", "round"};

/// A node's operands: weights that the model holds, and otherwise the data set's files in turn.
std::vector<Tensor> operandsOf(const ProtobufMessage& graph, const ProtobufMessage& node, const QDir& folder) {
  std::map<std::string, Tensor> held;
  const QTemporaryDir scratch;
  for (const std::string_view initialiser : graph.items(5)) {
    writeBytes(scratch.filePath("held.pb"), QByteArray(initialiser.data(), std::ssize(initialiser)));
    held[ProtobufMessage(initialiser).bytes(8)] = tensorIn(scratch.filePath("held.pb"));
  }
  std::vector<Tensor> operands;
  int file = 0;
  for (const std::string_view name : node.items(1)) {
    operands.push_back(held.contains(std::string(name))
                           ? held.at(std::string(name))
                           : tensorIn(folder.filePath(QString("test_data_set_0/input_%1.pb").arg(file++))));
  }
  return operands;
}

Experiment translate(const QDir& folder) {
  const std::string model = bytesIn(folder.filePath("model.onnx")).toStdString();
  const ProtobufMessage graph(ProtobufMessage(model).items(7).at(0));
  const ProtobufMessage node(graph.items(1).at(0));
  const std::vector<Tensor> inputs = operandsOf(graph, node, folder);
  std::string type = node.bytes(4);
  if (type == "Pow")
    return {"custom", {{"x", given(inputs[0])}, {"power", given(inputs[1])}},
            "none",   false,
            {},       everyBackend({Formula{"x ^ power"}})};
  if (functions.contains(lowerCase(type)))
    return {
        .op = "custom", .inputs = {{"x", given(inputs[0])}}, .runs = everyBackend({Formula{lowerCase(type) + "(x)"}})};
  if (type == "Conv") type = fmt::format("conv{}d", inputs[0].rank() - 2);
  const Op& op = *OpHandle(renamed.contains(type) ? renamed.at(type) : type);
  Experiment experiment{.op = op.name, .keepDims = type.starts_with("Reduce"), .runs = everyBackend()};
  experiment.axes =
      experiment.keepDims ? "all" : (op.name == "take_along_axis" ? "0" : (op.name == "cross_entropy" ? "1" : "-1"));
  if (op.name == "matmul_sum") experiment.inputs["c"] = parseSource("0");
  if (op.name == "group_norm") experiment.parameters["groups"] = std::to_string(inputs[0].shape()[1]);
  for (size_t index = 0; index < inputs.size(); ++index) {
    const Tensor& tensor = inputs[index];
    if (index < op.inputs.size()) experiment.inputs[op.inputs[index].name] = given(tensor);
    if (index == op.inputs.size() && tensor.size() > 0 && op.axes != AxisUse::None)
      experiment.axes = joined(tensor.values());
  }
  for (const std::string_view attribute : node.items(5))
    applyAttribute(experiment, ProtobufMessage(attribute), inputs[0].rank());
  return experiment;
}

}  // namespace

class OnnxTest : public QObject {
  Q_OBJECT

 private slots:
  void nodeTestsPass() {
    const QRegularExpression wanted(
        "^test_((log)?softmax|sigmoid|softplus|tanh|relu|exp|log|add|sub|mul|div|matmul|gemm|reduce_(sum|mean|max|log_"
        "sum_exp)|layer_normalization|gather_elements|cast|sce_(none|\\w*none_no_weight(_negative_ii)?)$|"
        "sin|cos|a?tan|sinh|cosh|floor|ceil|round|pow|cumsum|instancenorm|batchnorm_\\w*training|(basic_)?conv|Conv[12]"
        "d)"
        "(_|$)(?!.*(expanded|uint8|square|STRING|BFLOAT|log_prob|types_int|exclusive|reverse|autopad))");
    QStringList names;
    for (const QString group : {"node/", "pytorch-converted/"}) {
      for (const QString& name : QDir(allTests.filePath(group)).entryList(QDir::Dirs).filter(wanted)) {
        if (group == "node/" || name.contains("Conv")) names << group + name;
      }
    }
    QVERIFY2(names.size() > 165, "libonnx-testdata is not installed");
    for (const QString& name : names) {
      const QDir folder(allTests.filePath(name));
      const Tensor expected = tensorIn(folder.filePath("test_data_set_0/output_0.pb"));
      for (const RunResult& result : inspect(translate(folder))) {
        QVERIFY2(result.ran() && result.outputs[0].shape() == expected.shape(),
                 qPrintable(name + " " + result.failure.c_str()));
        for (int64_t i = 0; i < expected.size(); ++i) {  // with ONNX's own tolerance
          const double got = result.outputs[0].at(i);
          QVERIFY2(sameValue(got, expected.at(i)) ||
                       std::abs(got - expected.at(i)) <= 1e-7 + 1e-3 * std::abs(expected.at(i)),
                   qPrintable(QString("%1: %2 in place of %3").arg(name).arg(got).arg(expected.at(i))));
        }
      }
    }
    VERIFY_CLEAN(joined(takeValidationMessages(), "\n"));
  }
};

QTEST_GUILESS_MAIN(OnnxTest)
#include "onnx_test.moc"
