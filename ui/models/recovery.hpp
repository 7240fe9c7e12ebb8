#pragma once

#include <QLockFile>
#include <QTimer>

#include "ui/models/session.hpp"

namespace ulp::ui {

/// Keeps a copy of unsaved work on disk, which only a crash leaves behind.
class Recovery : public QObject {
  Q_OBJECT

 public:
  explicit Recovery(Session& session);
  ~Recovery() override;

  /// The newest copy whose program no longer runs; empty if there is none.
  [[nodiscard]] static QString orphan();

  /// Takes over such a copy, so that it is safe until the work is saved.
  void adopt(const QString& orphan);

 signals:
  void failed(const QString& message);

 private:
  void keep();

  Session& session_;
  QString path_;
  QLockFile lock_;
  QTimer quiet_;
  std::optional<LatestJob> job_{std::in_place};
};

}  // namespace ulp::ui
