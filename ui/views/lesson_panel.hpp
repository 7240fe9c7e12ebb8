#pragma once

#include <QWidget>

#include "engine/experiment/lesson.hpp"
#include "ui/models/session.hpp"
#include "ui/models/view.hpp"
#include "ui/views/controls.hpp"

namespace ulp::ui {

/// One page of a lesson at a time. Turning to a page sets up its experiment.
class LessonPanel : public QWidget {
  Q_OBJECT

 public:
  /// Outlives the panel, which is made anew for another type size.
  struct Bookmark {
    const Lesson* lesson = nullptr;
    int page = 0;
    Lesson own;  ///< the last of the user's that was opened
  };

  LessonPanel(Session& session, Bookmark& bookmark);

  void turnTo(const Lesson* lesson, int page);
  void turnToOwn(Lesson lesson, int page);

 signals:
  void tabWanted(const QString& tab);
  void viewWanted(const ulp::ui::View& view);

 private:
  void showPage();
  [[nodiscard]] const Lesson* nextLesson() const;

  Session& session_;
  Bookmark& bookmark_;
  QLabel* title_;
  QLabel* count_;
  QLabel* text_;
  QLabel* ask_;
  QPushButton* back_;
  QPushButton* next_;
};

}  // namespace ulp::ui
