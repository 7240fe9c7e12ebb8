#include <QDir>
#include <QProcess>
#include <QRegularExpression>
#include <QTemporaryDir>

#include "tests/support/support.hpp"

using namespace ulp;
using namespace ulp::test;

namespace {

const QDir root(ULPSCOPE_SOURCE_DIR);

/// The window draws a figure in place of opening. `expected` is the start of the output, with ... for any gap.
std::string checkCommand(QString command, const QString& expected, const QString& folder) {
  command.replace("./dev run", "ulpscope").remove("build/bin/");
  if (!command.startsWith("ulpscope-cli") && !command.contains("--figure")) command += " --figure window.png";
  QProcess shell;
  shell.setWorkingDirectory(folder);
  shell.start("sh", {"-c", "PATH=\"$0:$PATH\"; " + command, ULPSCOPE_BIN});
  shell.waitForFinished(-1);
  const QString output = shell.readAllStandardOutput();
  const QRegularExpression pattern("^" + QRegularExpression::escape(expected).replace(R"(\.\.\.)", ".*"));
  const int code = (command.contains(" check ") || command.contains(" hunt ")) && expected.startsWith("wrong") ? 1 : 0;
  return shell.exitCode() == code && pattern.match(output).hasMatch()
             ? ""
             : (command + "\n" + output + shell.readAllStandardError()).toStdString();
}

}  // namespace

class ManualTest : public QObject {
  Q_OBJECT

 private slots:
  void everyCommandRuns() {
    const QRegularExpression example(
        R"(^    (?:\$ )?((?:build/bin/)?ulpscope(?!\.).*?|\./dev run.*?)(?: +#.*)?$(?:\n    (?![$.]|ulpscope)(.*))?)",
        QRegularExpression::MultilineOption);
    int count = 0;
    for (const QFileInfo& page :
         QDir(root.filePath("docs")).entryInfoList({"*.md"}) + root.entryInfoList({"README.md"})) {
      const QTemporaryDir folder;
      QFile::link(root.filePath("examples"), folder.filePath("examples"));
      for (const auto& match : example.globalMatch(QString(bytesIn(page.filePath())))) {
        VERIFY_CLEAN(checkCommand(match.captured(1), match.captured(2), folder.path()));
        ++count;
      }
    }
    QVERIFY(count > 20);
  }

  void theExampleOpFileWorks() {
    addOp("softmin",
          QString(bytesIn(root.filePath("docs/recipes.md"))).section("```toml", 1).section("```", 0, 0).toStdString());
    QCOMPARE(resultOf(experimentOf("softmin", {{"x", "[inf, 3]"}})).outputs[0].values(), std::vector<double>({0, 1}));
  }
};

QTEST_GUILESS_MAIN(ManualTest)
#include "manual_test.moc"
