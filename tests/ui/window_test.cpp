#include <QAbstractItemModelTester>

#include "tests/ui/window_fixture.hpp"
#include "ui/models/cell_table.hpp"

using namespace ulp;
using namespace ulp::test;

class WindowTest : public WindowFixture {
  Q_OBJECT

 private slots:
  void opensOnALiveExperiment() {
    VERIFY_HAS(text("explanation"), "overflowed f16");
    VERIFY_HAS(text("C verdict"), "rounding");
    click("show me");
    VERIFY_HAS(text("element values"), "NaN");
    rest();
    click("step table");
    auto* steps = find<QTableWidget>("steps");
    QTRY_VERIFY(steps->isVisible() && steps->rowCount() == 2);
    QCOMPARE(steps->item(0, 0)->text(), "▶ e = exp(x)");
    openTab(0);
    auto* map = find<HeatMap>("values run");
    const Coordinates at = session_->focus().element;
    const QImage around = map->grab(QRect(map->centreOf(at[0], at[1]) - QPoint(2, 2), QSize(5, 5))).toImage();
    bool visible = false;
    for (int pixel = 0; pixel < 25; ++pixel)
      visible = visible || around.pixelColor(pixel % 5, pixel / 5) == specialColour(Special::Nan);
    QVERIFY(visible);
  }

  void attentionHasAChoiceOfCornersAndASecondOutput() {
    type("x shape", "4 x 8");
    choose("op", "attention");
    choose("causal", "top_left");
    QCOMPARE(session_->experiment().parameters.at("causal"), "top_left");
    QCOMPARE(shown("values reference").shape(), Shape({4, 8}));
    choose("values output", "lse");
    QCOMPARE(shown("values reference").shape(), Shape({4, 1}));
    openTab(2);
    settle();
    QCOMPARE(find<QComboBox>("gradient output")->currentText(), "dq");
    QCOMPARE(find<QComboBox>("gradient output")->count(), 3);
  }

  void customTakesANewInputAndOpensACall() {
    choose("op", "custom");
    type("new input", "dx");
    QTest::keyClick(find("new input"), Qt::Key_Return);
    VERIFY_HAS(text("new input fault"), "the other's gradient");
    type("new input", "gain");
    QTest::keyClick(find("new input"), Qt::Key_Return);
    settle();
    choose("gain source", "constant");
    openTab(3);
    type("recipe text", "softmax(x * gain)");
    auto* steps = find<QTableWidget>("steps");
    QTRY_COMPARE(steps->rowCount(), 1);
    click("open calls");
    QTRY_VERIFY(steps->rowCount() > 3);
    VERIFY_HAS(steps->item(steps->rowCount() - 1, 0)->text().toStdString(), "softmax: y = e /");
  }

  void allMinusInfinitySlice() {
    type("x shape", "8 x 16");
    click("values input", find<HeatMap>("values input")->centreOf(5, 3));
    VERIFY_HAS(text("element"), "[5, 3]");
    QMenu* menu = find<QToolButton>("x edge case")->menu();
    QTimer::singleShot(50, menu, [menu] {
      QTest::mouseClick(menu, Qt::LeftButton, {}, menu->actionGeometry(menu->actions()[0]).center());
    });
    click("x edge case");
    for (const QString backend : {"CPU", "Vulkan"}) {
      choose("A backend", backend);
      choose("A recipe", "shifted");
      openTab(0);
      QCOMPARE(shownRow("values run", 5).nans, 16);
      VERIFY_HAS(text("A verdict"), "convention");
      choose("A recipe", "stable");
      VERIFY_CLEAN(differenceOf(shown("values run").sliceAt({5, 0}, {1}).values(), std::vector<double>(16, 0)));
      openTab(2);
      VERIFY_CLEAN(differenceOf(shown("gradient run").sliceAt({5, 0}, {1}).values(), std::vector<double>(16, 0)));
      QVERIFY(shownRow("gradient run", 4).highest > 0);
    }
  }

  void draggingTheOffsetOverflowsNaive() {
    type("x scale value", "1");
    type("x offset value", "0");
    QCOMPARE(summarise(shown("values run")).nans, 0);
    drag("x offset", 0.9);
    VERIFY_HAS(text("explanation"), "32 of 32 slices hold NaN: e = exp(x) overflowed f16");
    VERIFY_HAS(text("B verdict"), "rounding");
    QTest::keyClick(window_.get(), Qt::Key_Z, Qt::ControlModifier);
    settle();
    QCOMPARE(summarise(shown("values run")).nans, 0);
  }

