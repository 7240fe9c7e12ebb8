#include "ui/views/lesson_panel.hpp"

#include <QPushButton>

#include "ui/plots/theme.hpp"

namespace ulp::ui {

LessonPanel::LessonPanel(Session& session, Bookmark& bookmark)
    : session_(session),
      bookmark_(bookmark),
      title_(wrappedLabel("lesson title", boldFont())),
      count_(faintLabel()),
      text_(wrappedLabel("lesson text")),
      ask_(wrappedLabel("lesson ask", boldFont())) {
  back_ = pushButton("lesson back", tr("Back"), {}, [this] { turnTo(bookmark_.lesson, bookmark_.page - 1); });
  next_ = pushButton("lesson next", {}, tr("Makes the change for you, if you have not"), [this] {
    const bool more = bookmark_.page + 1 < std::ssize(bookmark_.lesson->pages);
    turnTo(more ? bookmark_.lesson : nextLesson(), more ? bookmark_.page + 1 : 0);
  });
  QPushButton* close = pushButton("lesson close", tr("Close"), {}, [this] { turnTo(nullptr, 0); });
  back_->setShortcut(Qt::Key_PageUp);

  ask_->setForegroundRole(QPalette::Highlight);
  setAutoFillBackground(true);
  setBackgroundRole(QPalette::Base);

  QWidget* side = column({title_, count_, row({{back_, 1}, {next_, 1}, {close, 1}})});
  side->setFixedWidth(px(284));
  dynamic_cast<QBoxLayout&>(*side->layout()).insertStretch(2);
  QWidget* page = column({text_, ask_});
  dynamic_cast<QBoxLayout&>(*page->layout()).addStretch();
  auto* layout = new QHBoxLayout(this);
  layout->setContentsMargins(10, 8, 16, 8);
  layout->setSpacing(14);
  layout->addWidget(side);
  layout->addWidget(page, 1);
  showPage();
}

const Lesson* LessonPanel::nextLesson() const {
  return bookmark_.lesson == &bookmark_.own || bookmark_.lesson == &lessons().back() ? nullptr : bookmark_.lesson + 1;
}

void LessonPanel::turnToOwn(Lesson lesson, int page) {
  bookmark_.own = std::move(lesson);
  turnTo(&bookmark_.own, page);
}

void LessonPanel::turnTo(const Lesson* lesson, int page) {
  bookmark_.lesson = lesson;
  bookmark_.page = page;
  showPage();
  if (lesson == nullptr) return;
  const Lesson::Page& own = lesson->pages.at(page);
  session_.edit(tr("page %1").arg(page + 1), [&](Experiment& experiment) { experiment = own.experiment; });
  session_.history().setClean();  // a lesson's own pages are not work to save
  session_.look([&](Focus& focus) { focus.exposure = own.exposure; });
  session_.lookAtCulprit(own.run, own.element);
  emit tabWanted(qt(own.tab));
  if (const auto view = View::parse(own.savedView)) emit viewWanted(*view);
}

void LessonPanel::showPage() {
  const auto& [lesson, page, ownLesson] = bookmark_;
  setHidden(lesson == nullptr);
  if (lesson == nullptr) return;
  const Lesson::Page& own = lesson->pages.at(page);
  title_->setText(qt(lesson->title));
  const QString place = lesson == &ownLesson
                            ? tr("Your lesson")
                            : tr("Lesson %1 of %2").arg(lesson - lessons().data() + 1).arg(lessons().size());
  count_->setText(tr("%1, page %2 of %3").arg(place).arg(page + 1).arg(lesson->pages.size()));
  text_->setTextFormat(lesson == &ownLesson ? Qt::PlainText : Qt::MarkdownText);
  text_->setText(qt(own.text));
  ask_->setText(tr("Try it: %1").arg(qt(own.ask).remove('`')));
  ask_->setVisible(!own.ask.empty());
  back_->setEnabled(page > 0);
  next_->setText(page + 1 < std::ssize(lesson->pages) ? tr("Next")
                                                      : (nextLesson() == nullptr ? tr("Finish") : tr("Next lesson")));
  next_->setShortcut(Qt::Key_PageDown);  // a new text clears it
}

}  // namespace ulp::ui
