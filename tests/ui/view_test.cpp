#include <QMenu>
#include <QPlainTextEdit>
#include <QScopeGuard>

#include "engine/experiment/experiment_file.hpp"
#include "tests/ui/window_fixture.hpp"
#include "ui/models/course.hpp"
#include "ui/plots/chart.hpp"

using namespace ulp;
using namespace ulp::test;

/// What is on screen, how it is chosen, and how it is kept.
class ViewTest : public WindowFixture {
  Q_OBJECT

  QImage picture(const QString& name) {
    rest();
    return find(name)->grab().toImage();
  }

 private slots:
  void opsAreFoundByTyping() {
    type("op", "max");
    QTest::keyClick(QApplication::activePopupWidget(), Qt::Key_Return);
    QCOMPARE(session_->experiment().op->name, "max");
    type("op", "biased var");
    QTest::keyClick(QApplication::activePopupWidget(), Qt::Key_Return);
    QVERIFY(session_->experiment().op->summary.contains("biased var"));
    const auto* ops = find<QComboBox>("op");
    QCOMPARE(ops->currentText(), qt(session_->experiment().op->name));
    QCOMPARE(ops->itemText(ops->findText("batch_norm") - 1), "NORMALISATION");
  }

  void theOpsAxisIsOnScreen() {
    type("x shape", "5 x 6 x 7");
    type("axis", "0");
    QCOMPARE(find<QComboBox>("row axis")->currentText(), "axis 0");
  }

  void attentionShowsItsWeights() {
    type("x shape", "2 x 6 x 4");
    choose("op", "attention");
    choose("causal", "top_left");
    click("B verdict");
    click("values input", find<HeatMap>("values input")->centreOf(0, 0));
    rest();
    QCOMPARE(find<HeatMap>("picture 2")->content().title, "B: weights");
    QCOMPARE(shown("picture 2").sliceAt({0, 0}, {1}).values(), std::vector<double>({1, 0, 0, 0, 0, 0}));
    click("picture 1", find<HeatMap>("picture 1")->centreOf(4, 1));
    QCOMPARE(session_->focus().element[1], 4);
  }

  void anotherRunDoesNotRecolourTheReference() {
    const QImage before = picture("values reference");
    openTab(3);
    type("recipe text", "y = 50 * softmax(x)");
    openTab(0);
    QCOMPARE(picture("values reference"), before);
    const QImage run = picture("values run");
    QCOMPARE(run.pixelColor(find<HeatMap>("values run")->centreOf(5, 87)), QColor(0xff2a1f));

    click("more colours");
    type("colours to", "40");
    QVERIFY(picture("values reference") != before);
    type("colours from", "50");
    VERIFY_HAS(text("colours fault"), "above its start");
    QTest::keyClick(find("exposure"), Qt::Key_Right);
    QCOMPARE(session_->focus().exposure, 1);
  }

  void theViewIsSavedWithTheExperiment() {
    type("formula", "log(1 + x) / x");
    type("plot to", "1e-3");
    type("plot from", "1e-9");
    choose("plot axis", "log");
    shortcut(Qt::Key_L);
    const auto usualType = qScopeGuard([] { QSettings().remove("largeType"); });
    QCOMPARE(std::stod(text("plot from")), 1e-9);
    click("A more");
    type("A name", "by the book");
    openTab(1);
    choose("metric", "relative");
    QTest::keyClick(find("difference"), Qt::Key_Plus);
    const Focus focus = session_->focus();
    QVERIFY(focus.zoom != Focus().zoom);
    onFileDialog(settings_.filePath("kept.ulpscope"));
    shortcut(Qt::Key_S);
    shortcut(Qt::Key_N);
    openTab(0);

    drop({settings_.filePath("kept.ulpscope")});
    QCOMPARE(find<QTabWidget>("tabs")->currentIndex(), 1);
    QCOMPARE(find<QComboBox>("metric")->currentText(), "relative");
    QCOMPARE(session_->focus(), focus);
    QCOMPARE(session_->experiment().runs[0].name, "by the book");
    openTab(0);
    QCOMPARE(find<QComboBox>("plot axis")->currentText(), "log");
    QCOMPARE(std::stod(text("plot to")), 1e-3);
  }

