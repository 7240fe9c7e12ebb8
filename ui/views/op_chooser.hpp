#pragma once

#include <QComboBox>
#include <optional>

#include "engine/recipe/catalog.hpp"

class QStringListModel;

namespace ulp::ui {

/// The ops under their headings. Typing searches their names and summaries.
class OpChooser : public QComboBox {
  Q_OBJECT

 public:
  OpChooser();

  void present(const OpHandle& op);

 signals:
  void chosen(const QString& name);

 protected:
  void focusInEvent(QFocusEvent* event) override;
  void focusOutEvent(QFocusEvent* event) override;
  void keyPressEvent(QKeyEvent* event) override;

 private:
  void list(const Catalog& catalog);

  QStringListModel* entries_;
  QCompleter* search_;
  std::optional<OpHandle> shown_;
};

}  // namespace ulp::ui
