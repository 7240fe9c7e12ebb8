#include <QMenu>

#include "tests/ui/window_fixture.hpp"

using namespace ulp;
using namespace ulp::test;

/// A projector has 1280 x 720 pixels, and needs large type.
class LayoutTest : public WindowFixture {
  Q_OBJECT

  /// The parts that have less room than they need.
  std::string cramped() {
    rest();
    QCoreApplication::processEvents();
    QStringList names;
    if (window_->size() != QSize(1280, 720))
      names << QString("the window is %1 x %2").arg(window_->width()).arg(window_->height());
    for (const QWidget* part : find("tabs")->parentWidget()->findChildren<QWidget*>()) {
      if (!part->isVisible() || part->objectName().isEmpty() || part->objectName().startsWith("qt_")) continue;
      const bool scrolls = find("scheme 1")->parentWidget()->parentWidget()->isAncestorOf(part);
      if (!scrolls && part->visibleRegion().boundingRect() != part->rect()) names << part->objectName();
    }
    return names.join(", ").toStdString();
  }

 private slots:
  void everyLessonPageFits() {
    shortcut(Qt::Key_L);
    find<QMenu>("lessons")->actions()[0]->trigger();
    settle();
    std::string complaints;
    while (find("lesson next")->isVisible()) {
      if (const std::string parts = cramped(); !parts.empty())
        complaints += fmt::format("{}: {}; ", text("lesson title"), parts);
      click("lesson next");
    }
    VERIFY_CLEAN(complaints);
  }

  void everyTabFits() {
    shortcut(Qt::Key_L);
    type("x shape", "2 x 4 x 6");
    std::string complaints;
    for (const char* op : {"attention", "sum", "custom"}) {
      choose("op", op);
      for (int tab = 0; tab < find<QTabWidget>("tabs")->count(); ++tab) {
        openTab(tab);

        if (const std::string parts = cramped(); !parts.empty())
          complaints += fmt::format("{}, tab {}: {}; ", op, tab, parts);
      }
    }
    VERIFY_CLEAN(complaints);
  }
};

QTEST_MAIN(LayoutTest)
#include "layout_test.moc"
