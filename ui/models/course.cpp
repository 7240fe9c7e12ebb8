#include "ui/models/course.hpp"

#include <QCollator>
#include <QDir>
#include <QStandardPaths>

#include "engine/experiment/experiment_file.hpp"
#include "engine/tensor/file.hpp"
#include "ui/models/strings.hpp"

namespace ulp::ui {
namespace {

QDir folderOf(const QString& title) { return {qt((lessonFolder() / title.toStdString()).string())}; }

QStringList pagesIn(const QDir& folder) {
  QStringList names = folder.entryList({"*" + qt(experimentExtension)}, QDir::Files);
  QCollator order(QLocale::English);
  order.setNumericMode(true);
  std::ranges::sort(names, order);
  return names;
}

}  // namespace

std::filesystem::path lessonFolder() {
  return std::filesystem::path(QStandardPaths::writableLocation(QStandardPaths::GenericDataLocation).toStdString()) /
         "ulpscope/lessons";
}

QStringList ownLessonTitles() { return folderOf("").entryList(QDir::Dirs | QDir::NoDotAndDotDot); }

Lesson openOwnLesson(const QString& title) {
  Lesson lesson{title.toStdString()};
  for (const QString& name : pagesIn(folderOf(title))) {
    const std::string path = folderOf(title).filePath(name).toStdString();
    Lesson::Page& page = lesson.pages.emplace_back(Lesson::Page{.experiment = openExperiment(path), .tab = "values"});
    page.savedView = viewSavedIn(path);
    page.text = View::parse(page.savedView).value_or(View()).text.toStdString();
  }
  if (lesson.pages.empty()) throw Error("the folder {} holds no experiment", folderOf(title).path().toStdString());
  return lesson;
}

int addPage(const QString& title, const Experiment& experiment, const View& view) {
  if (title.isEmpty() || title.contains('/') || title.startsWith('.'))
    throw Error("a lesson's title names its folder, so it cannot be empty, hold a / or start with a full stop");
  const QDir folder = folderOf(title);
  int last = 0;
  for (const QString& name : pagesIn(folder)) last = std::max(last, name.section('.', 0, 0).toInt());
  const QString name = QString::number(last + 1) + qt(experimentExtension);
  createFolder(folder.path().toStdString());
  saveExperiment(folder.filePath(name).toStdString(), experiment, view.json());
  return static_cast<int>(pagesIn(folderOf(title)).indexOf(name));
}

}  // namespace ulp::ui