  void badEntriesAreMarkedAndThePictureStays() {
    const Tensor before = shown("values run");
    type("axis", "7");
    VERIFY_HAS(text("axis fault"), "axis 7 is out of range");
    QVERIFY(shown("values run") == before);
    type("axis", "0");
    QVERIFY(!find("axis fault")->isVisible());
    choose("mask source", "causal");
    QCOMPARE(session_->experiment().op->name, "masked_softmax");
    type("mask shape", "3");
    VERIFY_HAS(text("mask fault"), "does not broadcast");
    choose("mask source", "none");
    QFile::copy(dataPath("fortran.npy"), settings_.filePath("cut.npy"));
    QFile::resize(settings_.filePath("cut.npy"), 140);
    drop({settings_.filePath("cut.npy")});
    VERIFY_HAS(text("explanation"), "truncated");
    drop({dataPath("fortran.npy")});
    QCOMPARE(shown("values input").at(1), -2.25);
  }

  void everyShapeHasAPicture() {
    for (const QString values : {"2.5", "[1, nan, 3]", "[[]]", "[[[1, 2], [3, 4]], [[5, 6], [7, 8]]]"}) {
      QApplication::clipboard()->setText(values);
      QTest::keyClick(window_.get(), Qt::Key_V, Qt::ControlModifier);
      settle();
      for (const int tab : {1, 2, 3, 4, 6, 0}) {
        openTab(tab);
        window_->repaint();
      }
      QCOMPARE(shown("values run").rank(), values.section(' ', 0, 0).count('['));
    }
    QTest::keyClick(find("axis 0 position"), Qt::Key_Right);
    QTest::keyClick(find("values run"), Qt::Key_Down);
    VERIFY_HAS(text("element"), "[1, 1, 0]");
  }

  void everyOpShowsFromItsFileAlone() {
    click("C remove");
    type("x shape", "5 x 12");
    for (const std::string& op : Catalog::current().names()) {
      choose("op", qt(op));
      VERIFY_CLEAN(session_->fault().message);
      VERIFY_HAS(op + text("B verdict"), "rounding");
      for (const int tab : {1, 2, 3, 4, 6, 0}) {
        openTab(tab);
        window_->repaint();
      }
    }
  }

  void editingAStepAndTakingACure() {
    openTab(3);
    QTRY_VERIFY(window_->findChild<QWidget*>("cure shifted") != nullptr);
    click("cure shifted");
    QCOMPARE(session_->experiment().runs.back().listed(), "shifted");
    type("recipe text", "y = x +");
    VERIFY_HAS(text("recipe fault"), "line 1, column 8");
    type("recipe text", "y = x * 0");
    VERIFY_HAS(text("explanation"), "are wrong");
  }

  void anEdgeCaseLoadsOnAClick() {
    click("B verdict");
    openTab(4);
    auto* table = find<QTableWidget>("edge cases");
    QTRY_VERIFY(table->rowCount() > 1);
    QCOMPARE(table->item(1, 0)->text(), "NaN *\nNaN *");
    rest();
    VERIFY_HAS(text("edges title"), "The CPU and Vulkan agree");
    clickCell("edge cases", 1, 0);
    VERIFY_HAS(text("explanation"), "-inf - -inf");
  }

  void aSweepShowsWhereEachRunBreaks() {
    type("x shape", "4 8");
    openTab(5);
    choose("knob", "offset");
    QTRY_VERIFY_WITH_TIMEOUT(text("breaks").find("first wrong at offset") != std::string::npos, 30000);
    VERIFY_HAS(text("breaks"), "within its budget throughout");
  }

  void aSweepOfNaNComesToRest() {
    session_->edit("offset", [](Experiment& experiment) {
      std::get<Generator>(experiment.inputs["x"].source).offset = notANumber;
    });
    settle();
    openTab(5);
    rest();
    QVERIFY(session_->snapshot()->experiment == session_->experiment());
  }

  void viewsFollowAnOpThatIsReadAgain() {
    const auto define = [](const char* recipe) {
      addOp("mine",
            fmt::format(
                "summary = 'x'\n[[recipe]]\nname = 'stable'\nsteps = 'y = x'\n[[recipe]]\nname = '{}'\nsteps = 'y = x'",
                recipe));
    };
    define("before");
    session_->replace({"mine", session_->experiment().inputs, "-1", false, {}, {{"before"}}});
    settle();
    openTab(4);
    rest();
    define("after");
    session_->refreshOps();
    settle();
    rest();
    VERIFY_HAS(text("A fault"), "before");
    QCOMPARE(find<QTableWidget>("edge cases")->verticalHeaderItem(1)->text(), "after");
  }

