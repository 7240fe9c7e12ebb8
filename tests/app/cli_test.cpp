#include <QFile>
#include <QJsonArray>
#include <QJsonDocument>
#include <QJsonObject>
#include <QProcess>
#include <QRegularExpression>
#include <QTemporaryDir>

#include "tests/support/support.hpp"

using namespace ulp;
using namespace ulp::test;

namespace {

struct Outcome {
  int code;
  QByteArray out;
  std::string error;
};

Outcome cli(const QStringList& arguments, const std::map<QString, QString>& variables = {}) {
  QProcess process;
  QProcessEnvironment environment = QProcessEnvironment::systemEnvironment();
  for (const auto& [name, value] : variables) environment.insert(name, value);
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

QStringList argumentsOf(const QJsonValue& entry, const QString& flags) {
  QStringList arguments{"run", entry["op"].toString(), "--dtype", entry["dtype"].toString()};
  for (const QString& name : entry["inputs"].toObject().keys())
    arguments << "--in" << name + "=" + sourceOf(entry["inputs"][name]);
  return arguments + flags.split(' ', Qt::SkipEmptyParts);
}

/// Every step but y and the gradients gets a name of the user's own.
QString withOwnNames(const QString& recipe, QString text) {
  static const QRegularExpression target(R"(^(\w+) = )", QRegularExpression::MultilineOption);
  for (const auto& match : target.globalMatch(recipe)) {
    if (!QStringList{"y", "dx", "mask"}.contains(match.captured(1)))
      text.replace(QRegularExpression("(?<![\\w.-])" + match.captured(1) + "\\b"), "my_" + match.captured(1));
  }
  return text;
}

/// Runs one case with extra `flags`; each expected tensor must come out within `ulps`.
std::string checkCase(const QJsonValue& entry, const QString& flags, const QJsonObject& expected, double ulps) {
  const QTemporaryDir folder;
  std::string fault = cli(argumentsOf(entry, flags) + QStringList{"--out", folder.path()}).error;
  const DType dtype = floatNames.parse(entry["dtype"].toString().toStdString());
  for (auto output = expected.begin(); fault.empty() && output != expected.end(); ++output) {
    std::vector<double> got = valuesIn(folder.filePath(output.key() + ".npy"));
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

  void eachFaultsStepAndCauseAreNamed() {
    const std::map<QString, std::pair<QString, std::string>> blamed{
        {"all -inf slice", {"`e = exp(x - m)`", "-inf - -inf = NaN"}},
        {"fully masked row", {"`a = x + where(mask, 0, fill)`", "which is masked"}},
        {"dy at a masked entry", {"`y = z - log(s)`", "lets in dy[1], which is masked"}},
        {"shift taken from another row", {"`m = maximum(", "took x[0, 0] = 200 from another slice"}},
        {"lowest-value mask overflows f16", {"`a = x + where(mask, 0, fill)`", "overflowed f16"}},
        {"exp overflows f16", {"`e = exp(x)`", "overflowed f16"}},
        {"log of an underflowed softmax", {"`p = softmax(x)`", "underflowed f32"}},
        {"small term lost beside 1", {"`y = z - log(sum(exp(z)))`", "absorbed small terms"}},
        {"square overflows f16", {"`s = x * x`", "overflowed f16"}},
        {"variance cancels", {"`v = average(x * x) - mu * mu`", "cancelled"}},
        {"gelu's negative tail", {"`c = 1 + erf(x / sqrt(2))`", "cancelled"}},
        {"softplus overflows", {"`e = exp(x)`", "overflowed f32"}},
        {"NaN gradient behind a finite value", {"`e = exp(x)`", "overflowed f32"}},
        {"sum stalls", {"`s = sum(x)`", "absorbed small terms in bf16"}},
        {"scores overflow before scaling", {"`r = q @ transpose(k)`", "overflowed f16"}}};
    for (const QJsonValue entry : QJsonDocument::fromJson(bytesIn(dataPath("numerics.json"))).array()) {
      if (!entry["fault"].isObject()) continue;
      const auto& [step, cause] = blamed.at(entry["name"].toString());
      QStringList arguments = argumentsOf(entry, entry["fault"]["flags"].toString());
      const std::string listed = cli(arguments).out.toStdString();
      VERIFY_HAS(listed, step.toStdString());
      VERIFY_HAS(listed, cause);

      const qsizetype flag = arguments.indexOf("--recipe");
      const QString recipe = QString::fromStdString(
          OpHandle(arguments[1].toStdString())->recipe(flag < 0 ? "stable" : arguments[flag + 1].toStdString()).text);
      if (flag >= 0) arguments.remove(flag, 2);
      const std::string own = cli(arguments + QStringList{"--formula", withOwnNames(recipe, recipe)}).out.toStdString();
      VERIFY_HAS(own, withOwnNames(recipe, step).toStdString());
      VERIFY_HAS(own, cause);
    }
  }

  void soundAndFaultyKernelsGetTheirVerdicts() {
    const QJsonObject cases = QJsonDocument::fromJson(bytesIn(dataPath("outputs/expected.json"))).object();
    QCOMPARE(cases.size(), 32);
    // Each case's `cause`, in our words.
    const std::map<QString, std::string> causes{
        {"tf32_factors", "the factors of products are cut to tf32"},
        {"output_never_written", "is all zeros"},
        {"output_not_cleared_between_launches", "is 37 times the true value"},
        {"stores_round_toward_zero", "rounded toward zero"},
        {"some_rows_of_each_tile_spoilt", "only in rows 4 to 7 modulo 8"},
        {"max_skips_nan", "NaN is skipped"},
        {"maximum_starts_at_0", "`e = exp(x - m)` underflowed"},
        {"dy_read_with_the_wrong_strides", "dy is read transposed"},
        {"tiled_attention_accumulator", "the accumulator is not rescaled"},
        {"causal_mask_in_the_other_corner", "aligned top left"},
        {"backward_without_the_row_term", "sum(dy * y) is left out of ds"},
        {"a_masked_nan_in_v_leaks", "0 times NaN or infinity is NaN; the input v holds NaN at [0, 3, 0]"},
        {"grouped_heads_mapped_by_remainder", "reads key head h mod their number, and not h div"}};
    QCOMPARE(std::ranges::count_if(cases, [](const QJsonValue& own) { return own["cause"].isString(); }),
             std::ssize(causes));
    for (auto entry = cases.begin(); entry != cases.end(); ++entry) {
      const QJsonValue own = *entry;
      QStringList arguments{"check", own["op"].toString(), "--json"};
      for (const QString side : {"in", "got"}) {
        for (const QJsonValue name : own[side].toArray())
          arguments << "--" + side << QString("%1=%2:%1").arg(name.toString(), dataPath("outputs/" + entry.key()));
      }
      const Outcome outcome = cli(arguments + own["flags"].toString().split(' ', Qt::SkipEmptyParts));
      const QJsonDocument report = QJsonDocument::fromJson(outcome.out);
      QVERIFY2(own["verdicts"].toArray().contains(report["verdict"]),
               qPrintable(entry.key() + ": " + report["explanation"].toString()));
      if (causes.contains(entry.key().section('.', 0, 0)))
        VERIFY_HAS(report["explanation"].toString().toStdString(), causes.at(entry.key().section('.', 0, 0)));
      if (report["verdict"] == "rounding" || (report["verdict"] == "imprecise" && !own.toObject().contains("cause"))) {
        for (const QJsonValue match : report["match_details"].toArray()) QCOMPARE(match["kind"], "recipe");
      }
      if (report["verdict"] == "imprecise") VERIFY_HAS(report["explanation"].toString().toStdString(), "arise where");
    }
  }

  void checkExitsByVerdict() {
    for (const auto& [required, code] : {std::pair("rounding", 1), {"imprecise", 0}})
      QCOMPARE(cli({"check", "sum", "--in", "x=constant(1000,scale=0.1)", "--got", "y=99.99905", "--require", required})
                   .code,
               code);
    const auto check = [](const char* x, const char* y) {
      return cli({"check", "softmax", "--in", QString("x=") + x, "--got", QString("y=") + y, "--json"});
    };
    QCOMPARE(check("[1,1]", "[0.5,0.5]").code, 0);
    QCOMPARE(check("[0,-95]", "[1,0]").code, 0);
    QCOMPARE(check("[-inf,-inf]", "[nan,nan]").code, 3);
    QCOMPARE(check("[1,1]", "[1,2,3]").code, 1);
    const Outcome overflowed = check("[100,1]", "[nan,0]");
    QCOMPARE(overflowed.code, 1);
    QCOMPARE(QJsonDocument::fromJson(overflowed.out)["matches"][0].toString(), "naive");
    QCOMPARE(QJsonDocument::fromJson(overflowed.out)["assert_close"]["passes"], false);
    VERIFY_HAS(cli({"check", "softmax", "--in", "x=[1]"}).error, "--got");
  }

  void savedExperimentsAndReproducersRun() {
    const QTemporaryDir folder;
    const QString saved = folder.filePath("bug.ulpscope");
    QCOMPARE(cli({"check", "softmax", "--in", "x=[[1,1],[100,1],[2,2]]", "--got", "y=[[0.5,0.5],[nan,0],[0.5,0.5]]",
                  "--save", saved})
                 .code,
             1);
    QVERIFY(
        cli({"run", saved, "--reproducer", folder.filePath("cut")}).out.startsWith("wrong: 1 of 3 slices holds NaN"));
    QCOMPARE(valuesIn(folder.filePath("cut/x.npy")), std::vector<double>({100, 1}));
    QVERIFY(bytesIn(folder.filePath("cut/reproduce.py")).contains("x.softmax(dim)"));
    QCOMPARE(cli({"check", folder.filePath("cut/slice.ulpscope")}).code, 1);
    VERIFY_HAS(cli({"run", saved, "--dtype", "f16"}).error, "takes no options");
  }

  void filesThatWereReadAreNotOverwritten() {
    const QTemporaryDir folder;
    const QString x = folder.filePath("x.npy");
    const QString y = folder.filePath("y.npy");
    cli({"show", "[[1,1],[2,2]]", "--to", x});
    cli({"show", "[[0.5,0.5],[9,9]]", "--to", y});
    for (const char* flag : {"--out", "--reproducer"})
      VERIFY_HAS(cli({"check", "softmax", "--in", "x=" + x, "--got", "y=" + y, flag, folder.path()}).error,
                 "overwritten");
    QCOMPARE(valuesIn(x), std::vector<double>({1, 1, 2, 2}));
    QCOMPARE(valuesIn(y), std::vector<double>({0.5, 0.5, 9, 9}));
  }

  void anOutputThatIsNoFaultIsExplained() {
    const auto said = [](const char* x, const char* y) {
      return cli({"check", "softmax", "--in", x, "--got", y}).out.toStdString();
    };
    VERIFY_HAS(said("x=[-inf,-inf]", "y=[nan,nan]"), "the reference gives 0, and your answer is that of pytorch, jax");
    VERIFY_HAS(said("x=[1,2,3]", "y=[-2.407606,-1.407606,-0.407606]"), "it is log_softmax");
  }

  void optionsCombine() {
    QCOMPARE(cli({"check", "softmax", "--in", "x=[1,1]", "--got", "y=[9,9]", "--backend", "reference"}).code, 1);
    QVERIFY(cli({"run", "softmax", "--in", "x=[[1,2],[-inf,-inf]]", "--axis", "3", "--recipe", "gorgonia", "--steps"})
                .out.contains("with stable"));
    // 2048 + 1 is 2048 in f16.
    QVERIFY(cli({"check", "custom", "--formula", "y = sum(x)", "--in", "x=constant(4096)", "--got", "y=[2048]"})
                .out.contains("low-precision accumulator"));
  }

  void theReportCardMeasuresLavapipe() {
    const QJsonDocument card = QJsonDocument::fromJson(cli({"devices", "--report", "--json"}).out);
    QCOMPARE(card["max_keeps_nan"]["answer"].toString(), "no");
    QCOMPARE(card["fma_is_fused"]["answer"].toString(), "no");
    QVERIFY(card["functions"]["log near 1"]["max_ulp"].toDouble() > 1000);
    QVERIFY(card["functions"]["division"]["max_ulp"].toDouble(1) <= 0.5);
  }

  void theSelfTestChecksAndTimesADevice() {
    // `script` gives the command a terminal.
    QProcess terminal;
    terminal.start("script", {"-qec", QString("%1 devices --self-test").arg(ULPSCOPE_CLI), "/dev/null"});
    terminal.waitForFinished(-1);
    const QString printed = terminal.readAllStandardOutput();
    QCOMPARE(terminal.exitCode(), 0);
    QVERIFY2(printed.contains(
                 QRegularExpression(R"((?s)working for \d+ s: \d+%.*\n(4\d) of \1 checks pass.*rms_norm, f32.* \d+%)")),
             qPrintable(printed));
    QCOMPARE(cli({"devices", "--self-test"}, {{"VULKAN_FAULT", "lost"}}).code, 2);
  }

  void jsonHoldsTheContract() {
    const Outcome outcome = cli({"run", "softmax", "--in", "x=[[12,11],[1,2]]", "dy=normal", "--axis", "-1", "--recipe",
                                 "naive", "--compute", "f16", "--repeat", "2", "--json"});
    QCOMPARE(outcome.code, 0);
    const QJsonDocument report = QJsonDocument::fromJson(outcome.out);
    QCOMPARE(report["verdict"].toString(), "wrong");
    QVERIFY(report["explanation"].toString().contains("overflowed f16"));
    QVERIFY(report["max_ulp"].isDouble() && report["max_ulp_at_most"] == report["max_ulp"]);
    for (const char* key : {"relative_rms", "sqnr_db", "cosine"}) QVERIFY(report["outputs"]["y"][key].isDouble());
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
    QCOMPARE(edges["edges"]["all -inf"]["scipy"]["value"].toString(), "NaN");
    QCOMPARE(edges["edges"]["all -inf"]["scipy"]["gradient"].toString(), "none");
  }

  void aHuntWritesItsSmallestFailure() {
    const QTemporaryDir folder;
    const Outcome found = cli({"hunt", "softmax", "--shader", QString(ULPSCOPE_SOURCE_DIR) + "/examples/softmax.toml",
                               "--json", "--out", folder.path()});
    QCOMPARE(found.code, 1);
    const QJsonObject json = QJsonDocument::fromJson(found.out).object();
    QCOMPARE(json["matches"][0].toString(), "a maximum that starts at 0");
    QVERIFY(json["cases"].toInt() > 0 && QFile::exists(folder.filePath("reproducer/reproduce.py")));
    QVERIFY(valuesIn(folder.filePath("x.npy")).at(0) < -87);
    VERIFY_HAS(cli({"run", folder.filePath("failure.ulpscope")}).error, "until you agree with --trust");
    QVERIFY(cli({"run", folder.filePath("failure.ulpscope"), "--trust"}).out.startsWith("wrong"));
    QCOMPARE(cli({"hunt", "softmax", "--cases", "16"}).code, 0);
    QCOMPARE(cli({"hunt", "softmax", "--shader", "absent.toml"}).code, 2);
  }

  void edgeCasesTakeAFormulaAndWriteTheirInputs() {
    const QTemporaryDir folder;
    const Outcome edges =
        cli({"edges", "softmax", "--formula", "exp(x) / sum(exp(x))", "--json", "--out", folder.path()});
    QCOMPARE(QJsonDocument::fromJson(edges.out)["edges"]["huge"]["formula"]["value"].toString(), "NaN");
    QCOMPARE(valuesIn(folder.filePath("leading_minus_inf/x.npy")), std::vector<double>({-infinity, 1, 2}));
  }

  void sweepsFindWhereARunBreaks() {
    // Ones add up exactly in bf16 until 256, and exp overflows f32 past 88.7.
    QVERIFY(cli(QString("sweep sum --in x=constant(8) --over length --accumulate bf16 --sum sequential").split(' '))
                .out.startsWith("first wrong at length 512"));
    QVERIFY(cli(QString("sweep softmax --in x=uniform(8) --over offset --recipe naive").split(' '))
                .out.startsWith("first wrong at offset 128"));
    QVERIFY(cli(QString("sweep softmax --in x=normal(8)").split(' ')).out.startsWith("within its budget"));
    VERIFY_HAS(cli({"sweep", "softmax", "--in", "x=constant(2)", "--recipe", "naive"}).out.toStdString(), " inf ");
    VERIFY_HAS(cli({"sweep", "softmax", "--in", "x=[1,2]", "--over", "length"}).error, "generator");
  }

  void showListAndDevices() {
    const QTemporaryDir folder;
    QVERIFY(cli({"show", dataPath("bf16_as_void.npy"), "--out", folder.filePath("new")}).out.contains("read as bf16"));
    QCOMPARE(valuesIn(folder.filePath("new/x.npy")).at(1), -2.25);
    QVERIFY(cli({"list"}).out.contains("masked_softmax(x, mask"));
    QVERIFY(cli({"devices"}).out.contains("software"));
  }

  void filesKeepTheirTypes() {
    const QTemporaryDir folder;
    const Outcome shown = cli({"show", dataPath("i64.npy"), "--to", folder.filePath("x.npy")});
    VERIFY_HAS(shown.out.toStdString(), "x: i64 [3], from -1 to 5000000000");
    QCOMPARE(bytesIn(folder.filePath("x.npy")), bytesIn(dataPath("i64.npy")));
    VERIFY_HAS(cli({"show", dataPath("u8.npy"), "--json"}).out.toStdString(), R"("dtype": "u8")");

    const QString opaque = dataPath("e5m2_as_void.npy");
    VERIFY_HAS(cli({"show", opaque, "--dtype", "e5m2"}).out.toStdString(), "[[1.5, -2.5, -inf]");
    cli({"run", "relu", "--in", "x=" + opaque, "--dtype", "e5m2", "--out", folder.path()});
    QCOMPARE(valuesIn(folder.filePath("y.npy")), std::vector<double>({1.5, 0, 0, 4, 0.5, 6}));
    QCOMPARE(cli({"check", "relu", "--in", "x=[[1.5,0,0],[4,0.5,6]]", "--got", "y=" + opaque, "--dtype", "e5m2"})
                 .out.count("read as e5m2"),
             1);
  }

  void aViewCallsItsInputByNameOrX() {
    for (const QString view : {"b=transpose(b)", "b=transpose(x)", "b=broadcast(transpose(b), (2, 2))"}) {
      const Outcome outcome = cli({"run", "add", "--in", "a=[0]", "b=[[1,2],[3,4]]", "--view", view});
      VERIFY_HAS(outcome.out.toStdString() + outcome.error, "[[1, 3],\n [2, 4]]");
    }
    VERIFY_HAS(cli({"run", "add", "--in", "a=[[0]]", "b=[[1]]", "--view", "b=transpose(a)"}).error, "'a'");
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

  void pastALimitIsRefusedUnderAMemoryCap() {
#ifdef __SANITIZE_ADDRESS__
    QSKIP("AddressSanitizer reserves terabytes of addresses, which no cap allows");
#endif
    const std::map<QString, std::string> cases{
        {"run add --in 'a=normal(100000,1)' 'b=normal(1,100000)'", "2^28"},
        {"run matmul --in 'a=normal(100000,1)' 'b=normal(1,100000)'", "2^28"},
        {"run custom --in 'x=[1]' --formula 'y = broadcast(x, (1,1,1,1,1,1,1,1,1))'", "rank 9"},
        {"run add --in 'a=constant(16384,1)' 'b=constant(1,16384)' --dtype f64 --backend reference", "memory at hand"}};
    for (const auto& [line, cause] : cases) {
      QProcess shell;
      shell.start("sh", {"-c", "ulimit -v 4194304; exec \"$0\" " + line, ULPSCOPE_CLI});
      shell.waitForFinished(-1);
      VERIFY_HAS(shell.readAllStandardError().toStdString(), cause);
      QCOMPARE(shell.exitCode(), 2);
    }
  }

  void withoutVulkanTheRestWorks() {
    const QStringList run{"run", "softmax", "--in", "x=[1,2]"};
    const QTemporaryDir folder;
    for (const char* loader : {"libvulkan.so", "libvulkan.so.1"}) writeBytes(folder.filePath(loader), "");
    const std::map<QString, QString> noDriver{{"VK_DRIVER_FILES", "/nonexistent.json"}};
    const std::map<QString, QString> noLoader{{"LD_LIBRARY_PATH", folder.path()}};
    for (const auto& variables : {noDriver, noLoader}) {
      const Outcome refused = cli(run + QStringList{"--backend", "vulkan"}, variables);
      QCOMPARE(refused.code, 2);
      VERIFY_HAS(refused.error, "no Vulkan driver");
      QCOMPARE(cli(run, variables).code, 0);
      QVERIFY(cli({"devices"}, variables).out.contains("no Vulkan driver"));
    }
  }

  void publishedLogitsRun() {
    if (!QFile::exists(mnistPath())) QSKIP("the MNIST logits are not here");
    QVERIFY(cli({"run", "softmax", "--in", "x=" + mnistPath()}).out.startsWith("rounding"));
  }
};

QTEST_GUILESS_MAIN(CliTest)
#include "cli_test.moc"
