#include <QPlainTextEdit>
#include <cmath>

#include "tests/ui/window_fixture.hpp"

using namespace ulp;
using namespace ulp::test;

/// What a lecturer, an ML engineer and a kernel engineer must each get done in a minute.
class MinutesTest : public WindowFixture {
  Q_OBJECT

  /// Softmax of each row, whose sum leaves out the last `dropped` terms.
  static Tensor kernelOutput(const Tensor& x, int64_t dropped) {
    const int64_t width = x.shape()[1];
    Tensor y(DType::F32, x.shape());
    for (int64_t start = 0; start < x.size(); start += width) {
      double total = 0;
      for (int64_t column = 0; column < width - dropped; ++column) total += std::exp(x.at(start + column));
      for (int64_t column = 0; column < width; ++column) y.set(start + column, std::exp(x.at(start + column)) / total);
    }
    return y;
  }

 private slots:
  void theLecturer() {
    type("x shape", "6 x 10");
    type("x scale value", "1");
    type("x offset value", "0");
    QCOMPARE(summarise(shown("values run")).nans, 0);
    drag("x offset", 0.85);
    VERIFY_HAS(text("explanation"), "> 11.09");
    VERIFY_HAS(text("B verdict"), "rounding");

    click("values run", find<HeatMap>("values run")->centreOf(2, 3));
    QCOMPARE(find("bits")->accessibleDescription().mid(2, 5), "11111");
    choose("mask source", "painted");
    click("B verdict");
    auto* map = find<HeatMap>("values input");
    QTest::mousePress(map, Qt::LeftButton, {}, map->centreOf(4, 0));
    QTest::mouseMove(map, map->centreOf(4, 9));
    QTest::mouseRelease(map, Qt::LeftButton, {}, map->centreOf(4, 9));
    settle();
    QCOMPARE(shownRow("values run", 4).highest, 0.0);

    openTab(4);
    rest();
    auto* libraries = find<QTableWidget>("edge cases");
    QCOMPARE(libraries->verticalHeaderItem(4)->text(), "pytorch");
    QCOMPARE(libraries->item(4, 1)->text(), "NaN *\n0");
    QCOMPARE(libraries->verticalHeaderItem(5)->text(), "jax");
    QCOMPARE(libraries->item(5, 0)->text(), "NaN *\nNaN *");
    QCOMPARE(libraries->item(5, 1)->text(), "0\n0");

    openTab(0);
    for (const auto& [name, start] :
         {std::pair("figure.png", "\x89PNG"), {"figure.svg", "<?xml"}, {"figure.pdf", "%PDF"}}) {
      QVERIFY(exported(name).starts_with(start));
    }
    for (const char* label : {"axis 1", "ULP off", "reference", "B: stable, f16 in f32, CPU"})
      QVERIFY2(bytesIn(settings_.filePath("figure.svg")).contains(label), label);
    QVERIFY(!bytesIn(settings_.filePath("figure.svg")).contains(">-inf<"));
    shortcut(Qt::Key_C, Qt::ShiftModifier);
    QCOMPARE(QApplication::clipboard()->image().width(), 2 * find<QTabWidget>("tabs")->currentWidget()->width());
    QCOMPARE(QImage(settings_.filePath("figure.png")).size(), QSize(2560, 1440));
  }

  void theMlEngineer() {
    const Shape shape{2, 12, 8};
    const Tensor q = normalTensor(shape, DType::F16, 1, 0.5);
    const Tensor k = normalTensor(shape, DType::F16, 2, 0.5);
    q.set(ravel({1, 7, 3}, shape), 300);
    k.set(ravel({1, 2, 3}, shape), 280);
    drop({saved("q.npy", q), saved("key.npy", k), saved("v.npy", normalTensor(shape, DType::F16, 3)),
          saved("attn_mask.npy", generate({Pattern::Causal}, {12, 12}, DType::Bool))});
    QCOMPARE(session_->experiment().op->name, "attention");
    VERIFY_HAS(text("explanation"), "r = q @ transpose(k) overflowed f16 at [1, 7, 2]");
    VERIFY_HAS(text("explanation"), "q[1, 7, 3] = 300 times k[1, 2, 3] = 280");
    VERIFY_HAS(text("element"), "[1, 7, ");

    click("show me");
    rest();
    auto* steps = find<QTableWidget>("steps");
    QCOMPARE(steps->item(steps->currentRow(), 0)->text(), "▶ r = q @ transpose(k)");
    click("glsl");
    rest();
    QVERIFY(find<QPlainTextEdit>("shader")->toPlainText().contains("expOf("));
    click("cure additive");
    VERIFY_HAS(text("D verdict"), "imprecise");

    openTab(2);
    choose("gradient output", "dk");
    QVERIFY(summarise(shown("gradient run")).nans > 0);
    VERIFY_HAS(text("gradient verdicts"), "wrong");
    click("D verdict");
    QCOMPARE(summarise(shown("gradient run")).nans, 0);
    click("B verdict");
    choose("gradient view", "Jacobian and finite differences");
    rest();
    QCOMPARE(shown("jacobian run").shape(), Shape({8, 8}));
    VERIFY_HAS(text("finite differences"), "settle at");
    VERIFY_HAS(text("sensitivity"), " ULP");
  }

