#pragma once

#include <QEvent>
#include <QWidget>

#include "ui/models/session.hpp"

namespace ulp::ui {

/// A view that follows the session's results, and does no work while it is hidden.
class LiveView : public QWidget {
 public:
  explicit LiveView(Session& session) : session_(session) {
    connect(&session, &Session::inspected, this, &LiveView::refresh);
    connect(&session, &Session::refocused, this, &LiveView::refresh);
  }

 protected:
  virtual void present(const Snapshot& snapshot, const Focus& focus) = 0;

  [[nodiscard]] Session& session() const { return session_; }

  /// Shows a job's failure in the banner, for a view that has no place of its own.
  [[nodiscard]] LatestJob::Failure complaint() const {
    return [this](const std::exception& error) { session_.complain(messageOf(error)); };
  }

  void refresh() {
    if (isVisible() && session_.snapshot()) present(*session_.snapshot(), session_.focus());
  }

  bool event(QEvent* event) override {
    const bool handled = QWidget::event(event);
    if (event->type() == QEvent::Show || event->type() == QEvent::PaletteChange) refresh();
    return handled;
  }

 private:
  Session& session_;
};

}  // namespace ulp::ui
