#include "ui/models/shader_watcher.hpp"

namespace ulp::ui {

ShaderWatcher::ShaderWatcher(Session& session) : session_(session) {
  clock_.setInterval(100);
  connect(&clock_, &QTimer::timeout, this, &ShaderWatcher::poll);
  connect(&session, &Session::adopted, this, [this] {
    if (!clock_.isActive()) clock_.start();
  });
  clock_.start();
}

void ShaderWatcher::poll() {
  FileStamps seen;
  forEachShader(session_.experiment(), [&](const Foreign::Shader& shader) { seen.merge(stampsBehind(shader.path)); });
  if (std::ranges::none_of(session_.experiment().runs, &Run::foreign)) clock_.stop();
  // An editor saves in several steps, so wait until two polls agree.
  if (std::exchange(lastSeen_, seen) != seen || std::exchange(held_, seen) == seen || seen.empty()) return;
  session_.amendUnsaved(
      [](Experiment& experiment) { forEachShader(experiment, [](Foreign::Shader& shader) { ++shader.version; }); });
}

}  // namespace ulp::ui