  void theKernelEngineer() {
    const Tensor x = normalTensor({16, 100}, DType::F32, 4, 1);
    drop({saved("input.npy", x), saved("kernel_output.npy", kernelOutput(x, 4))});
    VERIFY_HAS(text("A verdict"), "wrong");
    VERIFY_HAS(text("explanation"), "It matches \"dropped tail\"");
    QVERIFY(find("closeness")->isVisible());
    VERIFY_HAS(text("closeness"), "would fail");
    QCOMPARE(find<QComboBox>("error axis")->count(), 2);
    clickCell("matches", 0, 0);
    VERIFY_HAS(text("E verdict"), "wrong");

    onFileDialog(settings_.filePath("report"));
    click("reproducer");
    rest();
    QCOMPARE(valuesIn(settings_.filePath("report/x.npy")).size(), 100);

    // A file that is cut short is named, and the picture stays until it is whole again.
    QFile::resize(settings_.filePath("kernel_output.npy"), 200);
    QTRY_VERIFY(text("explanation").find("truncated") != std::string::npos);
    QFile::remove(settings_.filePath("kernel_output.npy"));
    saved("kernel_output.npy", kernelOutput(x, 0));
    QTRY_VERIFY(text("A verdict").find("rounding") != std::string::npos);
    VERIFY_HAS(text("closeness"), "would pass");
    writeBytes(settings_.filePath("kernel_output.npy"),
               bytesIn(saved("zeros.npy", generate({.scale = 0}, x.shape(), DType::F32))));
    QTRY_VERIFY(text("explanation").find("Your y is all zeros") != std::string::npos);
    for (int tab = 0; tab < 7; ++tab) {
      openTab(tab);
      window_->repaint();
    }
  }

  /// NumPy has no bf16, so such results are widened to be saved.
  void aWidenedResultHasOneErrorEverywhere() {
    drop({saved("input.npy", Tensor(DType::F32, {1, 3}, {2, 1, 0.5})),
          saved("kernel_output.npy", Tensor(DType::F32, {1, 3}, {0.62890625, 0.2314453125, 0.140625}))});
    VERIFY_HAS(text("A verdict"), "wrong");
    choose("A storage", "bf16");
    // The last true value is 0.1402444, and an ULP there is 1/1024.
    VERIFY_HAS(text("explanation"), "0.39 ULP");
    click("show me");
    VERIFY_HAS(text("element values"), "0.39 ULP");
  }

  void aLessonInLargeType() {
    find<QMenu>("lessons")->actions()[0]->trigger();
    settle();
    VERIFY_HAS(text("lesson ask"), "offset");
    const int usual = find("lesson text")->fontMetrics().height();
    shortcut(Qt::Key_L);
    QVERIFY(find("lesson text")->fontMetrics().height() > usual * 1.2);
    click("lesson next");
    VERIFY_HAS(text("explanation"), "overflowed f16");
    QTRY_VERIFY(find("step graph")->isVisible());
    click("lesson close");
    QVERIFY(!find("lesson text")->isVisible());
  }

  void aFormulaOfOnesOwn() {
    choose("op", "custom");
    click("B verdict");
    openTab(3);
    type("recipe text", "y = 1 +");
    VERIFY_HAS(text("recipe fault"), "line 1, column 8");
    type("recipe text", "y = sum(x * x)");
    VERIFY_HAS(text("B verdict"), "rounding");
    for (const int tab : {1, 2, 6, 0}) {
      openTab(tab);
      window_->repaint();
    }
    QCOMPARE(shown("values run").shape(), Shape({32, 1}));
  }

  void theReportCard() {
    shortcut(Qt::Key_G);
    rest();
    QCOMPARE(find<QTableWidget>("accuracies")->item(0, 0)->text(), "exp");
    VERIFY_HAS(find<QComboBox>("device")->currentText().toStdString(), "(software)");
  }
};

QTEST_MAIN(MinutesTest)
#include "minutes_test.moc"
