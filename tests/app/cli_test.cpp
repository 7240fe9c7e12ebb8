#include <QFile>
#include <QJsonArray>
#include <QJsonDocument>
#include <QJsonObject>
#include <QProcess>
#include <QTemporaryDir>

#include "engine/io/npy.hpp"
#include "tests/support/support.hpp"

using namespace ulp;
using namespace ulp::test;

namespace {

struct Outcome {
  int code;
  QByteArray out;
  std::string error;
};

Outcome cli(const QStringList& arguments, bool withVulkan = true) {
  QProcess process;
  QProcessEnvironment environment = QProcessEnvironment::systemEnvironment();
  if (!withVulkan) environment.insert("VK_DRIVER_FILES", "/nonexistent.json");
  process.setProcessEnvironment(environment);
  process.start(ULPSCOPE_CLI, arguments);
  process.waitForFinished(-1);
  return {process.exitStatus() == QProcess::NormalExit ? process.exitCode() : -1, process.readAllStandardOutput(),
          process.readAllStandardError().toStdString()};
}

QString sourceOf(const QJsonValue& value) {
  if (value.isDouble() || value.isString()) return value.toVariant().toString();
  if (!value.isObject()) return QString(QJsonDocument(value.toArray()).toJson(QJsonDocument::Compact)).remove('"');
  return QString("constant(%1, scale=%2)").arg(sourceOf(value["shape"])).arg(value["fill"].toDouble());
}

/// Runs one case with extra `flags`; each expected tensor must come out within `ulps`.
std::string checkCase(const QJsonValue& entry, const QString& flags, const QJsonObject& expected, double ulps) {
  const QTemporaryDir folder;
  QStringList arguments{"run", entry["op"].toString(), "--dtype", entry["dtype"].toString(), "--out", folder.path()};
  for (const QString& name : entry["inputs"].toObject().keys())
    arguments << "--in" << name + "=" + sourceOf(entry["inputs"][name]);
  std::string fault = cli(arguments + flags.split(' ', Qt::SkipEmptyParts)).error;
  const DType dtype = floatNames.parse(entry["dtype"].toString().toStdString());
  for (auto output = expected.begin(); fault.empty() && output != expected.end(); ++output) {
    std::vector<double> got = readNpy(folder.filePath(output.key() + ".npy").toStdString()).tensor.values();
    const std::vector<double> wanted = realise(parseSource(sourceOf(*output).toStdString()), dtype).values();
    for (size_t index = 0; index < std::min(got.size(), wanted.size()); ++index) {
      if (wanted[index] != 0 && std::abs(got[index] - wanted[index]) <= ulps * ulpAt(dtype, wanted[index]))
        got[index] = wanted[index];
    }
    fault = differenceOf(got, wanted);
  }
  return fault.empty() ? "" : (entry["name"].toString() + " with " + flags + ": ").toStdString() + fault;
}

}  // namespace

class CliTest : public QObject {
  Q_OBJECT

 private slots:
  void knownFailuresOfRealLibraries() {
    QFile file(dataPath("numerics.json"));
    QVERIFY(file.open(QIODevice::ReadOnly));
    int checked = 0;
    for (const QJsonValue entry : QJsonDocument::fromJson(file.readAll()).array()) {
      const QString faultFlags = entry["fault"]["flags"].toString();

      for (const QString backend : {" --backend cpu", " --backend vulkan"}) {
        VERIFY_CLEAN(checkCase(entry, backend, entry["right"].toObject(), 4));
        if (!faultFlags.isEmpty())
          VERIFY_CLEAN(checkCase(entry, faultFlags + backend, entry["fault"]["gives"].toObject(), 4));
      }
      ++checked;
    }
    QCOMPARE(checked, 20);
  }

  void jsonHoldsTheContract() {
    const Outcome outcome = cli({"run", "softmax", "--in", "x=[[12,11],[1,2]]", "dy=normal", "--axis", "-1", "--recipe",
                                 "naive", "--compute", "f16", "--repeat", "2", "--json"});
    QCOMPARE(outcome.code, 0);
    const QJsonDocument report = QJsonDocument::fromJson(outcome.out);
    QCOMPARE(report["verdict"].toString(), "wrong");
    QVERIFY(report["explanation"].toString().contains("overflowed f16"));
    QVERIFY(report["max_ulp"].isDouble());
    QVERIFY(report["ms"]["compute"].toDouble() > 0 &&
            report["ms"]["inspect"].toDouble() > report["ms"]["compute"].toDouble());
  }

