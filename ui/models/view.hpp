#pragma once

#include <QVariantMap>

#include "ui/models/focus.hpp"

namespace ulp::ui {

/// How the window shows an experiment. It is saved with it, but is no part of what undo takes back.
struct View {
  std::string tab;
  Focus focus;
  QVariantMap controls;  ///< of the tabs, by name: a chooser's or a field's text, or whether a button is down
  QString text;          ///< if it is a page of a lesson

  /// Nothing for a file that holds no view.
  static std::optional<View> parse(const std::string& json);
  [[nodiscard]] std::string json() const;
};

}  // namespace ulp::ui
