#pragma once

#include <QMainWindow>
#include <QSplitter>
#include <QTabWidget>

#include "ui/models/session.hpp"

namespace ulp::ui {

class CompareTab;

class MainWindow : public QMainWindow {
  Q_OBJECT

 public:
  explicit MainWindow(Session& session);

  void open(const std::vector<std::string>& paths);

 protected:
  void dragEnterEvent(QDragEnterEvent* event) override;
  void dropEvent(QDropEvent* event) override;
  void keyPressEvent(QKeyEvent* event) override;
  void keyReleaseEvent(QKeyEvent* event) override;
  void closeEvent(QCloseEvent* event) override;

 private:
  QWidget* makeCentre();
  void addFileMenu();
  void addEditMenu();
  void addViewMenu();
  void addStatusBar();
  void useText(const QString& text);
  void copySlice() const;

  Session& session_;
  QSplitter* panes_;
  QTabWidget* tabs_;
  CompareTab* compare_;
};

}  // namespace ulp::ui
