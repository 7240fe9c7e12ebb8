#pragma once

#include <QSplitter>
#include <QTabWidget>

#include "ui/models/view.hpp"
#include "ui/views/lesson_panel.hpp"

namespace ulp::ui {

class CompareTab;
class FormatsTab;
class GradientTab;
class StepsTab;
class ValuesTab;

/// Everything between the menus and the status bar.
class Workspace : public QWidget {
  Q_OBJECT

 public:
  enum class Tab : uint8_t {
    Values,
    Compare,
    Gradient,
    Steps,
    Edges,
    Sweep,
    Check,
    Formats,
    Hunt,
    Jacobian,
    Blocks,
    Plot,
    Table
  };
  static constexpr Names<Tab, 13> tabNames{"tab",
                                           {"values", "compare", "gradient", "steps", "edges", "sweep", "check",
                                            "formats", "hunt", "jacobian", "blocks", "plot", "table"}};

  Workspace(Session& session, LessonPanel::Bookmark& bookmark);

  void showTab(Tab tab);
  [[nodiscard]] View view() const;
  /// Once the current experiment has been inspected.
  void restore(const View& view);
  [[nodiscard]] QTabWidget& tabs() const { return *tabs_; }
  [[nodiscard]] QSplitter& panes() const { return *panes_; }
  [[nodiscard]] CompareTab& compare() const { return *compare_; }
  [[nodiscard]] LessonPanel& lesson() const { return *lesson_; }

 private:
  QWidget* makeCentre();
  void restoreWanted();

  Session& session_;
  QSplitter* panes_;
  QTabWidget* tabs_;
  ValuesTab* values_;
  CompareTab* compare_;
  GradientTab* gradient_;
  StepsTab* steps_;
  FormatsTab* formats_;
  LessonPanel* lesson_;
  std::optional<View> wanted_;
};

}  // namespace ulp::ui