  void paintingMasksACell() {
    type("x shape", "4 4");
    choose("mask source", "painted");
    click("B verdict");
    click("values input", find<HeatMap>("values input")->centreOf(2, 1));
    QCOMPARE(shown("values run").at(9), 0.0);
    VERIFY_HAS(text("element values"), "masked");
  }

  void theJacobianOfAFailedRunIsEmpty() {
    session_->edit("formula", [](Experiment& experiment) { experiment.runs[0].steps = Formula{"y = sum(x)"}; });
    settle();
    window_->workspace().showTab(Workspace::tabNames.parse("jacobian"));
    rest();
    QVERIFY(!shown("jacobian run") && shown("jacobian reference"));
  }

  void comparesCpuWithVulkanFirst() {
    openTab(1);
    VERIFY_HAS(find<QComboBox>("second")->currentText().toStdString(), "software Vulkan");
    choose("second", "reference");
    VERIFY_HAS(text("comparison figures"), "of 3,072 elements are identical");
    auto* worst = find<QTableWidget>("worst elements");
    clickCell("worst elements", 1, 0);
    VERIFY_HAS(text("element"), worst->item(1, 0)->text().toStdString());
    QTest::keyPress(window_.get(), Qt::Key_F);
    QCOMPARE(find<HeatMap>("first compared")->content().title, "reference");
  }

  void aLostDeviceIsNamedAndOpenedAnew() {
    qputenv("VULKAN_FAULT", "lost");
    type("x offset value", "1");
    qunsetenv("VULKAN_FAULT");
    VERIFY_HAS(text("B verdict"), "rounding");
    click("C verdict");
    VERIFY_HAS(text("explanation"), "device was lost");
    type("x offset value", "2");
    VERIFY_HAS(text("C verdict"), "rounding");
  }

  void publishedLogitsOpen() {
    if (!QFile::exists(mnistPath())) QSKIP("the MNIST logits are not here");
    drop({mnistPath()});
    QCOMPARE(shown("values run").shape(), Shape({2500, 10}));
    for (const char* chip : {"B verdict", "C verdict"}) VERIFY_HAS(text(chip), "rounding");
  }

  void cellGridGathersEdits() {
    CellTable cells(Tensor(DType::F32, {2, 2}, {1, 2, 3, 4}));
    const QAbstractItemModelTester tester(&cells);
    QVERIFY(!cells.setData(cells.index(1, 0), "three", Qt::EditRole));
    QVERIFY(cells.setData(cells.index(1, 0), "-Inf", Qt::EditRole));
    QVERIFY(cells.edits() == std::vector<Edit>({{Edit::Kind::Cell, {1, 0}, -infinity}}));
  }

  void aRunRoundsAndMultipliesAsChosen() {
    Experiment ones = experimentOf("matmul", {{"a", "constant(2,20001)"}, {"b", "constant(20001,2)"}});
    session_->edit("experiment", [&](Experiment& experiment) { experiment = ones; });
    settle();
    const auto result = [&] { return session_->snapshot()->runs[0].result.outputs[0].at(0); };
    click("A more");
    choose("A tensor core", "h100:e4m3");
    QCOMPARE(result(), 16384);
    choose("A tensor core", "h100:e4m3:128");
    QCOMPARE(result(), 20001);
    choose("A storage", "tf32");
    QCOMPARE(result(), 20000);
    choose("A rounding", "up");
    QCOMPARE(result(), 20016);
  }

  void theFormatsTabSetsSchemesSideBySide() {
    const Experiment start = experimentOf("relu", {{"x", "[[7, 0.1, 0, 2]]"}});
    session_->edit("experiment", [&](Experiment& experiment) { experiment = start; });
    settle();
    openTab(7);
    rest();
    QVERIFY(find("ranges")->isVisible());
    choose("formats view", "block formats");
    choose("scheme 1", "mxfp4");
    choose("scheme 2", "mxfp4:rceil");
    rest();
    VERIFY_HAS(text("scheme 1 figures"), "RMS error 13.8%");  // of 1 and 0.1, against 7, 0.1 and 2
    VERIFY_HAS(text("scheme 1 figures"), "25% clipped, 25% flushed");
    QCOMPARE(shown("scheme 1 scales").at(0), 1);
    QCOMPARE(shown("scheme 2 scales").at(0), 2);

    click("x more");
    choose("x scheme", "mxfp4");
    QCOMPARE(session_->snapshot()->runs[0].result.outputs[0].values(), std::vector<double>({6, 0, 0, 2}));
  }
};

QTEST_MAIN(WindowTest)
#include "window_test.moc"
