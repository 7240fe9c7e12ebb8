#include "ui/views/op_chooser.hpp"

#include <QAbstractItemView>
#include <QCompleter>
#include <QKeyEvent>
#include <QLineEdit>
#include <QStandardItemModel>
#include <QStringListModel>
#include <QTimer>

#include "ui/models/strings.hpp"
#include "ui/plots/theme.hpp"

namespace ulp::ui {

OpChooser::OpChooser() : entries_(new QStringListModel(this)), search_(new QCompleter(entries_, this)) {
  setEditable(true);
  setInsertPolicy(NoInsert);
  setCompleter(nullptr);
  setMaxVisibleItems(32);
  setSizeAdjustPolicy(AdjustToMinimumContentsLengthWithIcon);
  setMinimumContentsLength(2);
  search_->setWidget(this);
  search_->setFilterMode(Qt::MatchContains);
  search_->setCaseSensitivity(Qt::CaseInsensitive);
  search_->setMaxVisibleItems(12);
  connect(lineEdit(), &QLineEdit::textEdited, this, [this](const QString& text) {
    search_->setCompletionPrefix(text.trimmed());
    search_->complete({0, 0, px(440), height()});
    // Enter takes the op of that very name, or else the first that was found.
    const QAbstractItemModel& found = *search_->completionModel();
    const QModelIndex first = found.index(0, 0);
    search_->popup()->setCurrentIndex(
        found.match(first, Qt::DisplayRole, text.trimmed() + ":", 1, Qt::MatchStartsWith).value(0, first));
  });
  connect(search_, qOverload<const QString&>(&QCompleter::activated), this,
          [this](const QString& entry) { emit chosen(entry.section(':', 0, 0)); });
  connect(this, &QComboBox::textActivated, this, &OpChooser::chosen);
  connect(this, &OpChooser::chosen, this, [this](const QString& name) { setCurrentIndex(findText(name)); });
}

void OpChooser::present(const OpHandle& op) {
  if (!shown_ || shown_->catalog() != op.catalog()) list(op.catalog());
  shown_ = op;
  setCurrentIndex(findText(qt(op->name)));
}

void OpChooser::list(const Catalog& catalog) {
  std::map<std::string, std::vector<const Op*>> groups;
  QStringList entries;
  for (const std::string& name : catalog.names()) {
    const Op* op = catalog.find(name);
    groups[op->group].push_back(op);
    entries << qt(name + ": " + op->summary);
  }
  entries_->setStringList(entries);
  clear();
  auto& items = dynamic_cast<QStandardItemModel&>(*model());
  for (const auto& [group, ops] : groups) {
    auto* heading = new QStandardItem(qt(group).toUpper());
    heading->setFlags(Qt::NoItemFlags);
    heading->setFont(smallFont());
    items.appendRow(heading);
    for (const Op* op : ops) {
      addItem(qt(op->name));
      setItemData(count() - 1, "<p>" + qt(op->summary).toHtmlEscaped(), Qt::ToolTipRole);
    }
  }
}

void OpChooser::focusInEvent(QFocusEvent* event) {
  QComboBox::focusInEvent(event);
  // Later, or the click that gave the focus would take the selection away.
  if (event->reason() == Qt::MouseFocusReason) QTimer::singleShot(0, lineEdit(), &QLineEdit::selectAll);
}

void OpChooser::focusOutEvent(QFocusEvent* event) {
  if (event->reason() != Qt::PopupFocusReason) setEditText(itemText(currentIndex()));
  QComboBox::focusOutEvent(event);
}

void OpChooser::keyPressEvent(QKeyEvent* event) {
  const bool chooses = event->key() == Qt::Key_Return || event->key() == Qt::Key_Enter;
  chooses && search_->popup()->isVisible() ? event->ignore() : QComboBox::keyPressEvent(event);
}

}  // namespace ulp::ui
