#include <QDir>
#include <QRegularExpression>
#include <cstring>

#include "tests/support/support.hpp"

using namespace ulp;
using namespace ulp::test;

namespace {

const QDir nodeTests("/usr/share/libonnx-testdata/data/node");

/// Just enough of the protobuf wire format for ONNX's small models and tensors.
class Message {
 public:
  explicit Message(const std::string& bytes) {
    size_t at = 0;
    const auto varint = [&] {
      uint64_t value = 0;
      for (int shift = 0; shift == 0 || (bytes.at(at - 1) & 0x80) != 0; shift += 7)
        value |= static_cast<uint64_t>(bytes.at(at++) & 0x7F) << shift;
      return value;
    };
    while (at < bytes.size()) {
      const uint64_t key = varint();
      if (key % 8 == 0) {
        numbers[key / 8].push_back(static_cast<int64_t>(varint()));
        continue;
      }
      const size_t length = key % 8 == 2 ? varint() : (key % 8 == 5 ? 4 : 8);
      texts[key / 8].push_back(bytes.substr(std::exchange(at, at + length), length));
    }
  }

  static Message read(const QString& path) {
    QFile file(path);
    file.open(QIODevice::ReadOnly);
    return Message(file.readAll().toStdString());
  }

  std::map<uint64_t, std::vector<int64_t>> numbers;
  std::map<uint64_t, std::vector<std::string>> texts;
};

const std::map<int64_t, DType> dtypes{{1, DType::F32}, {10, DType::F16}, {11, DType::F64}};

Tensor readTensor(const QString& path) {
  Message message = Message::read(path);
  const std::string raw = message.texts[9].empty() ? "" : message.texts[9][0];
  const bool integers = message.numbers[2].at(0) == 7;
  Tensor tensor(integers ? DType::F64 : dtypes.at(message.numbers[2][0]), message.numbers[1]);
  std::memcpy(tensor.storage(), raw.data(), raw.size());
  for (int64_t i = 0; integers && i < tensor.size(); ++i)
    tensor.set(i, static_cast<double>(std::bit_cast<int64_t>(tensor.at(i))));
  return tensor;
}

const std::map<std::string, std::string> renamed{{"LogSoftmax", "log_softmax"},
                                                 {"ReduceSum", "sum"},
                                                 {"ReduceMean", "mean"},
                                                 {"ReduceMax", "max"},
                                                 {"ReduceLogSumExp", "logsumexp"},
                                                 {"Gemm", "matmul_sum"},
                                                 {"LayerNormalization", "layer_norm"},
                                                 {"GatherElements", "take_along_axis"},
                                                 {"SoftmaxCrossEntropyLoss", "cross_entropy"}};

void applyAttribute(Experiment& experiment, Message attribute, int rank) {
  const std::string name = attribute.texts[1].at(0);
  const int64_t number = attribute.numbers[3].empty() ? 0 : attribute.numbers[3][0];
  if (name == "axis") experiment.axes = std::to_string(number);
  if (name == "axis" && experiment.op->name == "layer_norm") {
    const Axes all = allAxes(rank);
    experiment.axes = joined(Axes(all.begin() + resolveAxis(number, rank), all.end()));
  }
  if (name == "axes") experiment.axes = joined(attribute.numbers[8]);
  if (name == "keepdims") experiment.keepDims = number != 0;
  if (name == "noop_with_empty_axes" && number != 0 && experiment.axes == "all") experiment.axes = "none";
  if (name == "to") experiment.parameters[name] = nameOf(dtypes.at(number));
  if (name.starts_with("trans") && number != 0) experiment.inputs[name == "transA" ? "a" : "b"].view = "transpose(x)";
  if (attribute.texts[2].empty()) return;
  const double value = readElement(DType::F32, reinterpret_cast<const std::byte*>(attribute.texts[2][0].data()));
  experiment.parameters[name == "epsilon" ? "eps" : name] = fmt::format("{}", value);
}

Experiment translate(const QDir& folder) {
  Message node(Message(Message::read(folder.filePath("model.onnx")).texts[7].at(0)).texts[1].at(0));
  const std::string type = node.texts[4].at(0);
  const Op& op = *OpHandle(renamed.contains(type) ? renamed.at(type) : type);
  Experiment experiment{.op = op.name, .keepDims = type.starts_with("Reduce"), .runs = everyBackend()};
  experiment.axes =
      experiment.keepDims ? "all" : (op.name == "take_along_axis" ? "0" : (op.name == "cross_entropy" ? "1" : "-1"));
  if (op.name == "matmul_sum") experiment.inputs["c"] = parseSource("0");
  std::vector<Tensor> inputs;
  for (size_t index = 0; index < node.texts[1].size(); ++index) {
    const Tensor& tensor =
        inputs.emplace_back(readTensor(folder.filePath(QString("test_data_set_0/input_%1.pb").arg(index))));
    if (index < op.inputs.size()) experiment.inputs[op.inputs[index].name] = given(tensor);
    if (index == op.inputs.size() && tensor.size() > 0) experiment.axes = joined(tensor.values());
  }
  for (const std::string& attribute : node.texts[5]) applyAttribute(experiment, Message(attribute), inputs[0].rank());
  return experiment;
}

}  // namespace

class OnnxTest : public QObject {
  Q_OBJECT

 private slots:
  void nodeTestsPass() {
    const QRegularExpression wanted(
        "^test_((log)?softmax|sigmoid|softplus|tanh|relu|exp|log|add|sub|mul|div|matmul|gemm|reduce_(sum|mean|max|log_"
        "sum_exp)|"
        "layer_normalization|gather_elements|cast|sce_none$)(_|$)(?!.*(expanded|uint8|square|STRING|BFLOAT))");
    const QStringList names = nodeTests.entryList(QDir::Dirs).filter(wanted);
    QVERIFY2(names.size() > 100, "libonnx-testdata is not installed");
    for (const QString& name : names) {
      const QDir folder(nodeTests.filePath(name));
      const Tensor expected = readTensor(folder.filePath("test_data_set_0/output_0.pb"));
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
