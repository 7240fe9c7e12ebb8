#pragma once

#include <QAbstractItemView>
#include <QApplication>
#include <QClipboard>
#include <QDialogButtonBox>
#include <QDropEvent>
#include <QMenu>
#include <QMimeData>
#include <QPushButton>
#include <QSettings>
#include <QStandardPaths>
#include <QTabBar>
#include <QTableWidget>
#include <QTemporaryDir>
#include <QTimer>
#include <QWindow>

#include "engine/io/tensor_file.hpp"
#include "tests/support/support.hpp"
#include "ui/models/edits.hpp"
#include "ui/plots/heat_map.hpp"
#include "ui/plots/theme.hpp"
#include "ui/views/main_window.hpp"

namespace ulp::test {

using namespace ulp::ui;

/// A fresh window for each test, and the clicks and keys to drive it.
class WindowFixture : public QObject {
  Q_OBJECT

 protected:
  template <class Widget = QWidget>
  Widget* find(const QString& name) {
    QCoreApplication::sendPostedEvents(nullptr, QEvent::DeferredDelete);
    auto* widget = window_->findChild<Widget*>(name);
    if (widget == nullptr) throw Error("the window has no '{}'", name.toStdString());
    return widget;
  }

  void settle() {
    QCoreApplication::processEvents();
    QVERIFY(QTest::qWaitFor([&] { return !session_->busy(); }, 60000));
    QCoreApplication::processEvents();
  }

  void click(const QString& name, QPoint at = {}) {
    QTest::mouseClick(find(name), Qt::LeftButton, {}, at);
    settle();
  }

  void choose(const QString& name, const QString& item) {
    auto* box = find<QComboBox>(name);
    QVERIFY2(box->findText(item) >= 0, qPrintable(item));
    QTest::mouseClick(box, Qt::LeftButton, {}, {box->width() - 8, box->height() / 2});
    const auto distance = [&] { return box->findText(item) - box->view()->currentIndex().row(); };
    for (int keys = 0; distance() != 0 && keys < box->count(); ++keys)
      QTest::keyClick(box->view(), distance() > 0 ? Qt::Key_Down : Qt::Key_Up);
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

  void drop(const QStringList& paths) {
    QMimeData data;
    QList<QUrl> urls;
    for (const QString& path : paths) urls << QUrl::fromLocalFile(path);
    data.setUrls(urls);
    QDragEnterEvent entering({5, 5}, Qt::CopyAction, &data, Qt::LeftButton, {});
    QDropEvent dropping({5, 5}, Qt::CopyAction, &data, Qt::LeftButton, {});
    QCoreApplication::sendEvent(window_.get(), &entering);
    QCoreApplication::sendEvent(window_.get(), &dropping);
    settle();
  }

  /// Until every view has its final picture.
  static void rest() {
    QVERIFY(QTest::qWaitFor([] { return !LatestJob::anyPending(); }, 60000));
  }

  /// Has `answer` deal with the next modal dialog.
  void onDialog(const std::function<void(QWidget*)>& answer) {
    QTimer::singleShot(20, window_.get(), [=, this] {
      QWidget* dialog = QApplication::activeModalWidget();
      dialog == nullptr ? onDialog(answer) : answer(dialog);
    });
  }

  void onFileDialog(const QString& path) {
    onDialog([=](QWidget* dialog) {
      auto* name = dialog->findChild<QLineEdit*>("fileNameEdit");
      dialog->findChild<QAbstractItemView*>("listView")->clearSelection();  // or a selected file would win
      name->setText(path);
      QTest::keyClick(name, Qt::Key_Return);
    });
  }

  static void press(QWidget* dialog, QDialogButtonBox::StandardButton button) {
    QTest::mouseClick(dialog->findChild<QDialogButtonBox*>()->button(button), Qt::LeftButton);
  }

  void shortcut(Qt::Key key, Qt::KeyboardModifiers more = {}) {
    window_->windowHandle()->requestActivate();  // with no window manager, nobody else does that after a popup
    QVERIFY(QTest::qWaitFor([&] { return QApplication::focusWindow() == window_->windowHandle(); }));
    QTest::keyClick(window_.get(), key, Qt::ControlModifier | more);
    settle();
  }

  /// Through the preview, where `adjust` may change things first.
  std::string exported(const QString& name, const std::function<void()>& adjust = [] {}) {
    rest();
    onDialog([=, this](QWidget* dialog) {
      adjust();
      onFileDialog(settings_.filePath(name));
      QTest::mouseClick(dialog->findChild<QWidget*>(name.endsWith(".csv") ? "save numbers" : "save figure"),
                        Qt::LeftButton);
    });
    shortcut(Qt::Key_E, Qt::ShiftModifier);
    return bytesIn(settings_.filePath(name)).toStdString();
  }

  void clickCell(const QString& name, int line, int column) {
    auto* table = find<QTableWidget>(name);
    QTest::mouseClick(table->viewport(), Qt::LeftButton, {}, table->visualItemRect(table->item(line, column)).center());
    settle();
  }

  /// From the middle of a slider, `share` of the way along it.
  void drag(const QString& name, double share) {
    QWidget* slider = find(name);
    const QPoint far(qRound(slider->width() * share), slider->height() / 2);
    QTest::mousePress(slider, Qt::LeftButton, {}, slider->rect().center());
    QTest::mouseMove(slider, far);
    QTest::mouseRelease(slider, Qt::LeftButton, {}, far);
    settle();
  }

  QString saved(const QString& name, const Tensor& tensor) {
    writeTensor(settings_.filePath(name).toStdString(), tensor);
    return settings_.filePath(name);
  }

  std::string text(const QString& name) { return find(name)->property("text").toString().toStdString(); }
  Tensor shown(const QString& map) { return find<HeatMap>(map)->content().tensor; }
  Summary shownRow(const QString& map, int64_t line) { return summarise(shown(map).sliceAt({line, 0}, {1})); }

  QTemporaryDir settings_;
  std::unique_ptr<Session> session_;
  std::unique_ptr<MainWindow> window_;

 private slots:
  void initTestCase() {
    QSettings::setPath(QSettings::NativeFormat, QSettings::UserScope, settings_.path());
    qputenv("XDG_DATA_HOME", settings_.path().toUtf8());
  }

  void init() {
    applyTheme(false);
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
};

}  // namespace ulp::test
