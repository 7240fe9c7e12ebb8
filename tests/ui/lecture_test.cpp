#include <QTextBrowser>
#include <QToolTip>

#include "tests/ui/window_fixture.hpp"
#include "ui/plots/expression_graph.hpp"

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

  void anExpandedPower() {
    plot("x^9 - 18*x^8 + 144*x^7 - 672*x^6 + 2016*x^5 - 4032*x^4 + 5376*x^3 - 4608*x^2 + 2304*x - 512", "1.7", "2.3");
    takeCure("powers of x - 2");
    VERIFY_HAS(text("B verdict"), "rounding");
    VERIFY_HAS(figure(), "(x - 2)^9");
    openTab(3);
    rest();
    auto* graph = find<ExpressionGraph>("step graph");
    QCOMPARE(graph->parts().size(), 25);  // 8 powers, 8 products and 9 sums
    const QPoint last = graph->centreOf(graph->parts().size() - 1);
    QHelpEvent hover(QEvent::ToolTip, last, graph->mapToGlobal(last));
    QApplication::sendEvent(graph, &hover);
    VERIFY_HAS(QToolTip::text().toStdString(), "It gives");
    QToolTip::hideText();
    VERIFY_HAS(exported("steps.svg"), "cancellation");
  }

  void roundingModes() {
    plot("x", "1", "1.03");
    choose("A storage", "bf16");
    click("A more");
    for (const QString mode : {"up", "down"}) {
      click("add run");
      const QString letter = runLetter(static_cast<int>(session_->experiment().runs.size()) - 1);
      type("formula", "x / 3");
      if (!find(letter + " name")->isVisible()) click(letter + " more");
      choose(letter + " rounding", mode);
      type(letter + " name", "=rounded " + mode);
    }
    VERIFY_HAS(figure(), "B: =rounded up");
    // A bf16 near 1/3 is a multiple of 1/512, and 1/3 is 170.67 of them.
    const std::string numbers = exported("modes.csv");
    VERIFY_HAS(numbers, "plot,series,x,y\n\"y\",\"true value\",1,0.3333333333333333\n");
    for (const auto& [mode, steps] : {std::pair("up", 171), {"down", 170}}) {
      const size_t first = numbers.find(fmt::format("=rounded {}", mode));
      VERIFY_HAS(numbers.substr(first, numbers.find('\n', first) - first), fmt::format(",{}", steps / 512.0));
    }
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
    VERIFY_HAS(figure(), "sequential sums");
  }

  void whyGeluDiffers() {
    choose("op", "gelu");
    for (const char* name : {"B storage", "C storage"}) choose(name, "f32");
    click("C more");
    choose("C math", "native");
    openTab(1);
    choose("first", "B: stable, f32 in f32, CPU");
    rest();
    VERIFY_HAS(text("parting"), "They part at c = erfc");
    VERIFY_HAS(text("parting"), "the device's erfc is still");
    VERIFY_HAS(figure(), "They part at");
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
    find<QMenu>("lessons")->actions()[std::ssize(lessons()) - 1]->trigger();
    settle();
    QVERIFY(find("plot values")->isVisible());
    QTest::keyClick(window_.get(), Qt::Key_PageDown);
    QTRY_VERIFY(text("lesson text").contains("Run B is the same function"));
  }
};

QTEST_MAIN(LectureTest)
#include "lecture_test.moc"
