#pragma once

#include <atomic>

#include "engine/search/progress.hpp"
#include "ui/models/session.hpp"

namespace ulp::ui {

/// A view's job that may take long. The status bar shows its progress, and Esc stops it.
class Task : public QObject {
 public:
  using Work = std::function<LatestJob::Delivery(const std::stop_token&, const Progress&)>;

  Task(Session& session, QString name);
  ~Task() override;

  /// If the user stops it, `failed` gets an Error that says so.
  void start(const Work& work, const LatestJob::Failure& failed);

  [[nodiscard]] const QString& name() const { return name_; }
  /// 0 until the work tells more.
  [[nodiscard]] double share() const { return *share_; }

 private:
  Session& session_;
  QString name_;
  LatestJob::Failure failed_;
  std::shared_ptr<std::atomic<double>> share_;
  LatestJob job_;
};

}  // namespace ulp::ui
