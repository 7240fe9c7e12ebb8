#pragma once

#include <QListWidget>
#include <QTextBrowser>

namespace ulp::ui {

/// The pages of docs/, which are compiled into the program.
class ManualWindow : public QWidget {
  Q_OBJECT

 public:
  explicit ManualWindow(QWidget* parent);

  /// `link` is as the pages write it, such as "recipes.md#functions".
  void turnTo(const QString& link);

 private:
  void follow(const QUrl& link);

  QListWidget* contents_;
  QTextBrowser* page_;
};

}  // namespace ulp::ui
