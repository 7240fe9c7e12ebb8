#include "ui/models/file_watcher.hpp"

#include "ui/models/strings.hpp"

namespace ulp::ui {

FileWatcher::FileWatcher(Session& session) : session_(session) {
  // A writer takes several steps, and may write several files.
  quiet_.setSingleShot(true);
  quiet_.setInterval(150);
  connect(&watcher_, &QFileSystemWatcher::fileChanged, &quiet_, qOverload<>(&QTimer::start));
  connect(&watcher_, &QFileSystemWatcher::directoryChanged, this, [this] {
    if (!quiet_.isActive()) quiet_.start();
  });
  connect(&quiet_, &QTimer::timeout, this, &FileWatcher::reload);
  connect(&session, &Session::edited, this, &FileWatcher::follow);
  follow();
}

FileWatcher::Stamp FileWatcher::stampOf(const std::string& path) {
  std::error_code absent;
  return {std::filesystem::last_write_time(path, absent), std::filesystem::file_size(path, absent)};
}

void FileWatcher::follow() {
  std::map<std::string, Stamp> stamps;
  forEachFile(session_.experiment(), [&](const InputSpec& spec) {
    stamps[spec.path] = stamps_.contains(spec.path) ? stamps_[spec.path] : stampOf(spec.path);
    // A file that is replaced drops out of the watch, and only its folder tells of the new one.
    for (const std::string& path : {spec.path, std::filesystem::path(spec.path).parent_path().string()}) {
      std::error_code absent;
      if (std::filesystem::exists(path, absent)) watcher_.addPath(qt(path));
    }
  });
  stamps_ = std::move(stamps);
}

void FileWatcher::reload() {
  follow();
  std::map<std::string, Stamp> changed;
  for (const auto& [path, stamp] : stamps_) {
    std::error_code absent;
    if (stampOf(path) != stamp && std::filesystem::exists(path, absent)) changed[path] = stampOf(path);
  }
  for (auto& [path, stamp] : stamps_) {
    if (!changed.empty() || stampOf(path) == stamp) continue;
    stamp = stampOf(path);
    session_.complain(path + " is gone");
    return;
  }
  if (changed.empty()) return;
  const auto read = [this, changed, experiment = session_.experiment()](const std::stop_token&) {
    std::map<std::pair<std::string, std::string>, InputSpec> fresh;
    forEachFile(experiment, [&](const InputSpec& spec) {
      if (changed.contains(spec.path)) fresh[{spec.path, spec.part}] = loadInput(spec.path, spec.part);
    });
    return [this, changed, fresh] {
      for (const auto& [path, stamp] : changed) stamps_[path] = stamp;
      session_.edit(tr("rereading"), [&](Experiment& current) {
        forEachFile(current, [&](InputSpec& spec) {
          const auto found = fresh.find({spec.path, spec.part});
          if (found == fresh.end()) return;
          spec.source = found->second.source;
          spec.note = found->second.note;
        });
      });
    };
  };
  job_.start(read, [this](const std::exception& error) { session_.complain(messageOf(error)); });
}

}  // namespace ulp::ui
