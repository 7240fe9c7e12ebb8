#include "ui/views/lesson_menu.hpp"

#include <QDesktopServices>
#include <QDialog>
#include <QDialogButtonBox>
#include <QFormLayout>
#include <QPlainTextEdit>

#include "engine/tensor/file.hpp"
#include "ui/models/course.hpp"
#include "ui/plots/theme.hpp"
#include "ui/views/controls.hpp"
#include "ui/views/main_window.hpp"

namespace ulp::ui {

LessonMenu::LessonMenu(MainWindow& window, Session& session)
    : QMenu(tr("&Lessons"), &window), window_(window), session_(session) {
  for (const Lesson& lesson : lessons()) {
    addAction(menuText(qt(lesson.title)), this, [this, &lesson] {
      if (window_.mayBeginLesson()) window_.workspace().lesson().turnTo(&lesson, 0);
    });
  }
  addSeparator();
  endOfLessons_ = addSeparator();
  addAction(tr("&Add this as a page of your lesson…"), QKeySequence("Ctrl+Shift+L"), this, &LessonMenu::askForPage);
  addAction(tr("&Show the folder of your lessons"), this, [this] {
    window_.reportWriting(qt(lessonFolder().string()), [] { createFolder(lessonFolder()); });
    QDesktopServices::openUrl(QUrl::fromLocalFile(qt(lessonFolder().string())));
  });
  connect(this, &QMenu::aboutToShow, this, &LessonMenu::listOwn);
}

void LessonMenu::listOwn() {
  qDeleteAll(std::exchange(own_, {}));
  for (const QString& title : ownLessonTitles()) {
    QAction* action = own_.emplace_back(new QAction(menuText(title), this));
    insertAction(endOfLessons_, action);
    connect(action, &QAction::triggered, this, [this, title] {
      try {
        if (window_.mayBeginLesson()) window_.workspace().lesson().turnToOwn(openOwnLesson(title), 0);
      } catch (const std::exception& error) {
        window_.document().warn(tr("The lesson was not opened"), error);
      }
    });
  }
}

void LessonMenu::askForPage() {
  QDialog dialog(&window_);
  dialog.setWindowTitle(tr("Add a page to your lesson"));
  QComboBox* title = named(new QComboBox, "lesson name", tr("One of your lessons, or the title of a new one"));
  title->setEditable(true);
  title->addItems(ownLessonTitles());
  title->setCurrentText(lastTitle_.isEmpty() ? tr("My lesson") : lastTitle_);
  QPlainTextEdit* text = named(new QPlainTextEdit, "page text");
  text->setPlaceholderText(
      tr("What the class should see here. The page also keeps the experiment, the tab and the zoom."));
  text->setTabChangesFocus(true);
  QLabel* fault = faultLabel("page fault");
  auto* buttons = new QDialogButtonBox(QDialogButtonBox::Save | QDialogButtonBox::Cancel);
  auto* form = new QFormLayout(&dialog);
  form->addRow(tr("Lesson"), title);
  form->addRow(tr("Text"), text);
  form->addRow(fault);
  form->addRow(buttons);
  connect(buttons, &QDialogButtonBox::rejected, &dialog, &QDialog::reject);
  connect(buttons, &QDialogButtonBox::accepted, &dialog, [&] {
    try {
      View view = window_.workspace().view();
      view.text = text->toPlainText().trimmed();
      lastTitle_ = title->currentText().trimmed();
      const int page = addPage(lastTitle_, session_.experiment(), view);
      emit window_.document().remarked(tr("Saved as page %1 of %2").arg(page + 1).arg(lastTitle_));
      dialog.accept();
    } catch (const std::exception& error) {
      showFault(fault, messageOf(error));  // the text stays
    }
  });
  dialog.resize(px(520), px(240));
  dialog.exec();
}

}  // namespace ulp::ui
