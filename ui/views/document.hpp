#pragma once

#include <QWidget>

#include "ui/models/file_watcher.hpp"
#include "ui/models/recovery.hpp"
#include "ui/models/shader_watcher.hpp"
#include "ui/models/view.hpp"

namespace ulp::ui {

/// The experiment as a file: opening, saving, and asking before unsaved work is dropped.
class Document : public QObject {
  Q_OBJECT

 public:
  Document(QWidget& window, Session& session, std::function<View()> view);

  /// An experiment, or tensor files. Returns whether the experiment now has an output made elsewhere to look at.
  bool open(const std::vector<std::string>& files);
  /// Returns false if the user would rather keep the present one.
  bool startWith(const Experiment& experiment);
  /// These three return false if the user cancels, or the save fails.
  bool save();
  bool saveAs();
  bool mayLeave();
  /// So that a later save cannot write something unrelated over the file.
  void detach() { setPath({}); }
  void offerRecovery();
  void warn(const QString& title, const std::exception& error);

  [[nodiscard]] static QStringList recentFiles();

 signals:
  /// Another experiment has taken the place of the last.
  void replaced(const std::optional<ulp::ui::View>& view);
  void remarked(const QString& text);

 private:
  /// Asks first, since the file holds work that this window has not seen.
  bool saveOver(const QString& path, const QString& warning);
  bool saveTo(const QString& path);
  void setPath(const QString& path);

  QWidget& window_;
  Session& session_;
  std::function<View()> view_;
  QString lessonText_;  // of the file, if it is a page of a lesson
  QString path_;
  std::optional<FileStamp> stamp_;  // of that file, when this window last opened or saved it
  FileWatcher watcher_;
  ShaderWatcher shaderWatcher_{session_};
  Recovery recovery_;
};

}  // namespace ulp::ui
