#include "ui/views/manual_window.hpp"

#include <QAbstractTextDocumentLayout>
#include <QFile>
#include <QRegularExpression>
#include <QScrollBar>
#include <QShortcut>
#include <QTextTable>

#include "ui/plots/theme.hpp"
#include "ui/views/controls.hpp"

namespace ulp::ui {
namespace {

const QStringList& pages() {
  static const QStringList all{"window.md", "errors.md", "ops.md",    "recipes.md",     "formats.md",     "check.md",
                               "files.md",  "cli.md",    "vulkan.md", "performance.md", "architecture.md"};
  return all;
}

QString textOfPage(const QString& name) {
  QFile file(":/docs/" + name);
  return file.open(QIODevice::ReadOnly) ? QString::fromUtf8(file.readAll()) : "";
}

/// As links name a heading.
QString anchorOf(const QString& heading) {
  static const QRegularExpression marks(R"([^\w -])");
  return heading.toLower().remove(marks).replace(' ', '-');
}

void loosen(QTextDocument& document) {
  for (QTextFrame* frame : document.rootFrame()->childFrames()) {
    auto* table = qobject_cast<QTextTable*>(frame);
    if (table == nullptr) continue;
    QTextTableFormat format = table->format();
    format.setBorderCollapse(true);
    format.setBorder(1);
    format.setBorderBrush(lineColour());
    format.setCellPadding(5);
    format.setBottomMargin(10);
    table->setFormat(format);
  }
  for (QTextBlock block = document.begin(); block.isValid(); block = block.next()) {
    QTextBlockFormat format = block.blockFormat();
    if (format.headingLevel() > 0) format.setTopMargin(px(16));
    format.setNonBreakableLines(false);
    QTextCursor(block).setBlockFormat(format);
  }
}

}  // namespace

ManualWindow::ManualWindow(QWidget* parent)
    : QWidget(parent, Qt::Window),
      contents_(named(new QListWidget, "manual contents")),
      page_(named(new QTextBrowser, "manual page")) {
  setWindowTitle(tr("Ulpscope manual"));
  for (const QString& name : pages()) contents_->addItem(textOfPage(name).section('\n', 0, 0).mid(2));
  contents_->setFixedWidth(px(190));
  contents_->setSpacing(2);
  page_->setOpenLinks(false);
  page_->setSearchPaths({":/docs"});
  page_->document()->setDocumentMargin(px(18));
  auto* layout = new QHBoxLayout(this);
  layout->addWidget(contents_);
  layout->addWidget(page_);
  resize(px(960), px(660));
  connect(contents_, &QListWidget::currentRowChanged, this, [this](int line) {
    page_->setMarkdown(textOfPage(pages().at(line)));
    loosen(*page_->document());
  });
  connect(page_, &QTextBrowser::anchorClicked, this, &ManualWindow::follow);
  connect(new QShortcut(QKeySequence::Cancel, this), &QShortcut::activated, this, &QWidget::close);
}

void ManualWindow::turnTo(const QString& link) {
  show();
  raise();
  follow(QUrl(link));
}

void ManualWindow::follow(const QUrl& link) {
  if (pages().contains(link.path())) contents_->setCurrentRow(static_cast<int>(pages().indexOf(link.path())));
  QTextDocument& document = *page_->document();
  for (QTextBlock block = document.begin(); block.isValid(); block = block.next()) {
    if (block.blockFormat().headingLevel() == 0 || anchorOf(block.text()) != link.fragment()) continue;
    page_->moveCursor(QTextCursor::End);  // pages are laid out only as far as they are seen
    page_->verticalScrollBar()->setValue(qRound(document.documentLayout()->blockBoundingRect(block).top()));
  }
}

}  // namespace ulp::ui
