#pragma once

#include <QTimer>

#include "engine/tensor/file_stamp.hpp"
#include "ui/models/session.hpp"

namespace ulp::ui {

/// Reads an experiment's files again whenever they change on disk. It polls, since the system's notices end when a
/// folder on the way is deleted or renamed, and never come for a file that another machine writes.
class FileWatcher : public QObject {
 public:
  explicit FileWatcher(Session& session);

 private:
  using Source = std::pair<std::string, std::string>;  // a path and a part
  using Stamps = std::map<Source, std::optional<FileStamp>>;

  [[nodiscard]] Stamps changes() const;
  void follow();
  void poll();
  void reread(const Stamps& changed);

  Session& session_;
  Stamps held_;  // the versions that the session holds, now or in its history
  Stamps lastChanges_;
  bool tried_ = false;  // to read `lastChanges_`
  QTimer clock_;
  LatestJob job_;
};

}  // namespace ulp::ui
