#include "ui/models/recovery.hpp"

#include <QDir>
#include <QStandardPaths>
#include <QUuid>

#include "engine/experiment/experiment_file.hpp"
#include "ui/models/strings.hpp"

namespace ulp::ui {
namespace {

QDir recoveryFolder() { return {QStandardPaths::writableLocation(QStandardPaths::AppLocalDataLocation) + "/unsaved"}; }

}  // namespace

Recovery::Recovery(Session& session)
    : session_(session),
      path_(recoveryFolder().filePath(QUuid::createUuid().toString(QUuid::Id128) + qt(experimentExtension))),
      lock_(path_ + ".lock") {
  recoveryFolder().mkpath(".");
  lock_.tryLock();
  quiet_.setSingleShot(true);
  quiet_.setInterval(1000);
  connect(&quiet_, &QTimer::timeout, this, &Recovery::keep);
  const auto soon = [this] {
    if (!quiet_.isActive()) quiet_.start();
  };
  connect(&session, &Session::edited, this, soon);
  connect(&session.history(), &QUndoStack::cleanChanged, this, soon);
}

Recovery::~Recovery() {
  job_.reset();  // or a save under way would bring the copy back
  if (std::uncaught_exceptions() == 0) QFile::remove(path_);
}

QString Recovery::orphan() {
  for (const QFileInfo& copy :
       recoveryFolder().entryInfoList({"*" + qt(experimentExtension)}, QDir::Files, QDir::Time)) {
    QLockFile lock(copy.filePath() + ".lock");
    lock.setStaleLockTime(0);
    if (lock.tryLock()) return copy.filePath();
  }
  return {};
}

void Recovery::adopt(const QString& orphan) {
  session_.replace(openExperiment(orphan.toStdString()));
  session_.history().resetClean();
  QFile::remove(path_);
  QFile::rename(orphan, path_);
}

void Recovery::keep() {
  const auto work = [path = path_, saved = session_.history().isClean(),
                     experiment = session_.experiment()](const std::stop_token&) {
    if (saved) QFile::remove(path);
    if (!saved) saveExperiment(path.toStdString(), experiment);
    return [] {};
  };
  job_->start(work, [this](const std::exception& error) {
    emit failed(tr("No copy of unsaved work is kept: %1").arg(qt(messageOf(error))));
  });
}

}  // namespace ulp::ui
