#include <QAbstractItemModelTester>
#include <QAbstractItemView>
#include <QApplication>
#include <QClipboard>
#include <QDropEvent>
#include <QMenu>
#include <QMimeData>
#include <QSettings>
#include <QTabBar>
#include <QTableWidget>
#include <QTemporaryDir>
#include <QTimer>

#include "tests/support/support.hpp"
#include "ui/models/cell_table.hpp"
#include "ui/models/edits.hpp"
#include "ui/plots/heat_map.hpp"
#include "ui/plots/theme.hpp"
#include "ui/views/controls.hpp"
#include "ui/views/main_window.hpp"

using namespace ulp;
using namespace ulp::test;
using namespace ulp::ui;

class WindowTest : public QObject {
  Q_OBJECT

  template <class Widget = QWidget>
  Widget* find(const QString& name) {
    QCoreApplication::sendPostedEvents(nullptr, QEvent::DeferredDelete);
    auto* widget = window_->findChild<Widget*>(name);
    if (widget == nullptr) throw Error("the window has no '{}'", name.toStdString());
    return widget;
  }

  void settle() {
    QVERIFY(QTest::qWaitFor([&] { return !session_->busy(); }, 60000));
    QCoreApplication::processEvents();
  }

  void click(const QString& name, QPoint at = {}) {
    QTest::mouseClick(find(name), Qt::LeftButton, {}, at);
    settle();
  }

  void choose(const QString& name, const QString& item) {
    auto* box = find<QComboBox>(name);
    QTest::mouseClick(box, Qt::LeftButton);
    QTest::keyClick(box->view(), Qt::Key_Home);
    for (int line = 0; line < box->findText(item); ++line) QTest::keyClick(box->view(), Qt::Key_Down);
    QTest::keyClick(box->view(), Qt::Key_Return);
    settle();
  }

  void type(const QString& name, const QString& text) {
    QTest::keyClick(find(name), Qt::Key_A, Qt::ControlModifier);
    QTest::keyClicks(find(name), text);
    settle();
  }

  void openTab(int index) {
    QTabBar* bar = find<QTabWidget>("tabs")->tabBar();
    QTest::mouseClick(bar, Qt::LeftButton, {}, bar->tabRect(index).center());
  }

  void drop(const QString& path) {
    QMimeData data;
    data.setUrls({QUrl::fromLocalFile(path)});
    QDragEnterEvent entering({5, 5}, Qt::CopyAction, &data, Qt::LeftButton, {});
    QDropEvent dropping({5, 5}, Qt::CopyAction, &data, Qt::LeftButton, {});
    QCoreApplication::sendEvent(window_.get(), &entering);
    QCoreApplication::sendEvent(window_.get(), &dropping);
    settle();
  }

  std::string text(const QString& name) { return find(name)->property("text").toString().toStdString(); }
  Tensor shown(const QString& map) { return find<HeatMap>(map)->content().tensor; }
  Summary shownRow(const QString& map, int64_t line) { return summarise(sliceAt(shown(map), {line, 0}, {1})); }

  QTemporaryDir settings_;
  std::unique_ptr<Session> session_;
  std::unique_ptr<MainWindow> window_;

 private slots:
  void initTestCase() {
    QSettings::setPath(QSettings::NativeFormat, QSettings::UserScope, settings_.path());
    applyTheme(false);
  }

  void init() {
    session_ = std::make_unique<Session>(startingExperiment());
    window_ = std::make_unique<MainWindow>(*session_);
    window_->show();
    QVERIFY(QTest::qWaitForWindowActive(window_.get()));
    settle();
  }

  void cleanup() {
    window_.reset();
    session_.reset();
    VERIFY_CLEAN(joined(takeValidationMessages(), "\n"));
  }

