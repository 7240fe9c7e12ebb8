#include <QProcess>
#include <QRegularExpression>
#include <QTemporaryDir>

#include "tests/support/support.hpp"

using namespace ulp;
using namespace ulp::test;

namespace {

/// A program that sees no display, settings or sockets but those in `folder` and `variables`.
class Isolated : public QProcess {
 public:
  Isolated(const QTemporaryDir& folder, const QString& program, const QStringList& arguments, QStringList variables) {
    variables << "HOME=" + folder.path() << "XDG_RUNTIME_DIR=" + folder.path() << "LANG=C.UTF-8"
              << "VK_DRIVER_FILES=" + qEnvironmentVariable("VK_DRIVER_FILES");
    setEnvironment(variables);
    setProcessChannelMode(MergedChannels);
    start(program, arguments);
  }

  ~Isolated() override {
    kill();
    waitForFinished();
  }

  const QString& output() { return output_ += readAll(); }

 private:
  QString output_;
};

}  // namespace

class DisplayTest : public QObject {
  Q_OBJECT

 private slots:
  void theWindowStartsWithOnlyWayland() {
    const QTemporaryDir folder;
    Isolated compositor(folder, "weston",
                        {"--backend=headless-backend.so", "--width=800", "--height=600", "--socket=own"}, {});
    QTRY_VERIFY2_WITH_TIMEOUT(QFile::exists(folder.filePath("own")), qPrintable(compositor.output()), 60000);
    // The protocol's log shows the window hand its first picture over.
    Isolated window(folder, ULPSCOPE_WINDOW, {}, {"WAYLAND_DISPLAY=own", "WAYLAND_DEBUG=client"});
    const QRegularExpression picture(R"(wl_surface.\d+\.attach\(wl_buffer)");
    QTRY_VERIFY2_WITH_TIMEOUT(window.output().contains(picture), qPrintable(window.output()), 60000);
    // The screen is smaller than the window can be, which must not get it disconnected.
    QVERIFY2(!window.waitForFinished(1000), qPrintable(window.output().right(500)));
  }

  void aDisplayThatCannotBeOpenedIsAnError() {
    const QTemporaryDir folder;
    const std::vector<std::pair<QStringList, const char*>> cases{
        {{}, "ulpscope: there is no display"},
        {{"WAYLAND_DISPLAY=absent"}, "ulpscope: the display cannot be opened"},
        {{"WAYLAND_DISPLAY=absent", "QT_QPA_PLATFORM=uninstalled"}, "needs the package qt6-wayland"}};
    for (const auto& [variables, message] : cases) {
      Isolated window(folder, ULPSCOPE_WINDOW, {}, variables);
      QVERIFY(window.waitForFinished());
      QCOMPARE(window.exitStatus(), QProcess::NormalExit);
      QCOMPARE(window.exitCode(), 2);
      VERIFY_HAS(window.output().toStdString(), message);
    }
  }

  void thePackageDependsOnWayland() {
    QVERIFY(QString(bytesIn(ULPSCOPE_PACKAGING)).contains(QRegularExpression("PACKAGE_DEPENDS .*qt6-wayland")));
  }
};

QTEST_GUILESS_MAIN(DisplayTest)
#include "display_test.moc"
