#pragma once

#include <QTimer>

#include "engine/subject/shader_description.hpp"
#include "ui/models/session.hpp"

namespace ulp::ui {

/// Runs the user's shaders again whenever a file behind one changes. It polls, as `FileWatcher` does.
class ShaderWatcher : public QObject {
 public:
  explicit ShaderWatcher(Session& session);

 private:
  void poll();

  Session& session_;
  FileStamps held_;  // the versions that the results are of
  FileStamps lastSeen_;
  QTimer clock_;
};

}  // namespace ulp::ui