  void opensOnALiveExperiment() {
    VERIFY_HAS(text("explanation"), "overflowed f16");
    VERIFY_HAS(text("C verdict"), "rounding");
    click("show me");
    VERIFY_HAS(text("element values"), "NaN");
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
      VERIFY_CLEAN(differenceOf(sliceAt(shown("values run"), {5, 0}, {1}).values(), std::vector<double>(16, 0)));
      openTab(2);
      VERIFY_CLEAN(differenceOf(sliceAt(shown("gradient run"), {5, 0}, {1}).values(), std::vector<double>(16, 0)));
      QVERIFY(shownRow("gradient run", 4).highest > 0);
    }
  }

  void draggingTheOffsetOverflowsNaive() {
    type("x scale value", "1");
    type("x offset value", "0");
    QCOMPARE(summarise(shown("values run")).nans, 0);
    QWidget* slider = find("x offset");
    const QPoint far(slider->width() * 9 / 10, slider->height() / 2);
    QTest::mousePress(slider, Qt::LeftButton, {}, slider->rect().center());
    QTest::mouseMove(slider, far);
    QTest::mouseRelease(slider, Qt::LeftButton, {}, far);
    settle();
    VERIFY_HAS(text("explanation"), "32 of 32 slices hold NaN: `e = exp(x)` overflowed f16");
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
    QCOMPARE(session_->experiment().op, "masked_softmax");
    type("mask shape", "3");
    VERIFY_HAS(text("mask fault"), "does not broadcast");
    choose("mask source", "none");
    QFile::copy(dataPath("fortran.npy"), settings_.filePath("cut.npy"));
    QFile::resize(settings_.filePath("cut.npy"), 140);
    drop(settings_.filePath("cut.npy"));
    VERIFY_HAS(text("explanation"), "truncated");
    drop(dataPath("fortran.npy"));
    QCOMPARE(shown("values input").at(1), -2.25);
  }

  void everyShapeHasAPicture() {
    for (const QString values : {"2.5", "[1, nan, 3]", "[[]]", "[[[1, 2], [3, 4]], [[5, 6], [7, 8]]]"}) {
      QApplication::clipboard()->setText(values);
      QTest::keyClick(window_.get(), Qt::Key_V, Qt::ControlModifier);
      settle();
      for (const int tab : {1, 2, 3, 4, 0}) {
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
    for (const std::string& op : opNames()) {
      choose("op", qt(op));
      VERIFY_CLEAN(session_->fault().message);
      VERIFY_HAS(op + text("B verdict"), "rounding");
      for (const int tab : {1, 2, 3, 4, 0}) {
        openTab(tab);
        window_->repaint();
      }
    }
  }

  void editingAStepAndTakingACure() {
    openTab(3);
    QTRY_VERIFY(window_->findChild<QWidget*>("cure shifted") != nullptr);
    click("cure shifted");
    QCOMPARE(session_->experiment().runs.back().recipe, "shifted");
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
    QTest::mouseClick(table->viewport(), Qt::LeftButton, {}, table->visualItemRect(table->item(1, 0)).center());
    settle();
    VERIFY_HAS(text("explanation"), "-inf - -inf");
  }

  void aSweepShowsWhereEachRunBreaks() {
    type("x shape", "4 8");
    openTab(5);
    choose("knob", "offset");
    QTRY_VERIFY_WITH_TIMEOUT(text("breaks").find("first wrong at offset") != std::string::npos, 30000);
    VERIFY_HAS(text("breaks"), "within its budget throughout");
  }

  void paintingMasksACell() {
    type("x shape", "4 4");
    choose("mask source", "painted");
    click("B verdict");
    click("values input", find<HeatMap>("values input")->centreOf(2, 1));
    QCOMPARE(shown("values run").at(9), 0.0);
    VERIFY_HAS(text("element values"), "masked");
  }

  void comparesCpuWithVulkanFirst() {
    openTab(1);
    VERIFY_HAS(find<QComboBox>("second")->currentText().toStdString(), "software Vulkan");
    choose("second", "reference");
    VERIFY_HAS(text("comparison figures"), "of 3,072 elements are identical");
    auto* worst = find<QTableWidget>("worst elements");
    QTest::mouseClick(worst->viewport(), Qt::LeftButton, {}, worst->visualItemRect(worst->item(1, 0)).center());
    VERIFY_HAS(text("element"), worst->item(1, 0)->text().toStdString());
    QTest::keyPress(window_.get(), Qt::Key_F);
    QCOMPARE(find<HeatMap>("first compared")->content().title, "reference");
  }

  void publishedLogitsOpen() {
    if (!QFile::exists(mnistPath())) QSKIP("the MNIST logits are not here");
    drop(mnistPath());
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
};

QTEST_MAIN(WindowTest)
#include "window_test.moc"
