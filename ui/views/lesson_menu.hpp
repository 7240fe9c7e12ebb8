#pragma once

#include <QMenu>

namespace ulp::ui {

class MainWindow;
class Session;

/// The built-in lessons and the user's own, and the way to add a page to hers.
class LessonMenu : public QMenu {
  Q_OBJECT

 public:
  LessonMenu(MainWindow& window, Session& session);

 private:
  void listOwn();
  void askForPage();

  MainWindow& window_;
  Session& session_;
  QAction* endOfLessons_;
  QList<QAction*> own_;
  QString lastTitle_;
};

}  // namespace ulp::ui
