// Drives the real window without a display, and prints its timings in milliseconds as NAME VALUE lines.

#include <QApplication>
#include <QKeyEvent>
#include <QSettings>
#include <QSlider>
#include <QTemporaryDir>
#include <QTimer>

#include "engine/tensor/stopwatch.hpp"
#include "ui/models/edits.hpp"
#include "ui/plots/heat_map.hpp"
#include "ui/plots/theme.hpp"
#include "ui/views/main_window.hpp"

using namespace ulp;
using namespace ulp::ui;

namespace {

/// Until the plots are painted, and returns the longest that the GUI thread was held up on the way.
double awaitPicture(Session& session, MainWindow& window) {
  const auto maps = window.findChildren<HeatMap*>();
  double longest = 0;
  for (bool waits = true; waits;) {
    waits = session.busy() || std::ranges::any_of(maps, &HeatMap::isRendering);
    const Stopwatch turn;
    QApplication::processEvents();
    longest = std::max(longest, turn.ms());
    if (waits) std::this_thread::sleep_for(std::chrono::microseconds(20));
  }
  return longest;
}

struct Timing {
  double median;
  double stall;
};

Timing timeKeys(Session& session, MainWindow& window, const QString& widget, const std::vector<Qt::Key>& keys) {
  std::vector<double> times;
  double stall = 0;
  for (int round = 0; round < 24; ++round) {
    const Stopwatch stopwatch;
    QKeyEvent press(QEvent::KeyPress, keys[round % keys.size()], {});
    QApplication::sendEvent(window.findChild<QWidget*>(widget), &press);
    stall = std::max(stall, stopwatch.ms());
    stall = std::max(stall, awaitPicture(session, window));
    times.push_back(stopwatch.ms());
  }
  std::ranges::sort(times);
  return {times[times.size() / 2], stall};
}

/// From a notch of the wheel to the moved curves, and on to those of fresh samples.
void timePlot(MainWindow& window) {
  auto* chart = window.findChild<QWidget*>("plot values");
  std::vector<double> moved;
  std::vector<double> fresh;
  for (int round = 0; round < 25; ++round) {
    const Stopwatch stopwatch;
    QWheelEvent notch(chart->rect().center(), {}, {}, {0, round % 4 < 2 ? 120 : -120}, {}, {}, Qt::NoScrollPhase,
                      false);
    QApplication::sendEvent(chart, &notch);
    QApplication::processEvents();
    moved.push_back(stopwatch.ms());
    while (LatestJob::anyPending()) {
      std::this_thread::sleep_for(std::chrono::microseconds(20));
      QApplication::processEvents();
    }
    QApplication::processEvents();
    fresh.push_back(stopwatch.ms());
  }
  std::ranges::sort(moved);
  std::ranges::sort(fresh);
  fmt::print("plot_moved {}\nplot_resampled {}\n", moved[moved.size() / 2], fresh[fresh.size() / 2]);
}

}  // namespace

int main(int argc, char** argv) {
  const Stopwatch launch;
  const QTemporaryDir folder;
  qputenv("QT_QPA_PLATFORM", "offscreen");
  qputenv("XDG_DATA_HOME", folder.path().toUtf8());
  QSettings::setPath(QSettings::NativeFormat, QSettings::UserScope, folder.path());
  const QApplication application(argc, argv);
  applyTheme(false);
  Session session(startingExperiment());
  MainWindow window(session);
  window.show();
  awaitPicture(session, window);
  fmt::print("first_picture {}\nslider_at_start {}\n", launch.ms(),
             timeKeys(session, window, "x offset", {Qt::Key_Right}).median);

  Experiment usual = startingExperiment();
  std::get<Generator>(usual.inputs["x"].source).shape = Shape{1024, 1024};
  usual.inputs.erase(seedName);
  session.replace(usual);
  awaitPicture(session, window);
  fmt::print("three_runs {}\n", timeKeys(session, window, "x offset", {Qt::Key_Right}).median);

  // The notebook's work: one f32 run, forward only.
  for (const Shape& shape : {Shape{64, 256}, Shape{1024, 1024}, Shape{4096, 4096}}) {
    session.replace({.inputs = {{"x", {Generator{.shape = shape}}}}, .runs = {{}}});
    awaitPicture(session, window);
    const Timing slider = timeKeys(session, window, "x offset", {Qt::Key_Right});
    fmt::print("slider_{0} {1}\nslider_stall_{0} {2}\n", shape[0], slider.median, slider.stall);
  }
  const Timing zoom =
      timeKeys(session, window, "values run", {Qt::Key_Plus, Qt::Key_Plus, Qt::Key_Minus, Qt::Key_Minus});
  fmt::print("zoom {}\nzoom_stall {}\n", zoom.median, zoom.stall);

  const Formula formula{"(1 - cos(x)) / x^2"};
  session.replace({.op = "custom",
                   .inputs = {{"x", {Generator{.shape = Shape{64}, .scale = 1e-3}}}},
                   .runs = {{formula}, {formula, {DType::F64}}}});
  awaitPicture(session, window);
  timePlot(window);
}
