#include <QPlainTextEdit>

#include "engine/experiment/experiment_file.hpp"
#include "tests/ui/window_fixture.hpp"
#include "ui/plots/hunt_map.hpp"

using namespace ulp;
using namespace ulp::test;

/// The user's own shaders and commands in the window.
class OwnCodeTest : public WindowFixture {
  Q_OBJECT

  static QByteArray example() { return bytesIn(ULPSCOPE_SOURCE_DIR "/examples/softmax.comp"); }

  /// Its draft needs only saving.
  void dropShader(const QString& path) {
    writeBytes(path, example());
    onDialog([](QWidget* dialog) { press(dialog, QDialogButtonBox::Ok); });
    drop({path});
    QTRY_COMPARE(session_->experiment().runs.size(), 4);
    settle();
  }

 private slots:
  void aDroppedShaderIsDraftedRunAndWatched() {
    const QString path = settings_.filePath("mine.comp");
    dropShader(path);
    VERIFY_HAS(bytesIn(settings_.filePath("mine.toml")).toStdString(), "u32: columns");
    VERIFY_HAS(text("A verdict"), "rounding");
    VERIFY_HAS(text("A files"), "mine.toml");
    session_->history().setClean();
    writeBytes(path, example().replace("/ total", "/ totl"));
    QTRY_VERIFY_WITH_TIMEOUT(text("explanation").contains("mine.comp:32: 'totl'"), 20000);
    writeBytes(path, example().replace("/ total", "/ (total + 1)"));
    QTRY_VERIFY_WITH_TIMEOUT(text("A verdict").contains("wrong"), 20000);
    QVERIFY(session_->history().isClean());
  }

  void aCancelledDraftWritesNothing() {
    writeBytes(settings_.filePath("other.comp"), example());
    bool wasAsked = false;
    onDialog([&](QWidget* dialog) {
      wasAsked = dialog->findChild<QPlainTextEdit*>()->toPlainText().contains("bindings");
      press(dialog, QDialogButtonBox::Cancel);
    });
    drop({settings_.filePath("other.comp")});
    QTRY_VERIFY(wasAsked);
    QVERIFY(!QFile::exists(settings_.filePath("other.toml")));
    QCOMPARE(session_->experiment().runs.size(), 3);
  }

  void aHuntsFailureIsLoadedByAClick() {
    dropShader(settings_.filePath("hunted.comp"));
    shortcut(Qt::Key_9);
    QTRY_VERIFY_WITH_TIMEOUT(find<QTableWidget>("failures")->rowCount() > 0, 60000);
    rest();
    const HuntMap::Cells& cells = find<HuntMap>("hunt map")->cells();
    QVERIFY(cells.at({6, 0}).tried > 0 && cells.at({6, 2}).failed > 0 && cells.at({9, 0}).failed == 0);
    clickCell("failures", 0, 0);
    VERIFY_HAS(text("A verdict"), "wrong");
    VERIFY_HAS(text("explanation"), "a maximum that starts at 0");
    QCOMPARE(session_->snapshot()->shape, Shape({1, 1}));
  }

  void openingRunsNoCodeUntilTheUserAgrees() {
    const QString trace = settings_.filePath("ran");
    const QString path = settings_.filePath("command.ulpscope");
    const std::string line = fmt::format(R"(touch {}; cp "$1/x.npy" "$1/y.npy"; true)", trace.toStdString());
    saveExperiment(path.toStdString(),
                   experimentOf("relu", {{"x", "[1,2]"}}, {{.subject = Foreign{Foreign::Command{line}}}}));
    drop({path});
    QTRY_VERIFY(text("explanation").contains("until you agree"));
    VERIFY_HAS(text("explanation"), line);
    for (int tab = 0; tab < find<QTabWidget>("tabs")->count(); ++tab) {
      openTab(tab);
      rest();
    }
    QVERIFY(!QFile::exists(trace));
    openTab(0);
    click("agree");
    QTRY_VERIFY(text("A verdict").contains("rounding"));
    QVERIFY(QFile::exists(trace) && !find("agree")->isVisible() && session_->history().isClean());
  }
};

QTEST_MAIN(OwnCodeTest)
#include "own_code_test.moc"
