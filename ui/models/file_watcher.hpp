#pragma once

#include <QFileSystemWatcher>
#include <QTimer>

#include "ui/models/session.hpp"

namespace ulp::ui {

/// Visits each input and outside output that came from a file.
template <class AnyExperiment, class Visit>
void forEachFile(AnyExperiment& experiment, Visit visit) {
  const auto visitAll = [&](auto& specs) {
    for (auto& [name, spec] : specs) {
      if (!spec.path.empty()) visit(spec);
    }
  };
  visitAll(experiment.inputs);
  for (auto& run : experiment.runs) visitAll(run.brought);
}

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
