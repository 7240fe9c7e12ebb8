#include "ui/views/controls.hpp"

#include <QHeaderView>
#include <QPushButton>
#include <QStyledItemDelegate>
#include <QTableWidget>

#include "ui/plots/figure.hpp"
#include "ui/plots/theme.hpp"

namespace ulp::ui {

namespace {

/// Keeps columns that are sized to their contents from touching.
class RoomyCells : public QStyledItemDelegate {
 public:
  using QStyledItemDelegate::QStyledItemDelegate;

  [[nodiscard]] QSize sizeHint(const QStyleOptionViewItem& option, const QModelIndex& index) const override {
    return QStyledItemDelegate::sizeHint(option, index) + QSize(10, 0);
  }
};

}  // namespace

QLabel* plainLabel(const QString& text, const QFont& font) {
  auto* label = new QLabel(text);
  label->setTextFormat(Qt::PlainText);
  label->setFont(font);
  return label;
}

QLabel* faintLabel(const QString& text) {
  QLabel* label = plainLabel(text, smallFont());
  label->setForegroundRole(QPalette::PlaceholderText);
  return label;
}

void setColour(QWidget* widget, const QColor& colour) {
  if (widget->palette().color(widget->foregroundRole()) == colour) return;
  QPalette palette;
  palette.setColor(widget->foregroundRole(), colour);
  widget->setPalette(palette);
}

QLabel* wrappedLabel(const QString& name, const QFont& font) {
  QLabel* label = named(plainLabel({}, font), name);
  label->setWordWrap(true);
  label->setTextInteractionFlags(Qt::TextSelectableByMouse);
  label->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
  return label;
}

QWidget* hintLabel(const QString& text) { return Figure::asHint(faintLabel(text)); }

QPushButton* pushButton(const QString& name, const QString& text, const QString& tip,
                        const std::function<void()>& clicked) {
  QPushButton* button = named(new QPushButton(text), name, tip);
  QObject::connect(button, &QPushButton::clicked, button, clicked);
  return button;
}

void setCells(QTableWidget* table, int line, const QStringList& cells) {
  for (int cell = 0; cell < cells.size(); ++cell) {
    table->setItem(line, cell, new QTableWidgetItem(cells[cell]));
    table->item(line, cell)->setToolTip("<p>" + cells[cell].toHtmlEscaped() + "</p>");
  }
}

QLabel* faultLabel(const QString& name) {
  QLabel* label = wrappedLabel(name, smallFont());
  label->hide();
  return label;
}

void showFault(QLabel* label, const std::string& message) {
  label->setText(qt(message));
  label->setVisible(!message.empty());
  setColour(label, verdictColour(Verdict::Wrong));
}

QComboBox* choice(const QString& name, const QString& tip, const QStringList& items,
                  const std::function<void(int)>& chosen) {
  QComboBox* box = named(new QComboBox, name, tip);
  box->addItems(items);
  box->setSizeAdjustPolicy(QComboBox::AdjustToMinimumContentsLengthWithIcon);
  box->setMinimumContentsLength(2);
  box->setMaxVisibleItems(32);
  box->view()->setTextElideMode(Qt::ElideNone);
  QObject::connect(box, &QComboBox::activated, box, chosen);
  return box;
}

QLineEdit* entry(const QString& name, const QString& tip, const std::function<void(const std::string&)>& typed) {
  QLineEdit* edit = named(new QLineEdit, name, tip);
  edit->setMinimumWidth(30);
  QObject::connect(edit, &QLineEdit::textEdited, edit, [edit, typed](const QString& text) {
    edit->setProperty("typing", true);
    typed(text.toStdString());
    edit->setProperty("typing", false);
  });
  return edit;
}

void showText(QLineEdit* edit, const QString& text) {
  if (!edit->property("typing").toBool() && edit->text() != text) edit->setText(text);
}

QToolButton* smallButton(const QString& name, const QString& text, const QString& tip) {
  QToolButton* button = named(new QToolButton, name, tip);
  button->setText(text);
  button->setAutoRaise(true);
  return button;
}

QToolButton* foldButton(const QString& name, const QString& tip, QWidget* folded) {
  QToolButton* button = smallButton(name, "⋯", tip);
  button->setCheckable(true);
  folded->hide();
  QObject::connect(button, &QToolButton::toggled, folded, &QWidget::setVisible);
  return button;
}

void unfoldWhenSet(QToolButton* fold, QComboBox* box) {
  QObject::connect(box, &QComboBox::currentIndexChanged, fold, [=](int item) {
    if (item > 0) fold->setChecked(true);
  });
}

QWidget* row(std::initializer_list<std::pair<QWidget*, int>> widgets) {
  auto* holder = new QWidget;
  auto* layout = new QHBoxLayout(holder);
  layout->setContentsMargins({});
  layout->setSpacing(5);
  for (const auto& [widget, stretch] : widgets) layout->addWidget(widget, stretch);
  return holder;
}

QWidget* column(std::initializer_list<QWidget*> widgets) {
  auto* holder = new QWidget;
  auto* layout = new QVBoxLayout(holder);
  layout->setContentsMargins({});
  layout->setSpacing(4);
  for (QWidget* widget : widgets) layout->addWidget(widget);
  return holder;
}

void keepFirst(QWidget* holder, int count) {
  while (holder->layout()->count() > count) {
    const std::unique_ptr<QLayoutItem> item(holder->layout()->takeAt(count));
    if (item->widget() == nullptr) continue;
    item->widget()->hide();
    item->widget()->deleteLater();
  }
}

QVariantMap controlsIn(const QWidget& holder) {
  QVariantMap settings;
  for (const auto* box : holder.findChildren<QComboBox*>()) settings[box->objectName()] = box->currentText();
  for (const auto* edit : holder.findChildren<QLineEdit*>()) settings[edit->objectName()] = edit->text();
  for (const auto* button : holder.findChildren<QPushButton*>()) {
    if (button->isCheckable()) settings[button->objectName()] = button->isChecked();
  }
  return settings;
}

void setControls(const QWidget& holder, const QVariantMap& settings) {
  for (auto* box : holder.findChildren<QComboBox*>()) {
    const int item = box->findText(settings[box->objectName()].toString());
    if (item < 0 || item == box->currentIndex()) continue;
    box->setCurrentIndex(item);
    emit box->activated(item);
  }
  for (auto* edit : holder.findChildren<QLineEdit*>()) {
    const QString text = settings[edit->objectName()].toString();
    if (text.isEmpty() || text == edit->text()) continue;
    edit->setText(text);
    emit edit->textEdited(text);
  }
  for (auto* button : holder.findChildren<QPushButton*>()) {
    if (!button->isCheckable() || button->isChecked() == settings[button->objectName()].toBool()) continue;
    button->toggle();
    emit button->clicked();
  }
}

QTableWidget* readOnlyTable(const QString& name) {
  QTableWidget* table = named(new QTableWidget, name);
  table->setFont(numberFont());
  table->horizontalHeader()->setFont(smallFont());
  table->horizontalHeader()->setSectionResizeMode(QHeaderView::Stretch);
  table->horizontalHeader()->setHighlightSections(false);
  table->horizontalHeader()->setDefaultAlignment(Qt::AlignLeft | Qt::AlignVCenter);
  table->setItemDelegate(new RoomyCells(table));
  table->verticalHeader()->hide();
  table->verticalHeader()->setDefaultSectionSize(px(20));
  table->setShowGrid(false);
  table->setWordWrap(false);
  table->setAlternatingRowColors(true);
  table->setTabKeyNavigation(false);
  table->setEditTriggers(QAbstractItemView::NoEditTriggers);
  table->setSelectionBehavior(QAbstractItemView::SelectRows);
  table->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Ignored);
  return table;
}

QLabel* caption(const QString& text, bool strong) {
  QLabel* label = strong ? plainLabel(text, boldFont()) : faintLabel(text);
  label->setMinimumWidth(px(44));
  return label;
}

}  // namespace ulp::ui
