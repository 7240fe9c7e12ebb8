#pragma once

#include <QPlainTextEdit>

class QCompleter;

namespace ulp::ui {

/// A recipe as text, with highlighting and completion.
class RecipeEditor : public QPlainTextEdit {
  Q_OBJECT

 public:
  RecipeEditor();

  /// Keeps the cursor if the text is the same, and does not emit `edited`.
  void showRecipe(const QString& text);

  /// Underlines the word at the line and column that `message` names, if it names any.
  void markFault(const QString& message);

  /// Makes it as tall as its text, within these limits.
  void fitLines(int least, int most);

 signals:
  void edited(const QString& text);

 protected:
  void keyPressEvent(QKeyEvent* event) override;

 private:
  [[nodiscard]] QString wordBeforeCursor() const;

  QCompleter* completer_;
  bool showing_ = false;
};

}  // namespace ulp::ui
