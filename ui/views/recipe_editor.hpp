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
