#include "ui/views/status_bar.hpp"

#include <QProgressBar>
#include <QTimer>

#include "ui/models/task.hpp"
#include "ui/views/controls.hpp"

namespace ulp::ui {
namespace {

QString statusOf(const Snapshot& snapshot) {
  const Tensor& x = snapshot.runs[0].result.setting->problem.first();
  std::vector<std::string> parts{fmt::format("{}, {}", describe(x.shape()), counted(x.size(), "element"))};
  const auto onDevice =
      std::ranges::find_if(snapshot.runs, [](const Snapshot::Entry& run) { return !run.result.device.empty(); });
  if (onDevice != snapshot.runs.end()) parts.push_back("Vulkan: " + onDevice->result.device);
  const auto addNotes = [&](const std::map<std::string, InputSpec>& specs) {
    for (const auto& [name, spec] : specs) {
      if (!spec.note.empty()) parts.push_back(fmt::format("{}: {}", name, spec.note));
    }
  };
  addNotes(snapshot.experiment.inputs);
  for (const Run& run : snapshot.experiment.runs) addNotes(RunSettings::of(run).recorded.outputs);
  return qt(joined(parts, "   ·   "));
}

}  // namespace

QStatusBar* makeStatusBar(Session& session) {
  auto* bar = new QStatusBar;
  QLabel* status = named(faintLabel(), "status");
  status->setIndent(8);
  status->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
  auto* progress = new QProgressBar;
  progress->setTextVisible(false);
  QLabel* doing = named(faintLabel(), "doing");
  progress->setFixedSize(120, 10);
  QToolButton* cancel = smallButton("cancel", QObject::tr("Cancel"), QObject::tr("Stop computing (Esc)"));
  cancel->setShortcut(Qt::Key_Escape);
  QWidget* working = row({{doing, 0}, {progress, 0}, {cancel, 0}});
  bar->addWidget(status, 1);
  bar->addPermanentWidget(working);
  bar->setFixedHeight(cancel->sizeHint().height() + 2);
  working->hide();
  QObject::connect(cancel, &QToolButton::clicked, &session, &Session::cancel);

  auto* patience = new QTimer(bar);  // quick work shows no progress, which would only flicker
  QObject::connect(patience, &QTimer::timeout, working, [=, &session] {
    const Task* task = session.busy() ? nullptr : session.tasks().back();
    doing->setText(task != nullptr ? task->name() : "");
    progress->setMaximum(task != nullptr && task->share() > 0 ? 100 : 0);
    progress->setValue(task != nullptr ? qRound(100 * task->share()) : 0);
    working->show();
  });
  const auto follow = [=, &session] {
    if (!session.busy() && session.snapshot()) status->setText(statusOf(*session.snapshot()));
    if (session.busy() || !session.tasks().empty()) return patience->start(250);
    patience->stop();
    working->hide();
  };
  QObject::connect(&session, &Session::statusChanged, bar, follow);
  QObject::connect(&session, &Session::tasksChanged, bar, follow);
  follow();
  return bar;
}

}  // namespace ulp::ui
