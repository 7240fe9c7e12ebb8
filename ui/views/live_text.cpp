#include "ui/views/live_text.hpp"

#include <QAbstractTextDocumentLayout>
#include <QtMath>

namespace ulp::ui {

LiveText::LiveText(const QString& name, const QFont& font, int leastLines) {
  setObjectName(name);
  setAccessibleName(name);
  setFont(font);
  setReadOnly(true);
  setUndoRedoEnabled(false);
  setAcceptDrops(false);
  setFocusPolicy(Qt::NoFocus);
  setFrameShape(QFrame::NoFrame);
  setForegroundRole(QPalette::Text);
  viewport()->setAutoFillBackground(false);
  setVerticalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
  setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
  setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
  document()->setDocumentMargin(0);
  const int least = leastLines * (fontMetrics().lineSpacing() + 1);
  setFixedHeight(least);
  connect(document()->documentLayout(), &QAbstractTextDocumentLayout::documentSizeChanged, this,
          [this, least](QSizeF size) {
            if (!document()->isEmpty()) setFixedHeight(std::max(qCeil(size.height()), least));
          });
}

void LiveText::showPlain(const QString& text) {
  if (std::exchange(shown_, text) != text) setPlainText(text);
}

void LiveText::showHtml(const QString& html) {
  if (std::exchange(shown_, html) != html) setHtml(html);
}

}  // namespace ulp::ui
