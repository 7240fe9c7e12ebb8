#include "ui/views/document.hpp"

#include <QDateTime>
#include <QFileDialog>
#include <QMessageBox>
#include <QPushButton>
#include <QSettings>

#include "engine/experiment/experiment_file.hpp"
#include "ui/models/strings.hpp"
#include "ui/views/opening_dialogs.hpp"
#include "ui/views/value_dialogs.hpp"

namespace ulp::ui {
namespace {

std::string newerSource(const Experiment& experiment, const QString& saved) {
  std::string newer;
  forEachFile(experiment, [&](const InputSpec& spec) {
    if (QFileInfo(qt(spec.path)).lastModified() > QFileInfo(saved).lastModified()) newer = spec.path;
  });
  return newer;
}

void remember(const QString& path) {
  QStringList recent = QStringList(QFileInfo(path).absoluteFilePath()) + Document::recentFiles();
  recent.removeDuplicates();
  QSettings().setValue("recent", recent.mid(0, 10));
}

}  // namespace

Document::Document(QWidget& window, Session& session, std::function<View()> view)
    : window_(window), session_(session), view_(std::move(view)), watcher_(session), recovery_(session) {
  connect(&session.history(), &QUndoStack::cleanChanged, this,
          [this](bool clean) { window_.setWindowModified(!clean); });
  connect(&recovery_, &Recovery::failed, this, &Document::remarked);
  setPath({});
}

QStringList Document::recentFiles() { return QSettings().value("recent").toStringList(); }

void Document::setPath(const QString& path) {
  path_ = path;
  if (path.isEmpty()) lessonText_.clear();
  window_.setWindowTitle(path.isEmpty() ? "Ulpscope[*]" : QFileInfo(path).fileName() + "[*] – Ulpscope");
  if (!path.isEmpty()) remember(path);
}

bool Document::open(const std::vector<std::string>& files) {
  std::vector<std::string> tensors = files;
  bool hasView = false;
  if (const auto saved = std::ranges::find_if(files, isExperimentPath); saved != files.end()) {
    if (!mayLeave()) return false;  // first, as it may save to the very file
    try {
      const auto stamp = stampOf(*saved);
      const Experiment experiment = openExperiment(*saved);
      const std::optional<View> view = View::parse(viewSavedIn(*saved));
      session_.replace(experiment);
      setPath(qt(*saved));
      stamp_ = stamp;
      lessonText_ = view ? view->text : "";
      emit replaced(view);
      hasView = view.has_value();
      if (const std::string newer = newerSource(experiment, qt(*saved)); !newer.empty())
        emit remarked(tr("%1 has changed since this was saved; open it to see it as it is now").arg(qt(newer)));
    } catch (const std::exception& error) {
      session_.complain(messageOf(error));
      return false;
    }
    std::erase_if(tensors, isExperimentPath);
  }
  for (const std::string& file : tensors) remember(qt(file));
  return tensors.empty() ? !files.empty() && !hasView && session_.experiment().runs[0].recorded() != nullptr
                         : openTensors(&window_, session_, tensors);
}

bool Document::startWith(const Experiment& experiment) {
  if (!mayLeave()) return false;
  session_.replace(experiment);
  emit replaced({});
  detach();
  return true;
}

bool Document::save() {
  if (path_.isEmpty()) return saveAs();
  const auto stamp = stampOf(path_.toStdString());
  if (!stamp || stamp == stamp_) return saveTo(path_);
  return saveOver(path_, tr("Another window or program has changed %1 since it was opened or saved here."));
}

bool Document::saveAs() {
  const QString path =
      askWhereToSave(&window_, tr("Save the experiment"), path_.isEmpty() ? qt(session_.experiment().op->name) : path_,
                     {tr("Experiments (*.ulpscope)")});
  if (path.isEmpty()) return false;
  if (isExperimentPath(path.toStdString())) return saveTo(path);
  const QString whole = path + qt(experimentExtension);  // a name that the file dialog has not asked about
  return QFile::exists(whole) ? saveOver(whole, tr("%1 exists already.")) : saveTo(whole);
}

bool Document::saveOver(const QString& path, const QString& warning) {
  QMessageBox box(QMessageBox::Warning, tr("Overwrite other work?"), warning.arg(QFileInfo(path).fileName()),
                  QMessageBox::Cancel, &window_);
  box.setTextFormat(Qt::PlainText);
  box.setInformativeText(tr("To keep both, save this experiment under another name."));
  QPushButton* elsewhere = box.addButton(tr("Save &as…"), QMessageBox::AcceptRole);
  QPushButton* overwrite = box.addButton(tr("&Overwrite"), QMessageBox::DestructiveRole);
  box.setDefaultButton(elsewhere);
  box.exec();
  return box.clickedButton() == overwrite ? saveTo(path) : box.clickedButton() == elsewhere && saveAs();
}

bool Document::saveTo(const QString& path) {
  try {
    View view = view_();
    view.text = lessonText_;
    saveExperiment(path.toStdString(), session_.experiment(), view.json());
  } catch (const std::exception& error) {
    warn(tr("The experiment was not saved"), error);
    return false;
  }
  session_.history().setClean();
  setPath(path);
  stamp_ = stampOf(path.toStdString());
  emit remarked(tr("Saved %1").arg(path));
  return true;
}

bool Document::mayLeave() {
  if (session_.history().isClean()) return true;
  const auto answer =
      QMessageBox::question(&window_, tr("Unsaved changes"), tr("Save this experiment first?"),
                            QMessageBox::Save | QMessageBox::Discard | QMessageBox::Cancel, QMessageBox::Save);
  return answer == QMessageBox::Discard || (answer == QMessageBox::Save && save());
}

void Document::offerRecovery() {
  const QString orphan = Recovery::orphan();
  if (orphan.isEmpty()) return;
  const auto answer =
      QMessageBox::question(&window_, tr("Unsaved work"),
                            tr("Ulpscope ended with an experiment unsaved. Open it? Cancel keeps it for next time."),
                            QMessageBox::Open | QMessageBox::Discard | QMessageBox::Cancel, QMessageBox::Open);
  if (answer == QMessageBox::Discard) QFile::remove(orphan);
  if (answer != QMessageBox::Open) return;
  try {
    recovery_.adopt(orphan);
    detach();
  } catch (const std::exception& error) {
    warn(tr("The experiment was not opened"), error);
  }
}

void Document::warn(const QString& title, const std::exception& error) {
  QMessageBox box(QMessageBox::Warning, title, qt(messageOf(error)), QMessageBox::Ok, &window_);
  box.setTextFormat(Qt::PlainText);
  box.exec();
}

}  // namespace ulp::ui
