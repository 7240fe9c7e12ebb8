#include "ui/views/recipe_editor.hpp"

#include <QAbstractItemView>
#include <QCompleter>
#include <QKeyEvent>
#include <QSyntaxHighlighter>

#include "engine/recipe/interpreter.hpp"
#include "ui/plots/theme.hpp"
#include "ui/views/controls.hpp"

namespace ulp::ui {
namespace {

class Highlighter : public QSyntaxHighlighter {
 public:
  using QSyntaxHighlighter::QSyntaxHighlighter;

 protected:
  void highlightBlock(const QString& line) override {
    static const QRegularExpression calls(R"(\b\w+(?=\())");
    static const QRegularExpression numbers(R"(\b(\d[\d.]*(e[-+]?\d+)?|inf|nan|pi|lowest|largest|tiny)\b)");
    static const QRegularExpression words(R"(\b(if|else|and|or|not|lambda|assert|b?f16|t?f32|f64|e\dm\d+(fnuz)?)\b)");
    static const QRegularExpression remarks(R"(#.*|"[^"]*")");
    for (const auto& [pattern, colour] : {std::pair(&calls, runColour(1)),
                                          {&numbers, runColour(0)},
                                          {&words, verdictColour(Verdict::Convention)},
                                          {&remarks, faintColour()}}) {
      for (const auto& match : pattern->globalMatch(line))
        setFormat(static_cast<int>(match.capturedStart()), static_cast<int>(match.capturedLength()), colour);
    }
  }
};

}  // namespace

RecipeEditor::RecipeEditor() : completer_(new QCompleter(listOf(functionNames()), this)) {
  QFont font = numberFont();
  font.setPointSizeF(font.pointSizeF() + 1);
  setFont(font);
  setTabChangesFocus(true);
  new Highlighter(document());
  completer_->setWidget(this);
  connect(completer_, qOverload<const QString&>(&QCompleter::activated), this,
          [this](const QString& name) { insertPlainText(name.mid(wordBeforeCursor().size()) + "("); });
  connect(this, &QPlainTextEdit::textChanged, this, [this] {
    if (!showing_ && document()->isModified()) emit edited(toPlainText());
  });
}

void RecipeEditor::showRecipe(const QString& text) {
  if (text == toPlainText()) return;
  showing_ = true;
  setPlainText(text);
  showing_ = false;
}

void RecipeEditor::markFault(const QString& message) {
  static const QRegularExpression place(R"(line (\d+), column (\d+))");
  const auto match = place.match(message);
  const QTextBlock line = document()->findBlockByNumber(match.captured(1).toInt() - 1);
  if (!line.isValid()) return setExtraSelections({});
  QTextEdit::ExtraSelection mark{QTextCursor(line)};
  mark.cursor.setPosition(line.position() + std::max(std::min(match.captured(2).toInt(), line.length() - 1) - 1, 0));
  mark.cursor.movePosition(QTextCursor::EndOfWord, QTextCursor::KeepAnchor);
  mark.format.setUnderlineStyle(QTextCharFormat::WaveUnderline);
  mark.format.setUnderlineColor(verdictColour(Verdict::Wrong));
  setExtraSelections({mark});
}

void RecipeEditor::fitLines(int least, int most) {
  const auto fit = [=, this] {
    int lines = 0;
    for (QTextBlock block = document()->begin(); block.isValid(); block = block.next())
      lines += blockBoundingRect(block).isEmpty() ? 1 : block.layout()->lineCount();
    const int margins = 2 * (frameWidth() + static_cast<int>(document()->documentMargin())) + 2;
    setFixedHeight(std::clamp(lines, least, most) * fontMetrics().lineSpacing() + margins);
  };
  // Lines wrap only once they are laid out, which an update follows.
  connect(this, &QPlainTextEdit::updateRequest, this, fit, Qt::QueuedConnection);
  fit();
}

QString RecipeEditor::wordBeforeCursor() const {
  static const QRegularExpression word(R"(\w*$)");
  return word.match(textCursor().block().text().left(textCursor().positionInBlock())).captured();
}

void RecipeEditor::keyPressEvent(QKeyEvent* event) {
  const bool chooses = event->key() == Qt::Key_Return || event->key() == Qt::Key_Enter || event->key() == Qt::Key_Tab ||
                       event->key() == Qt::Key_Escape;
  if (completer_->popup()->isVisible() && chooses) return event->ignore();
  QPlainTextEdit::keyPressEvent(event);
  completer_->setCompletionPrefix(wordBeforeCursor());
  if (event->text().isEmpty() || wordBeforeCursor().size() < 3 || completer_->completionCount() == 0)
    return completer_->popup()->hide();
  completer_->popup()->setCurrentIndex(completer_->completionModel()->index(0, 0));
  completer_->complete(cursorRect().adjusted(0, 0, 160, 0));
}

}  // namespace ulp::ui
