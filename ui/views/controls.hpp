#pragma once

#include <QBoxLayout>
#include <QComboBox>
#include <QLabel>
#include <QLineEdit>
#include <QToolButton>

#include "ui/models/strings.hpp"

// Small builders, so that every control has a name for tests and screen readers, and a tooltip.

class QPushButton;
class QTableWidget;

namespace ulp::ui {

template <class Widget>
Widget* named(Widget* widget, const QString& name, const QString& tip = {}) {
  widget->setObjectName(name);
  widget->setAccessibleName(name);
  widget->setToolTip(tip);
  return widget;
}

template <class Words>
QStringList listOf(const Words& words) {
  QStringList list;
  for (const auto& word : words) list << qt(word);
  return list;
}

inline QString menuText(QString text) { return text.replace("&", "&&"); }

/// Never read as markup, since it may show a user's words.
QLabel* plainLabel(const QString& text = {}, const QFont& font = {});
QLabel* faintLabel(const QString& text = {});
void setColour(QWidget* widget, const QColor& colour);

/// Wraps its words, and never asks for more width.
QLabel* wrappedLabel(const QString& name, const QFont& font = {});
/// Tells what to click, and so stays out of figures.
QWidget* hintLabel(const QString& text);
QPushButton* pushButton(const QString& name, const QString& text, const QString& tip,
                        const std::function<void()>& clicked);
/// With a tooltip, for text that does not fit.
void setCells(QTableWidget* table, int line, const QStringList& cells);
/// A label that shows only while it has a fault to name.
QLabel* faultLabel(const QString& name);
void showFault(QLabel* label, const std::string& message);

/// `chosen` hears the user only, not the program.
QComboBox* choice(const QString& name, const QString& tip, const QStringList& items,
                  const std::function<void(int)>& chosen);
QLineEdit* entry(const QString& name, const QString& tip, const std::function<void(const std::string&)>& typed);

/// Leaves alone what the user is typing, unless `text` comes from elsewhere.
void showText(QLineEdit* edit, const QString& text);

QToolButton* smallButton(const QString& name, const QString& text, const QString& tip);

/// Shows and hides `folded`.
QToolButton* foldButton(const QString& name, const QString& tip, QWidget* folded);
/// So that a setting which changes the results much is not hidden when a file or a lesson makes it.
void unfoldWhenSet(QToolButton* fold, QComboBox* box);

/// A row without margins. Each widget comes with its stretch.
QWidget* row(std::initializer_list<std::pair<QWidget*, int>> widgets);
QWidget* column(std::initializer_list<QWidget*> widgets);

/// Removes the rest later, since the control that asked for the change may be among them.
void keepFirst(QWidget* holder, int count);

/// What the choosers, fields and switches inside `holder` are set to, by their names.
QVariantMap controlsIn(const QWidget& holder);
/// Sets them as the user would. What does not fit is passed over.
void setControls(const QWidget& holder, const QVariantMap& settings);

QTableWidget* readOnlyTable(const QString& name);

/// A caption in the panel's left column.
QLabel* caption(const QString& text, bool strong = false);

}  // namespace ulp::ui