  void aViewThatDoesNotFitIsMended() {
    saveExperiment(
        settings_.filePath("odd.ulpscope").toStdString(), startingExperiment(),
        R"({"tab": "later", "run": 9, "output": 9, "element": [-4, 900, 2], "row_axis": 7, "zoom": [5, 5, 0, 0]})");
    drop({settings_.filePath("odd.ulpscope")});
    window_->repaint();
    QCOMPARE(session_->focus().element, Coordinates({31, 2}));
    QCOMPARE(session_->focus().rowAxis, 0);
    QCOMPARE(session_->focus().run, 2);
  }

  void aLecturerSavesHerOwnLesson() {
    const auto addPage = [&](const QString& words) {
      onDialog([=](QWidget* dialog) {
        dialog->findChild<QComboBox*>("lesson name")->setCurrentText("a/b");
        QTest::keyClicks(dialog->findChild<QWidget*>("page text"), words);
        press(dialog, QDialogButtonBox::Save);
        VERIFY_HAS(dialog->findChild<QLabel*>("page fault")->text().toStdString(), "names its folder");
        dialog->findChild<QComboBox*>("lesson name")->setCurrentText("Week 3");
        press(dialog, QDialogButtonBox::Save);
      });
      shortcut(Qt::Key_L, Qt::ShiftModifier);
    };
    openTab(3);
    addPage("See <b>exp</b> overflow.");
    choose("op", "sum");
    openTab(0);
    addPage("Now a sum.");
    session_->history().setClean();

    auto* menu = find<QMenu>("lessons");
    emit menu->aboutToShow();
    QAction* own = menu->actions()[std::ssize(lessons()) + 1];
    QCOMPARE(own->text(), "Week 3");
    own->trigger();
    settle();
    QCOMPARE(text("lesson text"), "See <b>exp</b> overflow.");
    QCOMPARE(find<QLabel>("lesson text")->textFormat(), Qt::PlainText);
    QCOMPARE(find<QTabWidget>("tabs")->currentIndex(), 3);
    QCOMPARE(session_->experiment(), startingExperiment());
    click("lesson next");
    QCOMPARE(session_->experiment().op->name, "sum");
    QCOMPARE(text("lesson next"), "Finish");
  }

  void escapeStopsASweep() {
    type("x shape", "1024 x 2048");
    openTab(5);
    QTRY_VERIFY(find("cancel")->isVisible() && text("doing") == "Sweeping");
    window_->windowHandle()->requestActivate();
    QTest::keyClick(window_.get(), Qt::Key_Escape);
    QTRY_COMPARE(text("breaks"), "Stopped");
    QVERIFY(!find("cancel")->isVisible());
    QVERIFY(session_->fault().message.empty());
  }

  void aSingleNumberIsPrintedAndNotMapped() {
    session_->replace(experimentOf("mul", {{"a", "[1.5]"}, {"b", "[5]"}}));
    settle();
    VERIFY_HAS(text("values readout"), ">7.5<");
    QVERIFY(find("values readout")->isVisible() && !find("values run")->isVisible());
  }

  void aSweepMarksNanAsNan() {
    openTab(5);
    rest();
    QCOMPARE(find<Chart>("sweep")->specials(), std::set{Special::Nan});
  }

  void aFigureTakesItsSizeTitleAndLegend() {
    const QImage before = picture("tabs");
    const std::string svg = exported("column.svg", [&] {
      choose("figure page", "paper's column, 3.5 in");
      type("figure title", "Figure <1>");
      click("figure legend");
    });
    VERIFY_HAS(svg, "width=\"88.9mm\" height=\"76.2mm\"");
    VERIFY_HAS(svg, "Figure &lt;1&gt;");
    QVERIFY(!svg.contains("true value"));
    QCOMPARE(picture("tabs"), before);
  }
};

QTEST_MAIN(ViewTest)
#include "view_test.moc"