  void stepsAndEdges() {
    const QByteArray steps =
        cli({"run", "softmax", "--in", "x=[12,11]", "--recipe", "naive", "--compute", "f16", "--steps"}).out;
    QVERIFY2(steps.contains("e = exp(x)  <- overflow") && steps.contains("with shifted"), steps);
    const QJsonDocument edges = QJsonDocument::fromJson(cli({"edges", "softmax", "--json"}).out);
    QCOMPARE(edges["edges"]["all -inf"]["pytorch"]["value"].toString(), "NaN");
    QCOMPARE(edges["edges"]["all -inf"]["stable"]["gradient"].toString(), "0");
  }

  void sweepsFindWhereARunBreaks() {
    // Ones add up exactly in bf16 until 256, and exp overflows f32 past 88.7.
    QVERIFY(cli(QString("sweep sum --in x=constant(8) --over length --accumulate bf16 --sum sequential").split(' '))
                .out.startsWith("first wrong at length 512"));
    QVERIFY(cli(QString("sweep softmax --in x=uniform(8) --over offset --recipe naive").split(' '))
                .out.startsWith("first wrong at offset 128"));
    QVERIFY(cli(QString("sweep softmax --in x=normal(8)").split(' ')).out.startsWith("within its budget"));
    VERIFY_HAS(cli({"sweep", "softmax", "--in", "x=constant(2)", "--recipe", "naive"}).out.toStdString(), "inf  wrong");
    VERIFY_HAS(cli({"sweep", "softmax", "--in", "x=[1,2]"}).error, "generator");
  }

  void showListAndDevices() {
    const QTemporaryDir folder;
    QVERIFY(cli({"show", dataPath("bf16_as_void.npy"), "--out", folder.filePath("new")}).out.contains("read as bf16"));
    QCOMPARE(readNpy(folder.filePath("new/x.npy").toStdString()).tensor.at(1), -2.25);
    QVERIFY(cli({"list"}).out.contains("masked_softmax(x, mask"));
    QVERIFY(cli({"devices"}).out.contains("software"));
  }

  void badUsageGetsOneLine() {
    const std::map<std::string, QString> cases{{"axis 3 is out of range", "run softmax --in x=[1,2] --axis 3"},
                                               {"does not broadcast", "run masked_softmax --in x=[1,2] mask=[1,0,1]"},
                                               {"unknown op 'softmin'", "run softmin --in x=[1]"},
                                               {"no recipe 'fast'", "run softmax --in x=[1] --recipe fast"},
                                               {"unknown dtype", "run softmax --in x=[1] --dtype f8"},
                                               {"No such file", "show absent.npy"},
                                               {"--speed", "run softmax --speed"}};
    for (const auto& [cause, line] : cases) {
      const Outcome outcome = cli(line.split(' '));
      VERIFY_HAS(outcome.error, cause);
      QCOMPARE(outcome.code, 2);
      QCOMPARE(std::ranges::count(outcome.error, '\n'), 1);
    }
  }

  void withoutVulkanTheRestWorks() {
    const QStringList run{"run", "softmax", "--in", "x=[1,2]"};
    const Outcome refused = cli(run + QStringList{"--backend", "vulkan"}, false);
    QCOMPARE(refused.code, 2);
    VERIFY_HAS(refused.error, "no Vulkan driver");
    QCOMPARE(cli(run, false).code, 0);
    QVERIFY(cli({"devices"}, false).out.contains("no Vulkan driver"));
  }

  void publishedLogitsRun() {
    if (!QFile::exists(mnistPath())) QSKIP("the MNIST logits are not here");
    QVERIFY(cli({"run", "softmax", "--in", "x=" + mnistPath()}).out.startsWith("rounding"));
  }
};

QTEST_GUILESS_MAIN(CliTest)
#include "cli_test.moc"
