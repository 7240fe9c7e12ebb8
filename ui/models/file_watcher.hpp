#pragma once

#include <QFileSystemWatcher>
#include <QTimer>

#include "ui/models/session.hpp"

namespace ulp::ui {

/// Reads an experiment's files again whenever they change on disk.
class FileWatcher : public QObject {
 public:
  explicit FileWatcher(Session& session);

 private:
  using Stamp = std::pair<std::filesystem::file_time_type, uintmax_t>;

  static Stamp stampOf(const std::string& path);
  void follow();
  void reload();

  Session& session_;
  std::map<std::string, Stamp> stamps_;
  QFileSystemWatcher watcher_;
  QTimer quiet_;
  LatestJob job_;
};

}  // namespace ulp::ui
