#pragma once

#include <QTextEdit>

namespace ulp::ui {

/// Selectable text, as tall as it needs. A label would lay out its text many times over at each step of a slider, and
/// the whole window with it.
class LiveText : public QTextEdit {
  Q_OBJECT
  Q_PROPERTY(QString text READ toPlainText)

 public:
  LiveText(const QString& name, const QFont& font, int leastLines = 1);

  void showPlain(const QString& text);
  void showHtml(const QString& html);

 private:
  QString shown_;
};

}  // namespace ulp::ui
