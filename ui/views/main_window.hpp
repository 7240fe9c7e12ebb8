#pragma once

#include <QMainWindow>

#include "ui/plots/figure.hpp"
#include "ui/views/document.hpp"
#include "ui/views/workspace.hpp"

namespace ulp::ui {

class TraceDock;

/// The menus, and what is dropped on the window or typed at it.
class MainWindow : public QMainWindow {
  Q_OBJECT

 public:
  explicit MainWindow(Session& session);

  void open(const std::vector<std::string>& files);
  [[nodiscard]] Workspace& workspace() const { return *workspace_; }
  [[nodiscard]] Document& document() { return document_; }
  /// Asks about unsaved work, unless that is only a change to a lesson's page.
  bool mayBeginLesson() { return bookmark_.lesson != nullptr || document_.mayLeave(); }
  /// Tells the user how it went.
  void reportWriting(const QString& path, const std::function<void()>& write);
  /// Of `view`, or else of the current tab.
  [[nodiscard]] Figure figure(QWidget* view = nullptr) const;

 protected:
  void contextMenuEvent(QContextMenuEvent* event) override;
  void dragEnterEvent(QDragEnterEvent* event) override;
  void dropEvent(QDropEvent* event) override;
  void keyPressEvent(QKeyEvent* event) override;
  void keyReleaseEvent(QKeyEvent* event) override;
  void closeEvent(QCloseEvent* event) override;

 private:
  void furnish();
  void addFileMenu();
  void addEditMenu();
  void addViewMenu();

  void addToolsMenu();
  void addHelpMenu();
  void listTensors(QMenu& menu);
  void take(const QMimeData& offer);
  void copySlice() const;
  void exportFigure(QWidget* view);
  void exportTensor(const QString& name, const Tensor& tensor, std::optional<IntegerType> integers);

  Session& session_;
  Document document_;
  LessonPanel::Bookmark bookmark_;
  Workspace* workspace_ = nullptr;
  TraceDock* trace_ = nullptr;
};

}  // namespace ulp::ui
