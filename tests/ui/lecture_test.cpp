#include <QTextBrowser>

#include "tests/ui/window_fixture.hpp"

using namespace ulp;
using namespace ulp::test;

/// What a lecturer would show, each from the starting window to a figure.
class LectureTest : public WindowFixture {
  Q_OBJECT

  void keepOneRunInF32() {
    click("C remove");
    click("B remove");
    choose("A recipe", "stable");
    choose("A storage", "f32");
    choose("A compute", "f32");
  }

  void plot(const QString& formula, const QString& from, const QString& to) {
    keepOneRunInF32();
    type("formula", formula);
    type("plot to", to);
    type("plot from", from);
    rest();
  }

  std::string figure() { return exported(QString(QTest::currentTestFunction()) + ".svg"); }

  void takeCure(const QString& name) {
    click("plot as input");
    VERIFY_HAS(text("A verdict"), "wrong");
    openTab(3);
    QTRY_VERIFY_WITH_TIMEOUT(window_->findChild<QWidget*>("cure " + name) != nullptr, 20000);
    click("cure " + name);
    openTab(0);
  }

 private slots:
  void oneMinusCosine() {
    plot("(1 - cos(x)) / x^2", "-0.002", "0.002");
    VERIFY_HAS(text("plot findings"), "0 in place of 0.5");
    takeCure("the half angle");
    VERIFY_HAS(text("B verdict"), "rounding");
    const std::string svg = figure();
    for (const char* label : {"(1 - cos(x)) / x^2", "2 * sin(x / 2)^2 / x^2", "error in ULP"}) VERIFY_HAS(svg, label);
    type("formula", "x / 3");
    QCOMPARE(session_->experiment().runs.size(), 1);
  }

  void aDifferenceOfRoots() {
    plot("sqrt(x + 1) - sqrt(x)", "1", "1e12");
    choose("plot axis", "log");
    choose("plot error", "correct digits");
    takeCure("the conjugate");
    VERIFY_HAS(figure(), "correct digits");
  }

  void theQuadraticFormula() {
    plot("(-x + sqrt(x^2 - 4)) / 2", "10", "20000");
    takeCure("the conjugate");
    VERIFY_HAS(figure(), "-4 / (x + sqrt(x^2 - 4))");
  }

  void theWheelAndADragMoveThePlot() {
    plot("x^3 - 6*x^2 + 12*x - 8", "1", "3");
    QWidget* chart = find("plot values");
    const auto end = [&](const char* name) { return std::stod(text(name)); };
    QWheelEvent notches(chart->rect().center(), {}, {}, {0, 1200}, {}, {}, Qt::NoScrollPhase, false);
    QApplication::sendEvent(chart, &notches);
    QVERIFY(end("plot to") - end("plot from") < 0.1 && std::abs(end("plot from") - 2) < 0.2);
    const double before = end("plot from");
    drag("plot values", 0.2);
    QVERIFY(end("plot from") > before);
    type("plot to", "-5");
    VERIFY_HAS(text("plot fault"), "above its start");
  }

  void aStallingSumBesideKahans() {
    keepOneRunInF32();
    choose("op", "sum");
    const Experiment ones = experimentOf("sum", {{"x", "constant(1000)"}}, {{.arithmetic = {DType::F32, DType::BF16}}});
    session_->edit("input", [&](Experiment& experiment) { experiment = ones; });
    click("A more");
    choose("A summation order", "sequential");
    click("add run");
    click("B more");
    choose("B summation order", "kahan");
    rest();
    VERIFY_HAS(text("running findings"), "sequential sums, CPU  ends at 256");
    VERIFY_HAS(text("running findings"), "kahan sums, CPU  ends at 1000");
    QVERIFY(!find("values run")->isVisible());
    VERIFY_HAS(figure(), "sum so far");
  }

  void whyTheGpuDiffers() {
    choose("op", "layer_norm");
    for (const char* name : {"B storage", "C storage"}) choose(name, "f32");
    openTab(1);
    choose("first", "B: stable, f32 in f32, CPU");
    rest();
    VERIFY_HAS(text("parting"), "With sequential sums, all are identical");
  }

  void theManualOpensAndPanelsHide() {
    shortcut(Qt::Key_B);
    QVERIFY(!find("op")->isVisible());
    shortcut(Qt::Key_B);
    QVERIFY(find("op")->isVisible());
    QTest::keyClick(window_.get(), Qt::Key_F1);
    QVERIFY(find<QTextBrowser>("manual page")->toPlainText().startsWith("The window"));
    QTest::keyClick(find("manual contents"), Qt::Key_Down);
    QVERIFY(find<QTextBrowser>("manual page")->toPlainText().startsWith("Errors and verdicts"));
  }

  void pageDownTurnsALessonsPage() {
    find<QMenu>("lessons")->actions().last()->trigger();
    settle();
    QVERIFY(find("plot values")->isVisible());
    QTest::keyClick(window_.get(), Qt::Key_PageDown);
    QTRY_VERIFY(text("lesson text").contains("Run B is the same function"));
  }
};

QTEST_MAIN(LectureTest)
#include "lecture_test.moc"
