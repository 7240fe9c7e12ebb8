#include "ui/models/file_watcher.hpp"

namespace ulp::ui {

FileWatcher::FileWatcher(Session& session) : session_(session) {
  clock_.setInterval(100);
  connect(&clock_, &QTimer::timeout, this, &FileWatcher::poll);
  connect(&session, &Session::adopted, this, &FileWatcher::follow);
  connect(&session, &Session::restarted, this, [this] {
    job_.cancel();
    held_.clear();
  });
  follow();
}

FileWatcher::Stamps FileWatcher::changes() const {
  Stamps changed;
  forEachFile(session_.experiment(), [&](const InputSpec& spec) {
    const Source source{spec.path, spec.part};
    if (const auto stamp = stampOf(spec.path); stamp != held_.at(source)) changed[source] = stamp;
  });
  return changed;
}

void FileWatcher::follow() {
  forEachFile(session_.experiment(),
              [&](const InputSpec& spec) { held_.try_emplace({spec.path, spec.part}, stampOf(spec.path)); });
  if (held_.empty()) return clock_.stop();
  if (!clock_.isActive()) clock_.start();
  tried_ = false;
  // An undo may bring back a file that has changed since, and its old verdict must not pass for the present one.
  if (const Stamps changed = changes(); !changed.empty())
    session_.complain(changed.begin()->first.first + " has changed, and is being read again");
}

void FileWatcher::poll() {
  const Stamps changed = changes();
  // A writer takes several steps, and may write several files, so wait until two polls agree.
  if (std::exchange(lastChanges_, changed) != changed) {
    tried_ = false;
  } else if (!changed.empty() && !std::exchange(tried_, true)) {
    reread(changed);
  }
}

void FileWatcher::reread(const Stamps& changed) {
  const auto read = [this, changed](const std::stop_token&) {
    std::map<Source, InputSpec> fresh;
    for (const auto& [source, stamp] : changed) {
      if (stamp) fresh[source] = loadInput(source.first, source.second);
    }
    return [this, changed, fresh] {
      const auto renew = [&](InputSpec& spec) {
        const auto found = fresh.find({spec.path, spec.part});
        if (found == fresh.end()) return;
        const InputSpec old = std::exchange(spec, found->second);
        spec.view = old.view;
        spec.edits = old.edits;
      };
      for (const auto& [source, stamp] : changed) held_[source] = stamp;
      if (!fresh.empty()) session_.amend([&](Experiment& experiment) { forEachFile(experiment, renew); });
      for (const auto& [source, stamp] : changed) {
        if (!stamp) session_.complain(source.first + " is gone");
      }
    };
  };
  job_.start(read, [this](const std::exception& error) { session_.complain(messageOf(error)); });
}

}  // namespace ulp::ui
